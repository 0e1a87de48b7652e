//! Holds the forecast of `kubectl lull advise` against a real rollout, follows the advice, and rolls again.

use crate::{App, Exit, Load, Namespace, cluster, history, operator::plugin};
use anyhow::{Context, Result, ensure};
use lull_fixture::{Stream, Tally};
use serde_json::{Value, json};
use std::time::Duration;

/// Long enough for the agents of new pods to have a history of their traffic.
const RUN_UP: Duration = Duration::from_secs(8);
const KUBE_PROXY_LAG: Duration = Duration::from_secs(3);
/// A forecast of the time to exit may be off by this many seconds.
const EXIT_TOLERANCE: f64 = 4.0;

pub struct Trial {
    pub name: &'static str,
    pub app: App,
    /// The forecast that applies: `blunt` if the app exits at once on SIGTERM, else `graceful`. `advise` gives both.
    pub manner: &'static str,
    pub streams: Vec<Stream>,
    /// The Service's `targetPort`.
    pub target_port: Value,
    pub watch_seconds: u64,
    /// The forecast's cause of a likely loss, or `None` if it must forecast no loss.
    pub cause: Option<&'static str>,
    /// The advised policy's spec.
    pub spec: Value,
}

impl Trial {
    pub async fn run(&self) -> Result<()> {
        let namespace = Namespace::new(self.name).await?;
        let load = self.start(&namespace).await?;
        self.judge(&namespace, load).await
    }

    /// The proxy is advised only once a stop has cut requests, so this first rolls the workload under `mode: Observe`.
    pub async fn run_after_an_observed_stop(&self) -> Result<()> {
        let namespace = Namespace::labelled(self.name, &json!({"lull.dev/policy": "default"})).await?;
        namespace.set_policy("default", &json!({"mode": "Observe"})).await?;
        let load = self.start(&namespace).await?;
        let advice = self.advise(&namespace).await?;
        ensure!(advice["needsPolicy"] == false && advice["optIn"].is_null(), "{advice}");
        for exit in self.roll(&namespace).await? {
            history::record_of(&namespace, &exit).await?;
        }
        load.stop().await?;
        self.judge(&namespace, Load::start(&namespace, &self.streams).await?).await
    }

    pub async fn start<'a>(&self, namespace: &'a Namespace) -> Result<Load<'a>> {
        let [workload, mut service, headless] = self.app.objects();
        service["spec"]["ports"][0]["targetPort"] = self.target_port.clone();
        for object in [workload, service, headless] {
            namespace.apply(&object).await?;
        }
        namespace.ready_pods(self.app.deployment["spec"]["replicas"].as_u64().unwrap_or(1)).await?;
        Load::start(namespace, &self.streams).await
    }

    pub async fn judge(&self, namespace: &Namespace, load: Load<'_>) -> Result<()> {
        let pods_before = container_ids(namespace);
        let advice = self.advise(namespace).await?;
        ensure!(container_ids(namespace) == pods_before, "advise restarted something");
        ensure!(load.tally().await?.failed == 0, "requests failed while advise watched");
        ensure!(advice["policy"]["spec"] == self.spec, "{advice}");
        let today = &advice["today"][self.manner];
        let loss = if self.cause.is_some() { "Likely" } else { "None" };
        ensure!(today["loss"] == loss && today["risks"][0]["cause"].as_str() == self.cause, "{advice}");

        let exits = self.roll(namespace).await?;
        let before = load.stop().await?;
        ensure!(
            (before.failed > 0) == self.cause.is_some(),
            "the forecast was {today}, and the rollout gave {before:?}"
        );
        let exit_before = compare_exit(today, &exits)?;

        if self.cause.is_some() || advice["helps"] == true {
            self.follow(namespace, &advice).await?;
        } else {
            // Nothing is advised, but the forecast of a stop with Lull must still be right.
            ensure!(advice["optIn"].is_null(), "{advice}");
            let old = namespace.app_pods();
            namespace.kubectl(&["annotate", &self.workload(), "lull.dev/policy=default"], "").await?;
            self.wait_for_rollout(namespace, &old).await?;
        }
        // A pod with neither Lull nor a sleep can be gone before kube-proxy has heard, and its loss is not the advice's.
        tokio::time::sleep(KUBE_PROXY_LAG).await;
        let load = Load::start(namespace, &self.streams).await?;
        tokio::time::sleep(RUN_UP).await;
        let exits = self.roll(namespace).await?;
        let after = load.stop().await?;
        let advised = &advice["withLull"][self.manner];
        ensure!(advised["loss"] == "None" && after.failed == 0 && after.succeeded > 0, "{advised} {after:?}");
        let exit_after = compare_exit(advised, &exits)?;
        let lost = |tally: &Tally| format!("{} of {}", tally.failed, tally.failed + tally.succeeded);
        println!("| {} | {loss} | {} | {exit_before} | {} | {exit_after} |", self.name, lost(&before), lost(&after));
        Ok(())
    }

    fn workload(&self) -> String {
        format!("{}/app", self.app.deployment["kind"].as_str().unwrap_or_default())
    }

    async fn advise(&self, namespace: &Namespace) -> Result<Value> {
        let duration = format!("--duration={}s", self.watch_seconds);
        let arguments = ["advise", &self.workload(), "-n", &namespace.name, &duration, "-o=json"];
        let (code, output, errors) = plugin(&arguments, "y\n").await?;
        ensure!(code == 0, "{errors}");
        Ok(serde_json::from_str::<Value>(&output)?["items"][0].take())
    }

    /// Does what the advice says and no more, and waits for the pods that result.
    async fn follow(&self, namespace: &Namespace, advice: &Value) -> Result<()> {
        namespace.kubectl(&["apply", "-f", "-"], &advice["policy"].to_string()).await?;
        let changes = advice["changes"].as_array().into_iter().flatten();
        for command in changes.filter_map(|change| change["command"].as_str()) {
            cluster::run(&["sh", "-c", command], "").await?;
        }
        let Some(opt_in) = advice["optIn"].as_str() else {
            return self.roll(namespace).await.map(drop);
        };
        // Naming a port is a rollout of its own. Its pods lack Lull too, and outlive `rollout status` by their sleep.
        let old = namespace.app_pods();
        cluster::run(&["sh", "-c", opt_in], "").await?;
        self.wait_for_rollout(namespace, &old).await.map(drop)
    }

    pub async fn roll(&self, namespace: &Namespace) -> Result<Vec<Exit>> {
        let old = namespace.app_pods();
        namespace.kubectl(&["rollout", "restart", &self.workload()], "").await?;
        self.wait_for_rollout(namespace, &old).await
    }

    async fn wait_for_rollout(&self, namespace: &Namespace, old: &[Value]) -> Result<Vec<Exit>> {
        let exits = futures::future::try_join_all(old.iter().map(|pod| namespace.exit_of(pod))).await?;
        namespace.kubectl(&["rollout", "status", &self.workload(), "--timeout=240s"], "").await?;
        Ok(exits)
    }
}

/// The container IDs of the app's pods, which change at any restart.
fn container_ids(namespace: &Namespace) -> Vec<String> {
    let pods = namespace.app_pods();
    let mut ids: Vec<String> =
        pods.iter().map(|pod| cluster::container_status(pod, "app")["containerID"].to_string()).collect();
    ids.sort();
    ids
}

/// Returns the forecast and the slowest real exit, in words. The time of an exit is in whole seconds.
fn compare_exit(forecast: &Value, exits: &[Exit]) -> Result<String> {
    let mut slowest: f64 = 0.0;
    for exit in exits {
        let ended = &cluster::container_status(&exit.pod, "app")["state"]["terminated"]["finishedAt"];
        let ended: k8s_openapi::jiff::Timestamp = ended.as_str().context("the app has no exit")?.parse()?;
        slowest = slowest.max(ended.as_second() as f64 + 0.5 - exit.deleted.as_secs_f64());
    }
    let expected = forecast["exitSeconds"].as_f64().context("no exit was forecast")?;
    let may_be_later = forecast["exitMayBeLater"] == true;
    ensure!(
        (slowest - expected).abs() <= EXIT_TOLERANCE || (may_be_later && slowest > expected),
        "the app exited after {slowest:.1}s, against {forecast}"
    );
    Ok(format!("{expected:.0} s{}, {slowest:.0} s", if may_be_later { " or more" } else { "" }))
}
