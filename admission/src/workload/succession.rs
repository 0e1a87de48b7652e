//! How a workload replaces its pods.

use super::{identity::WorkloadId, kinds::BuiltIn};
use serde_json::Value;

const DEFAULT_SURGE_PERCENT: u64 = 25;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Succession {
    /// Its controller starts a pod's successor only once that pod has gone.
    pub cannot_surge: bool,
    /// It wants more than one pod.
    pub has_siblings: bool,
    /// Some of its pods are of an older template, and are being replaced in turn.
    pub is_rolling: bool,
}

impl Succession {
    /// A custom kind is taken to surge, unless it has a Deployment's fields and they say otherwise.
    pub fn of(workload: &Value) -> Self {
        let (spec, status) = (&workload["spec"], &workload["status"]);
        let is_zero = |max_surge: &Value| *max_surge == 0 || *max_surge == "0%";
        let daemons_surge = &spec["updateStrategy"]["rollingUpdate"]["maxSurge"];
        let count = |field: &str| status[field].as_u64().unwrap_or(0);
        let kind = WorkloadId::of_object(workload).built_in();
        let cannot_surge = match kind {
            Some(BuiltIn::StatefulSet) => true,
            Some(BuiltIn::DaemonSet) => daemons_surge.is_null() || is_zero(daemons_surge),
            _ => spec["strategy"]["type"] == "Recreate" || is_zero(&spec["strategy"]["rollingUpdate"]["maxSurge"]),
        };
        let (wanted, updated) = match kind {
            Some(BuiltIn::DaemonSet) => {
                // A manifest doesn't say on how many nodes it will run, and most clusters have several.
                (status["desiredNumberScheduled"].as_u64().unwrap_or(2), count("updatedNumberScheduled"))
            }
            _ => (spec["replicas"].as_u64().unwrap_or(1), count("updatedReplicas")),
        };
        Self { cannot_surge, has_siblings: wanted > 1, is_rolling: updated < wanted }
    }
}

/// How many more pods the workload needs room for: the replicas that it lacks, and those that a rollout adds.
pub fn pods_to_come(workload: &Value) -> u32 {
    let (spec, status) = (&workload["spec"], &workload["status"]);
    let wanted = spec["replicas"].as_u64().or(status["desiredNumberScheduled"].as_u64()).unwrap_or(1);
    let present = status["replicas"].as_u64().or(status["currentNumberScheduled"].as_u64()).unwrap_or(0);
    let surge = if Succession::of(workload).cannot_surge { 0 } else { surge(spec, wanted) };
    wanted.saturating_add(surge).saturating_sub(present).try_into().unwrap_or(u32::MAX)
}

pub fn is_scaled_to_zero(workload: &Value) -> bool {
    workload["spec"]["replicas"] == 0
}

fn surge(spec: &Value, replicas: u64) -> u64 {
    let max_surge = spec.get("updateStrategy").unwrap_or(&spec["strategy"]).pointer("/rollingUpdate/maxSurge");
    let percent = max_surge.and_then(|text| text.as_str()?.strip_suffix('%')?.parse().ok());
    let share = replicas.saturating_mul(percent.unwrap_or(DEFAULT_SURGE_PERCENT)).div_ceil(100);
    max_surge.and_then(Value::as_u64).unwrap_or(share)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_pods_to_come_include_those_of_a_rollout() {
        let surge = |max_surge: Value| json!({"rollingUpdate": {"maxSurge": max_surge}});
        for (kind, replicas, strategy, present, expected) in [
            ("Deployment", 1, json!({}), 0, 2),
            ("Deployment", 10, json!({}), 10, 3),
            ("Deployment", 10, surge(json!("100%")), 12, 8),
            ("Deployment", 10, surge(json!(1)), 4, 7),
            ("Deployment", 10, json!({"type": "Recreate"}), 10, 0),
            ("StatefulSet", 3, json!({}), 1, 2),
        ] {
            let spec = json!({"replicas": replicas, "strategy": strategy});
            let workload =
                json!({"apiVersion": "apps/v1", "kind": kind, "spec": spec, "status": {"replicas": present}});
            assert_eq!(pods_to_come(&workload), expected, "{workload}");
        }
    }

    #[test]
    fn a_stateful_set_never_surges_and_other_kinds_say_whether_they_do() {
        let surge = |field: &str, max_surge: Value| json!({field: {"rollingUpdate": {"maxSurge": max_surge}}});
        for (kind, spec, cannot_surge) in [
            ("StatefulSet", json!({"replicas": 3}), true),
            ("Deployment", json!({}), false),
            ("Deployment", json!({"strategy": {"type": "Recreate"}}), true),
            ("Deployment", surge("strategy", json!(0)), true),
            ("Deployment", surge("strategy", json!("0%")), true),
            ("Deployment", surge("strategy", json!("1%")), false),
            ("DaemonSet", json!({}), true),
            ("DaemonSet", surge("updateStrategy", json!(0)), true),
            ("DaemonSet", surge("updateStrategy", json!(1)), false),
        ] {
            let workload = json!({"apiVersion": "apps/v1", "kind": kind, "spec": spec});
            assert_eq!(Succession::of(&workload).cannot_surge, cannot_surge, "{kind} {spec}");
        }
    }
}
