//! The value of `lull.dev/ready`: whether the pod's agent is ready.

use super::injected::InjectedPod;
use k8s_openapi::{api::core::v1::PodCondition, apimachinery::pkg::apis::meta::v1::Time};
use lull_crds::READY_GATE;

const READY: &str = "AgentReady";
const NOT_READY: &str = "AgentNotReady";
const RELEASED: &str = "LullRemoved";

/// The condition to write, if the pod's differs.
pub fn change(pod: &InjectedPod, now: Time) -> Option<PodCondition> {
    match pod.agent().is_some_and(|agent| agent.ready) {
        true => set(pod, true, READY, "the agent is ready", now),
        false => set(pod, false, NOT_READY, "the agent is not ready: its /status says why", now),
    }
}

pub fn release(pod: &InjectedPod, now: Time) -> Option<PodCondition> {
    set(pod, true, RELEASED, "Lull was uninstalled, so its gate stays open", now)
}

fn set(pod: &InjectedPod, open: bool, reason: &str, message: &str, now: Time) -> Option<PodCondition> {
    let has_gate = pod.spec.readiness_gates.iter().any(|gate| gate.condition_type == READY_GATE);
    // After deletion the kubelet no longer reads gates.
    if !has_gate || pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let is_open =
        pod.status.conditions.iter().any(|condition| condition.type_ == READY_GATE && condition.status == "True");
    // An absent condition counts as false, so a pod that starts costs one write.
    (open != is_open).then(|| PodCondition {
        type_: READY_GATE.into(),
        status: if open { "True" } else { "False" }.into(),
        reason: Some(reason.into()),
        message: Some(message.into()),
        last_transition_time: Some(now),
        ..PodCondition::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use k8s_openapi::jiff::Timestamp;
    use serde_json::{Value, json};

    fn pod(agent_ready: bool, gate: Option<&str>) -> Value {
        let conditions: Vec<_> = gate.iter().map(|status| json!({"type": READY_GATE, "status": status})).collect();
        json!({
            "spec": {"readinessGates": [{"conditionType": READY_GATE}]},
            "status": {"conditions": conditions, "initContainerStatuses": [{"name": "lull-agent", "ready": agent_ready}]},
        })
    }

    fn written(pod: Value) -> Option<String> {
        change(&serde_json::from_value(pod).unwrap(), Time(Timestamp::UNIX_EPOCH)).map(|condition| condition.status)
    }

    #[test]
    fn the_gate_follows_the_agent_and_is_written_only_to_change_it() {
        for (agent_ready, gate, expected) in [
            (false, None, None),
            (true, None, Some("True")),
            (true, Some("False"), Some("True")),
            (true, Some("True"), None),
            (false, Some("True"), Some("False")),
            (false, Some("False"), None),
        ] {
            assert_eq!(written(pod(agent_ready, gate)).as_deref(), expected, "{agent_ready} {gate:?}");
        }
    }

    #[test]
    fn a_pod_that_is_deleted_or_has_no_gate_is_left_alone() {
        let mut deleted = pod(false, Some("True"));
        deleted["metadata"] = json!({"deletionTimestamp": "2026-01-01T00:00:00Z"});
        let mut ungated = pod(true, None);
        ungated["spec"] = json!({});
        assert_eq!([written(deleted), written(ungated)], [None, None]);
    }
}
