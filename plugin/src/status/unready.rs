//! Why a pod is not Ready, from its status and from its agent.

use crate::{
    agent,
    connection::Cluster,
    workload::{has_condition, items, text},
};
use k8s_openapi::api::core::v1::Event;
use kube::api::{ApiResource, ListParams};
use lull_crds::READY_GATE;
use lull_events::Reason;
use serde_json::Value;

pub enum NotReady {
    /// Its containers are ready, and the operator has yet to set Lull's gate.
    AwaitsGate,
    Other(String),
}

/// `None` if the pod is Ready.
pub async fn why_not_ready(cluster: &Cluster, pod: &Value) -> Option<NotReady> {
    if has_condition(pod, "Ready") {
        return None;
    }
    if let Some(reason) = waiting_container(&pod["status"]) {
        return Some(NotReady::Other(reason));
    }
    let blockers = agent::status(cluster, pod).await.unwrap_or_default().blockers;
    if !blockers.is_empty() {
        return Some(NotReady::Other(blockers.join("; ")));
    }
    let has_gate = items(&pod["spec"]["readinessGates"]).iter().any(|gate| gate["conditionType"] == READY_GATE);
    if has_gate && has_condition(pod, "ContainersReady") && !has_condition(pod, READY_GATE) {
        return Some(NotReady::AwaitsGate);
    }
    Some(NotReady::Other(first_unmet_condition(&pod["status"]).unwrap_or("it is starting").into()))
}

/// The same in words. For a gate they are the operator's own, if it has said why it can't set that.
pub async fn explain_not_ready(cluster: &Cluster, pod: &Value) -> Option<String> {
    Some(match why_not_ready(cluster, pod).await? {
        NotReady::Other(reason) => reason,
        NotReady::AwaitsGate => stuck_gate_event(cluster, pod).await.unwrap_or_else(|| {
            format!(
                "the gate {READY_GATE} is not set: is lull-operator running? If so, its log says why it can't write"
            )
        }),
    })
}

async fn stuck_gate_event(cluster: &Cluster, pod: &Value) -> Option<String> {
    let metadata = &pod["metadata"];
    let selector = format!("involvedObject.uid={},reason={}", text(&metadata["uid"]), Reason::GateNotSet);
    let namespace = Some(text(&metadata["namespace"]));
    let events =
        cluster.list(&ApiResource::erase::<Event>(&()), namespace, ListParams::default().fields(&selector)).await;
    Some(text(&events.ok()?.first()?["message"]).into())
}

fn waiting_container(status: &Value) -> Option<String> {
    let mut containers = items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
    containers.find_map(|container| {
        let reason = container["state"]["waiting"]["reason"].as_str().filter(|reason| *reason != "PodInitializing")?;
        Some(format!("container {}: {reason}", text(&container["name"])))
    })
}

/// The message of the earliest condition on the way to Ready that is not met.
fn first_unmet_condition(status: &Value) -> Option<&str> {
    let unmet = |kind: &str| {
        items(&status["conditions"]).iter().find(|condition| condition["type"] == kind && condition["status"] != "True")
    };
    ["PodScheduled", "Initialized", "ContainersReady", "Ready"].into_iter().find_map(unmet)?["message"].as_str()
}
