//! The workload that a pod belongs to, found by following controller references.

use super::kinds::{BuiltIn, Role};
use crate::opt_in::check_name;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde_json::Value;
use std::fmt;

/// It shows as kubectl would name it, such as `deployment/web`. Metrics and records have that form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadId {
    pub namespace: String,
    pub name: String,
    pub kind: String,
    /// Empty for Kubernetes' core group.
    pub group: String,
}

/// What is known of the controller of a ReplicaSet or a Job.
#[derive(Clone, Debug, PartialEq)]
pub enum Controller {
    Is(WorkloadId),
    None,
    /// The ReplicaSet or the Job has not been read.
    Unknown,
}

impl WorkloadId {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        Self { namespace: namespace.into(), name: name.into(), kind: kind.into(), group: group.into() }
    }

    pub fn of_object(object: &Value) -> Self {
        let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        Self::new(text("/apiVersion"), text("/kind"), text("/metadata/namespace"), text("/metadata/name"))
    }

    /// The object's controller. The API server takes any text for an owner's kind and name, and those go into metrics
    /// and URLs, so one that is no plain name counts as none.
    pub fn controller_of(object: &ObjectMeta) -> Option<Self> {
        let controller = object.owner_references.iter().flatten().find(|owner| owner.controller == Some(true))?;
        let OwnerReference { api_version, kind, name, .. } = controller;
        let id = Self::new(api_version, kind, object.namespace.as_deref().unwrap_or_default(), name);
        check_name(&id.record_name()).and(check_name(name)).ok()?;
        Some(id)
    }

    /// A pod's workload is its controller, or that one's controller if it is a ReplicaSet or a Job. The search ends
    /// there, so a Deployment that some operator manages is a workload of its own. So is a pod with no controller.
    pub fn of_pod(pod: &ObjectMeta, look_up: impl FnOnce(&Self) -> Controller) -> Self {
        let Some(id) = Self::controller_of(pod) else {
            let [namespace, name] = [&pod.namespace, &pod.name].map(|field| field.as_deref().unwrap_or_default());
            return Self::new("v1", BuiltIn::Pod.kind(), namespace, name);
        };
        if !id.is_intermediate() {
            return id;
        }
        match look_up(&id) {
            Controller::Is(workload) => workload,
            Controller::None => id,
            Controller::Unknown => id.deployment_by_name(pod).unwrap_or(id),
        }
    }

    /// A Deployment names each ReplicaSet after itself and the hash in its pods' label.
    fn deployment_by_name(&self, pod: &ObjectMeta) -> Option<Self> {
        let hash = pod.labels.as_ref()?.get("pod-template-hash")?;
        let name = self.name.strip_suffix(hash)?.strip_suffix('-')?;
        let is_replica_set = self.built_in() == Some(BuiltIn::ReplicaSet);
        is_replica_set.then(|| Self { kind: BuiltIn::Deployment.kind().into(), name: name.into(), ..self.clone() })
    }

    pub fn built_in(&self) -> Option<BuiltIn> {
        BuiltIn::named(&self.kind).filter(|built_in| built_in.group() == self.group)
    }

    /// Whether it is a ReplicaSet or a Job, which may stand between its pods and their workload.
    pub fn is_intermediate(&self) -> bool {
        self.built_in().is_some_and(|built_in| built_in.role() == Role::Intermediate)
    }

    /// The name of its `LagRecord`.
    pub fn record_name(&self) -> String {
        format!("{}.{}", self.kind_in_titles(), self.name)
    }

    /// Its title, with its namespace unless that is `from`.
    pub fn title_from(&self, from: &str) -> String {
        if self.namespace == from { self.to_string() } else { format!("{self} in {}", self.namespace) }
    }

    /// The group tells a kind from the built-in one of the same name, as OpenKruise's StatefulSet needs.
    fn kind_in_titles(&self) -> String {
        let kind = self.kind.to_lowercase();
        let shadows_built_in = BuiltIn::named(&self.kind).is_some() && self.group.contains('.');
        if shadows_built_in { format!("{kind}.{}", self.group) } else { kind }
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.kind_in_titles(), self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_pod_belongs_to_its_controller_or_to_that_of_its_replica_set_or_job() {
        let is = |api_version, kind| Controller::Is(WorkloadId::new(api_version, kind, "shop", "web"));
        for (api_version, kind, name, controller, expected) in [
            ("apps/v1", "ReplicaSet", "any", is("apps/v1", "Deployment"), "deployment/web"),
            ("apps/v1", "ReplicaSet", "web-5d8f", is("argoproj.io/v1alpha1", "Rollout"), "rollout/web"),
            ("apps/v1", "ReplicaSet", "web-5d8f", Controller::None, "replicaset/web-5d8f"),
            ("apps/v1", "ReplicaSet", "web-5d8f", Controller::Unknown, "deployment/web"),
            ("apps/v1", "ReplicaSet", "web", Controller::Unknown, "replicaset/web"),
            ("batch/v1", "Job", "web-29", is("batch/v1", "CronJob"), "cronjob/web"),
            ("batch/v1", "Job", "web-5d8f", Controller::Unknown, "job/web-5d8f"),
            ("apps/v1", "StatefulSet", "db", is("example.com/v1", "Database"), "statefulset/db"),
            ("apps.kruise.io/v1beta1", "StatefulSet", "db", Controller::Unknown, "statefulset.apps.kruise.io/db"),
            ("apps.kruise.io/v1alpha1", "CloneSet", "web", Controller::Unknown, "cloneset/web"),
            ("batch/v1", "Job", "a\"} 1\n", Controller::Unknown, "pod/p"),
            ("apps/v1", "StatefulSet", "..", Controller::Unknown, "pod/p"),
            ("a\".b/v1", "Job", "web", Controller::Unknown, "pod/p"),
        ] {
            let owner = json!({"apiVersion": api_version, "uid": "", "kind": kind, "name": name, "controller": true});
            let pod = json!({"name": "p", "labels": {"pod-template-hash": "5d8f"}, "ownerReferences": [owner]});
            let workload = WorkloadId::of_pod(&serde_json::from_value(pod).unwrap(), |_| controller);
            assert_eq!(workload.to_string(), expected);
            assert_eq!(workload.record_name(), expected.replace('/', "."));
        }
    }
}
