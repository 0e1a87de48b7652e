//! Where the stop of a deleted pod has got to.

use crate::{
    agent::{self, AgentStatus},
    connection::Cluster,
    workload::{items, text},
};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Terminating {
    /// Since its deletion, by this machine's clock.
    pub seconds: i64,
    /// The agent's phase, or `Terminating` if no agent tells.
    pub phase: String,
    pub held_by: Vec<String>,
}

impl Terminating {
    pub async fn of(cluster: &Cluster, pod: &Value) -> Self {
        let metadata = &pod["metadata"];
        let deadline = text(&metadata["deletionTimestamp"]).parse().map_or(0, Timestamp::as_second);
        let deleted = deadline.saturating_sub(metadata["deletionGracePeriodSeconds"].as_i64().unwrap_or(0));
        let seconds = Timestamp::now().as_second().saturating_sub(deleted).max(0);
        let (phase, held_by) = match agent::status(cluster, pod).await {
            Some(AgentStatus { phase, waiting_for, .. }) if phase == "Released" && waiting_for.is_empty() => {
                (phase, vec!["the app's exit after SIGTERM".into()])
            }
            Some(AgentStatus { phase, waiting_for, .. }) => (phase, waiting_for),
            None => ("Terminating".into(), held_by_kubernetes(pod)),
        };
        Self { seconds, phase, held_by }
    }

    pub fn describe(&self) -> String {
        if self.held_by.is_empty() {
            return self.phase.clone();
        }
        format!("{}, held by {}", self.phase, self.held_by.join("; "))
    }
}

fn held_by_kubernetes(pod: &Value) -> Vec<String> {
    let containers = items(&pod["status"]["containerStatuses"]).iter();
    let running = containers.filter(|container| container["state"]["running"].is_object());
    let running = running.map(|container| format!("container {}, which still runs", text(&container["name"])));
    let finalizers = items(&pod["metadata"]["finalizers"]).iter().map(|name| format!("the finalizer {}", text(name)));
    running.chain(finalizers).collect()
}
