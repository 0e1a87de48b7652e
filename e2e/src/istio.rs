//! Real Istio, from its own charts.

use crate::{
    app::App,
    cluster::{neighbour, run},
    load::stream,
    monitors::Monitor,
    namespace::Namespace,
    rows::{self, Row},
    waiting::until,
};
use anyhow::Result;
use serde_json::{Value, json};
use std::time::Duration;
use tokio::sync::OnceCell;

pub const PROXY: &str = "istio-proxy";

#[derive(Clone, Copy, Debug)]
pub enum Mtls {
    Strict,
    Permissive,
}

/// What kind of container Istio's proxy is.
#[derive(Clone, Copy, Debug)]
pub enum Sidecar {
    Native,
    Regular,
}

/// Installs Istio, once for all the scenarios of a run.
pub async fn install() -> Result<()> {
    static INSTALLED: OnceCell<()> = OnceCell::const_new();
    let install = async || {
        let charts = neighbour("istio/source/manifests/charts")?;
        let helm = ["helm", "upgrade", "--install", "-n", "istio-system", "--create-namespace", "--wait"];
        if run(&["helm", "status", "istiod", "-n", "istio-system"], "").await.is_err() {
            run(&[&helm[..], &["base", &format!("{charts}/base")]].concat(), "").await?;
            let istiod = format!("{charts}/istio-control/istio-discovery");
            run(&[&helm[..], &["istiod", &istiod, "-f", "e2e/apps/istio-values.yaml"]].concat(), "").await?;
        }
        anyhow::Ok(())
    };
    INSTALLED.get_or_try_init(install).await.map(drop)
}

/// A namespace all of whose pods get Istio's proxy.
pub async fn namespace(purpose: &str, mtls: Mtls) -> Result<Namespace> {
    install().await?;
    let namespace = Namespace::privileged(purpose, &json!({"istio-injection": "enabled"})).await?;
    set_mtls(&namespace, mtls).await?;
    wait_for_injector(&namespace).await?;
    Ok(namespace)
}

pub async fn set_mtls(namespace: &Namespace, mtls: Mtls) -> Result<()> {
    let policy = json!({
        "apiVersion": "security.istio.io/v1",
        "kind": "PeerAuthentication",
        "metadata": {"name": "default"},
        "spec": {"mtls": {"mode": format!("{mtls:?}").to_uppercase()}},
    });
    until("Istio's validation", async || namespace.apply(&policy).await.map(|_| Some(()))).await
}

pub async fn wait_for_injector(namespace: &Namespace) -> Result<()> {
    let pod = App::plain(&[]).pod("p");
    until("Istio's injector", async || Ok(is_meshed(&namespace.admit(&pod).await?).then_some(()))).await
}

pub fn is_meshed(pod: &Value) -> bool {
    pod["metadata"]["annotations"]["sidecar.istio.io/status"].is_string()
}

/// The changes that keep a pod of such a namespace out of the mesh.
pub fn opt_out_changes() -> Value {
    json!({"metadata": {"labels": {"sidecar.istio.io/inject": "false"}}})
}

pub fn busy(sidecar: Sidecar) -> Row {
    let streams = vec![stream(30.0, 20), stream(5.0, 1000)];
    Row { name: "busy", app: sidecar.apply_to(App::plain(&[])), streams, ..rows::fresh() }
}

/// Requests of 20 s share Envoy's pool with ones that take no time at all.
pub fn slow(sidecar: Sidecar) -> Row {
    let streams = vec![stream(30.0, 0), stream(2.0, 20_000)];
    Row { name: "slow", streams, run_up: Duration::from_secs(25), ..busy(sidecar) }
}

/// With these annotations, Istio's proxy serves the app's metrics with its own.
pub fn scraped(sidecar: Sidecar) -> Row {
    let annotations = json!({"prometheus.io/scrape": "true", "prometheus.io/port": "8080"});
    let app = busy(sidecar).app.with_pod_annotations(&annotations);
    Row { name: "scraped", app, monitors: vec![Monitor::MergedMetrics(5)], ..busy(sidecar) }
}

impl Sidecar {
    pub fn apply_to(self, app: App) -> App {
        let is_native = matches!(self, Self::Native);
        app.with_pod_annotations(&json!({"sidecar.istio.io/nativeSidecar": is_native.to_string()}))
    }
}
