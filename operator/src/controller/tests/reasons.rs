//! The operator still sends an Event of every reason that a release promised.

use super::{
    leader::{drained_pod, injected_pod, lead, take_turn_to_count},
    warnings::cluster_with_each_cause,
};
use axum::{Json, Router, routing::get};
use k8s_openapi::jiff::Timestamp;
use lull_admission::names::{LEFT_OUT, POLICY, WARMUP_PORT};
use serde_json::{Value, json};
use std::{fs, time::Duration};
use tokio::time::{Instant, sleep};

const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../e2e/releases");

fn promised_reasons() -> Vec<String> {
    let releases = fs::read_dir(RELEASES).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let lists = releases.map(|release| fs::read_to_string(release.join("event-reasons.txt")).unwrap());
    lists.flat_map(|list| Vec::from_iter(list.lines().map(String::from))).collect()
}

fn pod_with_report(name: &str, report: &Value) -> Value {
    let mut pod = drained_pod(name, Duration::ZERO);
    pod["status"]["initContainerStatuses"][0]["state"]["terminated"]["message"] = json!(report.to_string());
    pod
}

/// A pod that has just turned ready, whose agent on loopback says that its warm-up ended so.
async fn warmed_pod(name: &str, ended: &'static str) -> Value {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut pod = injected_pod(name, false);
    pod["metadata"]["annotations"] = json!({WARMUP_PORT: listener.local_addr().unwrap().port().to_string()});
    pod["status"]["podIP"] = json!("127.0.0.1");
    pod["status"]["conditions"] = json!([{"type": "ContainersReady", "status": "True", "lastTransitionTime": now()}]);
    let status = async move || Json(json!({"warmup": {"ended": ended, "requests": 1, "took": 1}}));
    tokio::spawn(axum::serve(listener, Router::new().route("/status", get(status))).into_future());
    pod
}

fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

/// The clock runs, since a paused one would skip to the time limit of a call over a real socket.
#[tokio::test]
async fn every_promised_reason_is_sent() {
    let _turn = take_turn_to_count().await;
    let server = cluster_with_each_cause();
    let mut trimmed = injected_pod("trimmed", false);
    trimmed["metadata"]["annotations"] = json!({LEFT_OUT: "a port is left out"});
    trimmed["metadata"]["creationTimestamp"] = json!(now());
    for pod in [
        trimmed,
        drained_pod("drained-and-killed", Duration::ZERO),
        pod_with_report("cut-short", &json!({"version": 1, "finished": true, "cutOff": {"count": 1, "first": ["a"]}})),
        pod_with_report("interrupted", &json!({"version": 1, "finished": false})),
        warmed_pod("warm", "Warm").await,
        warmed_pod("cold", "Failing").await,
    ] {
        server.apply("pods", pod);
    }
    let template = json!({"metadata": {"annotations": {POLICY: "absent"}}, "spec": {"containers": [{"name": "app"}]}});
    server.apply("deployments", json!({"metadata": {"name": "unfit"}, "spec": {"template": template}}));

    let mut unsent = promised_reasons();
    assert!(!unsent.is_empty());
    let deadline = Instant::now() + Duration::from_secs(60);
    lead(&server, async {
        while !unsent.is_empty() {
            assert!(Instant::now() < deadline, "these were not sent: {unsent:?}");
            sleep(Duration::from_millis(50)).await;
            unsent.retain(|reason| server.events(reason) == 0);
        }
    })
    .await;
}
