//! The one list of Kubernetes' own kinds that have pods. Any other kind is taken to be shaped like a Deployment.

use crate::opt_in::with_copy;
use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
    batch::v1::{CronJob, Job},
    core::v1::Pod,
};
use kube::core::ApiResource;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuiltIn {
    Deployment,
    StatefulSet,
    DaemonSet,
    CronJob,
    ReplicaSet,
    Job,
    Pod,
}

/// How a kind comes to have pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It replaces its pods when its template changes. Its annotation is copied to that template.
    Rolling,
    /// It starts pods from time to time.
    Scheduled,
    /// It is one revision or one run of its controller, and a workload only if it has none.
    Intermediate,
    Pod,
}

impl BuiltIn {
    pub const ALL: [Self; 7] =
        [Self::Deployment, Self::StatefulSet, Self::DaemonSet, Self::CronJob, Self::ReplicaSet, Self::Job, Self::Pod];

    /// The group, the kind, and kubectl's short name.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Deployment => ("apps", "Deployment", "deploy"),
            Self::StatefulSet => ("apps", "StatefulSet", "sts"),
            Self::DaemonSet => ("apps", "DaemonSet", "ds"),
            Self::CronJob => ("batch", "CronJob", "cj"),
            Self::ReplicaSet => ("apps", "ReplicaSet", "rs"),
            Self::Job => ("batch", "Job", "job"),
            Self::Pod => ("", "Pod", "po"),
        }
    }

    pub fn group(self) -> &'static str {
        self.names().0
    }

    pub fn kind(self) -> &'static str {
        self.names().1
    }

    pub fn short_name(self) -> &'static str {
        self.names().2
    }

    pub fn role(self) -> Role {
        match self {
            Self::Deployment | Self::StatefulSet | Self::DaemonSet => Role::Rolling,
            Self::CronJob => Role::Scheduled,
            Self::ReplicaSet | Self::Job => Role::Intermediate,
            Self::Pod => Role::Pod,
        }
    }

    pub fn resource(self) -> ApiResource {
        match self {
            Self::Deployment => ApiResource::erase::<Deployment>(&()),
            Self::StatefulSet => ApiResource::erase::<StatefulSet>(&()),
            Self::DaemonSet => ApiResource::erase::<DaemonSet>(&()),
            Self::CronJob => ApiResource::erase::<CronJob>(&()),
            Self::ReplicaSet => ApiResource::erase::<ReplicaSet>(&()),
            Self::Job => ApiResource::erase::<Job>(&()),
            Self::Pod => ApiResource::erase::<Pod>(&()),
        }
    }

    /// Goes by the kind's name alone, which a kind of another group may have too.
    pub fn named(kind: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|built_in| built_in.kind() == kind)
    }

    pub fn with_roles(roles: &[Role]) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|built_in| roles.contains(&built_in.role()))
    }

    /// The JSON pointer to the pod template in an object of this kind.
    pub fn template_pointer(kind: &str) -> &'static str {
        match Self::named(kind).map(Self::role) {
            Some(Role::Scheduled) => "/spec/jobTemplate/spec/template",
            Some(Role::Pod) => "",
            Some(Role::Rolling | Role::Intermediate) | None => "/spec/template",
        }
    }

    /// Whether the webhook copies the annotation of a workload of this kind to its template.
    pub fn gets_copy(kind: &str) -> bool {
        Self::named(kind).is_none_or(|built_in| built_in.role() == Role::Rolling)
    }
}

/// The pod that a workload makes, once admission has copied its annotation. It is null if there is no template.
pub fn next_pod(workload: &Value) -> Value {
    let kind = workload["kind"].as_str().unwrap_or_default();
    let mut admitted = if BuiltIn::gets_copy(kind) { with_copy(workload) } else { workload.clone() };
    admitted.pointer_mut(BuiltIn::template_pointer(kind)).map(Value::take).unwrap_or_default()
}
