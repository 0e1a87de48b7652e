//! Whether a workload replaces its pod only once that has gone.

use super::{identity::WorkloadId, kinds::BuiltIn};
use lull_resolve::LonePod;
use serde_json::Value;

impl WorkloadId {
    /// Whether `lone_pod` can find a workload of this kind to have a lone pod.
    pub fn may_have_lone_pod(&self) -> bool {
        matches!(self.built_in(), Some(BuiltIn::StatefulSet | BuiltIn::Deployment))
    }
}

/// `None` for a workload whose pods have successors, and for any kind but a StatefulSet or a Deployment.
pub fn lone_pod(workload: &Value) -> Option<LonePod> {
    let spec = &workload["spec"];
    let id = WorkloadId::of_object(workload);
    if !id.may_have_lone_pod() || spec["replicas"].as_u64().unwrap_or(1) != 1 {
        return None;
    }
    if id.built_in() == Some(BuiltIn::StatefulSet) {
        return Some(LonePod::OfStatefulSet);
    }
    let max_surge = &spec["strategy"]["rollingUpdate"]["maxSurge"];
    let cannot_surge = spec["strategy"]["type"] == "Recreate" || *max_surge == 0 || *max_surge == "0%";
    cannot_surge.then_some(LonePod::CannotSurge)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_one_replica_that_cannot_surge_is_lone() {
        let surge = |max_surge: Value| json!({"strategy": {"rollingUpdate": {"maxSurge": max_surge}}});
        for (kind, spec, expected) in [
            ("StatefulSet", json!({}), Some(LonePod::OfStatefulSet)),
            ("StatefulSet", json!({"replicas": 1}), Some(LonePod::OfStatefulSet)),
            ("StatefulSet", json!({"replicas": 3}), None),
            ("Deployment", json!({}), None),
            ("Deployment", json!({"strategy": {"type": "Recreate"}}), Some(LonePod::CannotSurge)),
            ("Deployment", json!({"replicas": 2, "strategy": {"type": "Recreate"}}), None),
            ("Deployment", surge(json!(0)), Some(LonePod::CannotSurge)),
            ("Deployment", surge(json!("0%")), Some(LonePod::CannotSurge)),
            ("Deployment", surge(json!("1%")), None),
            ("DaemonSet", json!({}), None),
        ] {
            assert_eq!(
                lone_pod(&json!({"apiVersion": "apps/v1", "kind": kind, "spec": spec})),
                expected,
                "{kind} {spec}"
            );
        }
    }
}
