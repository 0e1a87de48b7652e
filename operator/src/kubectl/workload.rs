//! The kinds of object that have pods, and how a command line names one.

use anyhow::{Context, ensure};
use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
    batch::v1::{CronJob, Job},
    core::v1::Pod,
};
use kube::api::ApiResource;
use lull_operator::opt_in::with_copy;
use serde_json::Value;

/// The kinds that roll, and whose annotation is copied to their template.
pub const ROLLING: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

pub struct Reference {
    pub resource: ApiResource,
    pub name: String,
}

/// Each with its short name, and where its pod template is.
fn kinds() -> [(ApiResource, &'static str, &'static str); 7] {
    [
        (ApiResource::erase::<Deployment>(&()), "deploy", "/spec/template"),
        (ApiResource::erase::<StatefulSet>(&()), "sts", "/spec/template"),
        (ApiResource::erase::<DaemonSet>(&()), "ds", "/spec/template"),
        (ApiResource::erase::<ReplicaSet>(&()), "rs", "/spec/template"),
        (ApiResource::erase::<Job>(&()), "job", "/spec/template"),
        (ApiResource::erase::<CronJob>(&()), "cj", "/spec/jobTemplate/spec/template"),
        (ApiResource::erase::<Pod>(&()), "po", ""),
    ]
}

pub fn rolling() -> impl Iterator<Item = ApiResource> {
    kinds().into_iter().map(|(resource, ..)| resource).filter(|resource| ROLLING.contains(&resource.kind.as_str()))
}

/// A name goes into a URL.
pub fn parse_name(name: &str) -> anyhow::Result<String> {
    ensure!(lull_operator::opt_in::check_name(name).is_ok(), "{name:?} can't be the name of an object");
    Ok(name.into())
}

impl Reference {
    /// From `deploy/web` or `deployment web`, in any spelling that kubectl takes.
    pub fn parse(words: &[String]) -> anyhow::Result<Self> {
        let text = words.join("/");
        let (kind, name) =
            text.split_once('/').with_context(|| format!("write a kind and a name, such as deploy/{text}"))?;
        let kind = kind.split('.').next().unwrap_or_default().to_lowercase();
        let found = kinds().into_iter().find(|(resource, short, _)| {
            [*short, &resource.plural, &resource.kind.to_lowercase()].contains(&kind.as_str())
        });
        let (resource, ..) =
            found.with_context(|| format!("{kind:?} has no pods: write deploy, sts, ds, rs, job, cj or pod"))?;
        Ok(Self { resource, name: parse_name(name)? })
    }

    pub fn names(&self, object: &Value) -> bool {
        object["kind"] == self.resource.kind && object["metadata"]["name"] == self.name
    }
}

/// Such as `deployment/web`.
pub fn title(object: &Value) -> String {
    format!("{}/{}", text(&object["kind"]).to_lowercase(), text(&object["metadata"]["name"]))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The pod that an object makes, once admission has copied its annotation. `None` for a kind that makes none.
pub fn template(object: &Value) -> Option<Value> {
    let (_, _, pointer) = kinds().into_iter().find(|(resource, ..)| object["kind"] == resource.kind)?;
    let copied = if ROLLING.contains(&text(&object["kind"])) { with_copy(object) } else { object.clone() };
    Some(copied.pointer(pointer).cloned().unwrap_or_default())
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
