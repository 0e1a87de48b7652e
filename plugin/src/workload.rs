//! Reads workloads and pods as raw JSON.

use lull_admission::{
    opt_in::has_template,
    workload::{Role, WorkloadId, next_pod},
};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// The field that marks a workload that was made up from one of its pods.
pub const STAND_IN: &str = "standIn";

/// Whether a change of its template replaces its pods. A custom kind is taken to be like a Deployment.
pub fn can_be_rolled(workload: &Value) -> bool {
    workload[STAND_IN].is_null()
        && WorkloadId::of_object(workload).built_in().is_none_or(|kind| kind.role() == Role::Rolling)
}

/// An object's kind and name, such as `deployment/web`.
pub fn title(object: &Value) -> String {
    WorkloadId::of_object(object).to_string()
}

/// The string, or "" for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a list, or none for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The pod that an object makes, once admission has copied its annotation. `None` for a kind that makes none.
pub fn template(object: &Value) -> Option<Value> {
    (WorkloadId::of_object(object).built_in().is_some() || has_template(object)).then(|| next_pod(object))
}

pub fn labels_of(object: &Value) -> BTreeMap<String, String> {
    BTreeMap::deserialize(&object["metadata"]["labels"]).unwrap_or_default()
}

pub fn selects(service: &Value, pod: &Value) -> bool {
    let selector = service["spec"]["selector"].as_object().filter(|selector| !selector.is_empty());
    selector.is_some_and(|selector| selector.iter().all(|(key, value)| pod["metadata"]["labels"][key] == *value))
}

pub fn has_condition(pod: &Value, kind: &str) -> bool {
    items(&pod["status"]["conditions"])
        .iter()
        .any(|condition| condition["type"] == kind && condition["status"] == "True")
}

pub fn is_terminating(pod: &Value) -> bool {
    !pod["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_headless(service: &Value) -> bool {
    service["spec"]["clusterIP"] == "None"
}
