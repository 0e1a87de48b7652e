//! A pod's agent, as the plugin reaches it through the API server.

use crate::{
    connection::Cluster,
    workload::{items, text},
};
use anyhow::Context;
use lull_plan::{
    Plan,
    names::{AGENT_CONTAINER, PLAN_VARIABLE},
};
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;

pub const AGENTS_AT_ONCE: usize = 16;
const AGENT_LIMIT: Duration = Duration::from_secs(5);

/// The part of /status that the plugin shows. An agent of release 0.1.0 has no `waiting_for`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentStatus {
    pub phase: String,
    pub blockers: Vec<String>,
    pub waiting_for: Vec<String>,
}

pub fn container(pod: &Value) -> Option<&Value> {
    items(&pod["spec"]["initContainers"]).iter().find(|container| container["name"] == AGENT_CONTAINER)
}

pub fn plan(pod: &Value) -> Option<Plan> {
    let variable = items(&container(pod)?["env"]).iter().find(|variable| variable["name"] == PLAN_VARIABLE)?;
    Plan::decode(text(&variable["value"])).ok()
}

pub async fn page(cluster: &Cluster, pod: &Value, path: &str) -> anyhow::Result<String> {
    let port =
        container(pod).and_then(|agent| agent["ports"][0]["containerPort"].as_u64()).context("it has no agent")?;
    let namespace = text(&pod["metadata"]["namespace"]);
    let name = text(&pod["metadata"]["name"]);
    let url = format!("/api/v1/namespaces/{namespace}/pods/{name}:{port}/proxy{path}");
    let answer = cluster.client.request_text(http::Request::get(url).body(Vec::new())?);
    Ok(tokio::time::timeout(AGENT_LIMIT, answer).await.context("its agent did not answer")??)
}

/// `None` if the pod has no agent, or that can't be reached.
pub async fn status(cluster: &Cluster, pod: &Value) -> Option<AgentStatus> {
    serde_json::from_str(&page(cluster, pod, "/status").await.ok()?).ok()
}
