//! Decides the value of the readiness gate `lull.dev/ready`, which says whether the pod's agent is ready.

use super::injected_pod::InjectedPod;
use crate::api::Failure;
use k8s_openapi::{api::core::v1::PodCondition, apimachinery::pkg::apis::meta::v1::Time};
use lull_crds::READY_GATE;
use lull_events::{Notice, Reason};

struct GateValue {
    is_open: bool,
    reason: &'static str,
    message: &'static str,
}

const READY: GateValue = GateValue { is_open: true, reason: "AgentReady", message: "the agent is ready" };
const NOT_READY: GateValue =
    GateValue { is_open: false, reason: "AgentNotReady", message: "the agent is not ready: its /status says why" };
const RELEASED: GateValue =
    GateValue { is_open: true, reason: "LullRemoved", message: "Lull was uninstalled, so its gate stays open" };

/// The condition to write, if the pod's gate doesn't match its agent's readiness.
pub fn change(pod: &InjectedPod, now: Time) -> Option<PodCondition> {
    let agent_is_ready = pod.agent().is_some_and(|agent| agent.ready);
    let wanted = if agent_is_ready { READY } else { NOT_READY };
    change_to(wanted, pod, now)
}

/// The condition to write after an uninstall, if the pod's gate is shut.
pub fn release(pod: &InjectedPod, now: Time) -> Option<PodCondition> {
    change_to(RELEASED, pod, now)
}

/// The Event of a pod whose gate can't be written. `kubectl lull status` shows it too.
pub fn stuck_notice(failure: &Failure) -> Notice {
    let note =
        format!("Lull's operator can't set the readiness gate {READY_GATE}, and keeps trying: {}", failure.message);
    Notice::warning(Reason::GateNotSet, note)
}

fn change_to(wanted: GateValue, pod: &InjectedPod, now: Time) -> Option<PodCondition> {
    let has_gate = pod.spec.readiness_gates.iter().any(|gate| gate.condition_type == READY_GATE);
    // After deletion the kubelet no longer reads gates.
    if !has_gate || pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    // An absent condition counts as shut, so a pod that starts costs one write.
    let is_open =
        pod.status.conditions.iter().any(|condition| condition.type_ == READY_GATE && condition.status == "True");
    if is_open == wanted.is_open {
        return None;
    }
    Some(PodCondition {
        type_: READY_GATE.into(),
        status: if wanted.is_open { "True" } else { "False" }.into(),
        reason: Some(wanted.reason.into()),
        message: Some(wanted.message.into()),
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
        let conditions = gate.map_or(json!([]), |status| json!([{"type": READY_GATE, "status": status}]));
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
