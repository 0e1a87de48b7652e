//! The policies, LimitRanges and namespace labels of the cluster. Every replica keeps them, so that
//! admission makes no call and goes on while the API server throttles the operator.

use crate::{api, mirror::Mirror, names::POLICY, opt_in::namespace_can_opt_in};
use futures::StreamExt;
use k8s_openapi::api::core::v1::{LimitRange, LimitRangeItem, Namespace};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, PartialObjectMeta},
    runtime::watcher::Config,
};
use lull_crds::{GracefulPolicy, GracefulPolicySpec, GracefulPolicyStatus, InvalidPolicy};
use serde::Deserialize;

#[derive(Default)]
pub struct Catalog {
    pub policies: Mirror<StoredPolicy>,
    pub limit_ranges: Mirror<Vec<LimitRangeItem>>,
    /// The label of each namespace that has opted in, by its name. A Namespace is in no namespace, so
    /// all of them are listed under "".
    pub namespaces: Mirror<String>,
}

/// Each policy is parsed on its own, so that a policy that can't be read touches only the pods that name it.
#[derive(Clone, PartialEq)]
pub struct StoredPolicy {
    pub uid: Option<String>,
    pub generation: Option<i64>,
    pub spec: Result<GracefulPolicySpec, InvalidPolicy>,
    pub status: GracefulPolicyStatus,
}

impl StoredPolicy {
    pub fn new(object: &DynamicObject) -> Self {
        Self {
            uid: object.uid(),
            generation: object.metadata.generation,
            spec: GracefulPolicySpec::parse(&object.data["spec"]),
            status: Deserialize::deserialize(&object.data["status"]).unwrap_or_default(),
        }
    }
}

pub fn policy_resource() -> ApiResource {
    ApiResource::erase::<GracefulPolicy>(&())
}

impl Catalog {
    /// Keeps the catalog up to date, and never returns.
    pub async fn follow(&self, client: &Client) {
        let policies = api::watch(Api::all_with(client.clone(), &policy_resource()), Config::default());
        let ranges = api::watch(Api::<LimitRange>::all(client.clone()), Config::default());
        let labelled = Config::default().labels(POLICY);
        let namespaces = api::watch(Api::<PartialObjectMeta<Namespace>>::all(client.clone()), labelled);
        tokio::join!(
            self.policies.follow(policies, |policy| Some(StoredPolicy::new(policy))).count(),
            self.limit_ranges.follow(ranges, |range| Some(range.spec.clone()?.limits)).count(),
            self.namespaces.follow(namespaces, opted_in_policy).count(),
        );
    }

    /// Whether the first listing of everything is complete.
    pub fn is_listed(&self) -> bool {
        let revisions = [self.policies.revision(), self.limit_ranges.revision(), self.namespaces.revision()];
        !revisions.contains(&0)
    }
}

fn opted_in_policy(namespace: &PartialObjectMeta<Namespace>) -> Option<String> {
    if !namespace_can_opt_in(&namespace.name_any()) {
        return None;
    }
    namespace.labels().get(POLICY).cloned()
}
