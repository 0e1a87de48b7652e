//! Real Traefik in front of real servers, which real Prometheus scrapes.

use crate::beside_control;
use anyhow::Result;
use lull_e2e::{
    App, Namespace,
    cluster::run,
    monitors::Monitor,
    rows::{self, Method, Row},
    stream,
};
use lull_fixture::Stream;
use serde_json::json;
use std::time::Duration;

const TRAEFIK: &str = "traefik";

/// Traefik follows the app's EndpointSlices, and keeps a pool of connections to each pod.
async fn start_traefik(namespace: &Namespace) -> Result<serde_json::Value> {
    let account = format!("--serviceaccount={}:default", namespace.name);
    let resources = "--resource=services,secrets,nodes,namespaces,configmaps,endpointslices,ingresses,ingressclasses";
    run(&["kubectl", "create", "clusterrole", &namespace.name, "--verb=get,list,watch", resources], "").await?;
    let role = format!("--clusterrole={}", namespace.name);
    run(&["kubectl", "create", "clusterrolebinding", &namespace.name, &role, &account], "").await?;
    namespace.kubectl(&["create", "ingress", "app", "--rule=/*=app:8080"], "").await?;
    let arguments = [
        "--entryPoints.web.address=:8080",
        &format!("--providers.kubernetesIngress.namespaces={}", namespace.name),
        "--global.checkNewVersion=false",
    ];
    namespace.serve(TRAEFIK, TRAEFIK, &json!({"args": arguments}), &[8080]).await
}

async fn rolls_behind_traefik(server: &'static str, changes: serde_json::Value) -> Result<()> {
    let image = json!({"image": format!("localhost/{server}:test"), "args": null});
    let through_traefik = |stream| Stream { host: TRAEFIK.into(), ..stream };
    let row = Row {
        app: App::plain(&[]).with_container(&image).with_container(&changes),
        streams: [stream(4.0, 8000), stream(20.0, 20)].map(through_traefik).into(),
        monitors: vec![Monitor::Prometheus(5)],
        run_up: Duration::from_secs(20),
        ..rows::fresh()
    };
    let scenario = async |method: Method| {
        let namespace = Namespace::new(server).await?;
        namespace.deploy(&method.apply_to(row.app.clone())).await?;
        let traefik = start_traefik(&namespace).await?;
        namespace.page_when(&traefik, 8080, "/work", |status, _| status == 200).await?;
        row.run_in(&namespace, method).await
    };
    beside_control(&format!("Traefik, {server}"), Method::Sleep(5), scenario).await.map(drop)
}

#[tokio::test]
async fn requests_of_8_seconds_to_node_survive_a_rollout() -> Result<()> {
    rolls_behind_traefik("node", json!({})).await
}

/// By default gunicorn gives its requests 30 s after SIGTERM, with which `sleep 5` would lose none of these.
#[tokio::test]
async fn requests_of_8_seconds_to_gunicorn_survive_a_rollout() -> Result<()> {
    let impatient = json!({"env": [{"name": "GUNICORN_CMD_ARGS", "value": "--graceful-timeout=1"}]});
    rolls_behind_traefik("gunicorn", impatient).await
}
