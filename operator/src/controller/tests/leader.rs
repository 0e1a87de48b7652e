//! A leading replica for the tests, and the pods that it acts on.

use crate::{api::fake_server::ApiServer, catalog::Catalog, controller, metrics};
use k8s_openapi::jiff::Timestamp;
use lull_admission::names::INJECTED;
use lull_crds::READY_GATE;
use lull_resolve::Chart;
use serde_json::{Value, json};
use std::time::Duration;
use tokio::sync::{Mutex, MutexGuard};

pub const MINUTE: Duration = Duration::from_secs(60);

/// Runs the controllers, with no memory of an earlier leader, until `scenario` ends.
pub async fn lead(server: &ApiServer, scenario: impl Future<Output = ()>) {
    let client = server.client();
    let catalog = Catalog::default();
    let chart = Chart::default();
    tokio::select! {
        () = catalog.follow(&client) => panic!("the catalog's watches ended"),
        () = controller::run(&client, &catalog, &chart) => panic!("the controllers ended"),
        () = catalog.follow_workloads(&client) => panic!("the workloads' watches ended"),
        () = scenario => {}
    }
}

/// A running pod whose gate has not been set yet.
pub fn injected_pod(name: &str, agent_ready: bool) -> Value {
    json!({
        "metadata": {"name": name, "labels": {INJECTED: "true"}},
        "spec": {"readinessGates": [{"conditionType": READY_GATE}]},
        "status": {"phase": "Running", "initContainerStatuses": [{"name": "lull-agent", "ready": agent_ready}]},
    })
}

/// A pod that drained `age` ago by its node's clock, and whose app was then killed.
pub fn drained_pod(name: &str, age: Duration) -> Value {
    let report = json!({"version": 1, "finished": true, "waitingMs": 2000, "waitEnded": "Lull", "lagMs": 700});
    let finished_at = format!("{:.0}", Timestamp::now() - age);
    let agent = json!({"exitCode": 0, "message": report.to_string(), "finishedAt": finished_at});
    let mut pod = injected_pod(name, false);
    pod["status"] = json!({
        "phase": "Failed",
        "initContainerStatuses": [{"name": "lull-agent", "state": {"terminated": agent}}],
        "containerStatuses": [{"name": "app", "state": {"terminated": {"exitCode": 137, "reason": "Error"}}}],
    });
    pod
}

/// The object with this controller.
pub fn owned_by(mut object: Value, api_version: &str, kind: &str, name: &str) -> Value {
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": true});
    object["metadata"]["ownerReferences"] = json!([owner]);
    object
}

pub fn gate_is_open(server: &ApiServer, pod: &str) -> bool {
    server.get("pods", pod)["status"]["conditions"][0]["status"] == "True"
}

/// The metrics belong to the process, so the tests in which pods stop take turns.
pub async fn take_turn_to_count() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::const_new(());
    TURN.lock().await
}

pub async fn scrape() -> String {
    let request = http::Request::get("/metrics").body(Vec::new()).unwrap();
    kube::Client::new(metrics::routes(), "").request_text(request).await.unwrap()
}
