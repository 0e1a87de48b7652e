//! The pods that a namespace's label passes over, and that an annotation injects all the same.

use crate::{admit_with, facts_with, pod};
use lull_resolve::{OptIn, Quotas};
use serde_json::{Value, json};

/// The code of the skip under a namespace's label, or "" if the pod is injected.
fn skip_code(pod: &Value, quotas: Quotas) -> String {
    let [by_label, by_annotation] = [OptIn::Namespace, OptIn::Annotation].map(|opt_in| {
        let facts = facts_with(|facts| (facts.opt_in, facts.quotas) = (opt_in, quotas.clone()));
        admit_with(&json!({}), pod, &facts).unwrap()["metadata"].take()
    });
    assert_eq!(by_annotation["labels"]["lull.dev/injected"], "true");
    by_label["annotations"]["lull.dev/skip-reason"].as_str().unwrap_or_default().into()
}

#[test]
fn a_job_that_serves_nothing_and_a_pod_that_asks_to_go_at_once_are_skipped() {
    let no_ports = json!({"ports": null});
    for (container, spec, code) in [
        (&no_ports, json!({"restartPolicy": "Never"}), "RunsToCompletion"),
        (&no_ports, json!({"restartPolicy": "OnFailure"}), "RunsToCompletion"),
        (&json!({}), json!({"restartPolicy": "Never"}), ""),
        (&no_ports, json!({}), ""),
        (&json!({}), json!({"terminationGracePeriodSeconds": 0}), "ShortGracePeriod"),
        (&json!({}), json!({"terminationGracePeriodSeconds": 2}), "ShortGracePeriod"),
        (&json!({}), json!({"terminationGracePeriodSeconds": 3}), ""),
    ] {
        assert_eq!(skip_code(&pod(container, &spec), Quotas::default()), code, "{container} {spec}");
    }
}

#[test]
fn a_pod_is_skipped_if_its_agent_would_take_the_room_of_a_replica() {
    let pod = pod(&json!({"resources": {"requests": {"memory": "100Mi"}}}), &json!({}));
    for (hard, used, pods_to_come, scopes, is_skipped) in [
        ("100Mi", "0", 1, json!([]), true),
        // The pod that it replaces is still counted.
        ("100Mi", "100Mi", 1, json!([]), true),
        ("1Gi", "100Mi", 1, json!([]), false),
        ("300Mi", "0", 1, json!([]), false),
        ("300Mi", "0", 3, json!([]), true),
        ("100Mi", "0", 1, json!(["Terminating"]), false),
    ] {
        let spec = json!({"hard": {"requests.memory": hard}, "scopes": scopes});
        let quota = json!({"metadata": {"name": "q"}, "spec": spec, "status": {"used": {"requests.memory": used}}});
        let quotas = Quotas { items: vec![serde_json::from_value(quota).unwrap()], pods_to_come };
        assert_eq!(skip_code(&pod, quotas) == "NoRoomForAgent", is_skipped, "{hard} {used} {pods_to_come} {scopes}");
    }
}
