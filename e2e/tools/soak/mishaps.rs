//! What is lost when a container ends with no deletion: one pod of two, under 50 requests a second.

use anyhow::Result;
use lull_e2e::{
    App, Load, Namespace, cluster, has_condition,
    rows::{self, Row},
};
use lull_plan::names::AGENT_CONTAINER;
use serde_json::json;

const RUNS: usize = 5;

pub async fn measure() -> Result<()> {
    println!("\n| Mishap | Failed requests in each of {RUNS} runs |\n|---|---|");
    // With no signal, it is the app's liveness probe that fails.
    for (name, row, container, signal) in [
        ("The agent is killed", rows::fresh(), AGENT_CONTAINER, Some("KILL")),
        ("The agent is killed, with the proxy", rows::pooled(), AGENT_CONTAINER, Some("KILL")),
        ("A liveness restart", rows::fresh(), "app", None),
        ("The app crashes", rows::fresh(), "app", Some("KILL")),
    ] {
        let failed =
            futures::future::try_join_all((0..RUNS).map(|_| count_failures_in_mishap(&row, container, signal))).await?;
        println!("| {name} | {} |", failed.iter().map(u64::to_string).collect::<Vec<_>>().join(", "));
    }
    Ok(())
}

async fn count_failures_in_mishap(row: &Row, container: &str, signal: Option<&str>) -> Result<u64> {
    let namespace = Namespace::new("mishap").await?;
    namespace.set_policy("default", row.policy.as_ref().unwrap_or(&json!({}))).await?;
    let live = json!({"livenessProbe": {"httpGet": {"path": "/live", "port": "http"}, "periodSeconds": 2, "timeoutSeconds": 10}});
    let pod =
        namespace.deploy(&App::protected(&[]).with_container(&live).with(&json!({"spec": {"replicas": 2}}))).await?;
    let load = Load::start(&namespace, &row.streams).await?;
    load.answered(300).await?;
    match signal {
        Some(signal) => cluster::signal_container(&pod, container, signal).await?,
        None => drop(namespace.call(&pod, 8080, "/break/live", None).await?),
    }
    let back = |pod: &_| {
        let status = cluster::container_status(pod, container);
        status["restartCount"] == 1 && status["ready"] == true && has_condition(pod, "Ready")
    };
    namespace.pod_when(&pod, "Ready again", back).await?;
    load.answered(200).await?;
    Ok(load.stop().await?.failed)
}
