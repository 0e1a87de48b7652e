//! Whether a workload replaces its pod only once that has gone.

use lull_resolve::LonePod;
use serde_json::Value;

/// The workload that decides whether a pod has a successor.
#[derive(Debug, PartialEq)]
pub enum Owner<'a> {
    StatefulSet(&'a str),
    Deployment(&'a str),
}

/// `None` for a workload whose pods have successors, and for any kind but a StatefulSet or a Deployment.
pub fn of(workload: &Value) -> Option<LonePod> {
    let spec = &workload["spec"];
    if workload["apiVersion"] != "apps/v1" || spec["replicas"].as_u64().unwrap_or(1) != 1 {
        return None;
    }
    let max_surge = &spec["strategy"]["rollingUpdate"]["maxSurge"];
    let cannot_surge = spec["strategy"]["type"] == "Recreate" || *max_surge == 0 || *max_surge == "0%";
    match workload["kind"].as_str()? {
        "StatefulSet" => Some(LonePod::OfStatefulSet),
        "Deployment" if cannot_surge => Some(LonePod::CannotSurge),
        _ => None,
    }
}

pub fn owner(pod: &Value) -> Option<Owner<'_>> {
    let references = pod["metadata"]["ownerReferences"].as_array()?;
    let controller = references.iter().find(|owner| owner["controller"] == true && owner["apiVersion"] == "apps/v1")?;
    let name = controller["name"].as_str()?;
    match controller["kind"].as_str()? {
        "StatefulSet" => Some(Owner::StatefulSet(name)),
        // A Deployment names its ReplicaSets after itself, so the operator needs no right to read those.
        "ReplicaSet" => {
            let hash = pod["metadata"]["labels"]["pod-template-hash"].as_str()?;
            name.strip_suffix(hash)?.strip_suffix('-').map(Owner::Deployment)
        }
        _ => None,
    }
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
            assert_eq!(of(&json!({"apiVersion": "apps/v1", "kind": kind, "spec": spec})), expected, "{kind} {spec}");
        }
    }
}
