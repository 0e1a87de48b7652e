//! Reads workloads and pods as raw JSON, and the words by which a command line names one.

use anyhow::{Context, ensure};
use kube::api::ApiResource;
use lull_admission::{
    opt_in::check_name,
    workload::{BuiltIn, Controller, Role, WorkloadId, next_pod},
};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// The workload that a command line names.
pub struct Reference {
    pub kind: BuiltIn,
    pub name: String,
}

fn is_called(kind: BuiltIn, word: &str) -> bool {
    word == kind.short_name() || word == kind.resource().plural || word == kind.kind().to_lowercase()
}

pub fn rolling() -> impl Iterator<Item = ApiResource> {
    BuiltIn::with_roles(&[Role::Rolling]).map(BuiltIn::resource)
}

/// The kinds that go on making pods, and that no other workload owns.
pub fn lasting() -> impl Iterator<Item = ApiResource> {
    BuiltIn::with_roles(&[Role::Rolling, Role::Scheduled]).map(BuiltIn::resource)
}

pub fn can_be_rolled(workload: &Value) -> bool {
    BuiltIn::named(text(&workload["kind"])).is_some_and(|kind| kind.role() == Role::Rolling)
}

/// A name must be checked, because it goes into a URL.
pub fn parse_name(name: &str) -> anyhow::Result<String> {
    ensure!(check_name(name).is_ok(), "{name:?} can't be the name of an object");
    Ok(name.into())
}

impl Reference {
    /// Reads `deploy/web` or `deployment web`, in any spelling that kubectl takes.
    pub fn parse(words: &[String]) -> anyhow::Result<Self> {
        let text = words.join("/");
        let (kind, name) =
            text.split_once('/').with_context(|| format!("write a kind and a name, such as deploy/{text}"))?;
        // The kind may carry its group, as in `deployments.apps`.
        let kind = kind.split('.').next().unwrap_or_default().to_lowercase();
        let found = BuiltIn::ALL.into_iter().find(|&known| is_called(known, &kind));
        let found = found.with_context(|| {
            format!("{kind:?} is no kind that kubectl lull takes: write deploy, sts, ds, rs, job, cj or pod")
        })?;
        Ok(Self { kind: found, name: parse_name(name)? })
    }

    pub fn names(&self, object: &Value) -> bool {
        object["kind"] == self.kind.kind() && object["metadata"]["name"] == self.name
    }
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
    BuiltIn::named(text(&object["kind"])).map(|_| next_pod(object))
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

/// The workload that a pod belongs to, as far as the pod itself shows.
pub fn owner(pod: &Value) -> WorkloadId {
    WorkloadId::of_pod(&Deserialize::deserialize(&pod["metadata"]).unwrap_or_default(), |_| Controller::Unknown)
}

pub fn belongs_to(pod: &Value, workload: &Value) -> bool {
    owner(pod) == WorkloadId::of_object(workload)
}
