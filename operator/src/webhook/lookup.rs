//! What admission needs to know of the cluster. It comes from the catalog. The API server is asked only
//! for what should be there and isn't, so that a policy that was applied a moment ago is found, and whether a pod may
//! have the redirect's container.

use crate::{
    api,
    catalog::{CLUSTER, Catalog, StoredPolicy, api_of, scope_of},
};
use k8s_openapi::{
    api::core::v1::{Namespace, Pod},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, PostParams},
};
use lull_admission::{
    names::{DEFAULT_POLICY, NO_POLICY, POLICY},
    opt_in::{StoredSpec, Unusable, check_name, namespace_can_opt_in, usable},
    workload::WorkloadId,
};
use lull_crds::Scope;
use lull_resolve::{Chart, Policy};
use serde::Deserialize;
use serde_json::Value;
use std::{sync::Arc, time::Duration};

/// A dry run must not take so long that the API server gives up on the real pod's patch.
const TRIAL_LIMIT: Duration = Duration::from_secs(3);
/// The characters of a refusal that go into the pod's annotation.
const LONGEST_REFUSAL: usize = 400;
/// Quotas are checked last, so all else has allowed a pod that gets this answer. Only these words show it.
const QUOTA_IS_FULL: &str = "exceeded quota";

pub struct Webhook {
    client: kube::Client,
    pub(super) catalog: Arc<Catalog>,
    pub(super) chart: Chart,
}

impl Webhook {
    pub fn new(client: kube::Client, catalog: Arc<Catalog>, chart: Chart) -> Self {
        Self { client, catalog, chart }
    }

    pub(super) fn is_ready(&self) -> bool {
        self.catalog.is_listed()
    }

    /// The namespace's policy of this name, else the cluster's.
    pub(super) async fn policy(&self, namespace: &str, name: &str) -> kube::Result<Result<Policy, Unusable>> {
        if let Err(unusable) = check_name(name) {
            return Ok(Err(unusable));
        }
        let mut found = self.listed_policy(namespace, name);
        let catalog_may_lag = match &found {
            Some((_, spec)) => spec.is_err(),
            None => name != DEFAULT_POLICY,
        };
        if catalog_may_lag {
            found = self.fetch_policy(namespace, name).await?;
        }
        Ok(usable(namespace, name, found))
    }

    fn listed_policy(&self, namespace: &str, name: &str) -> Option<StoredSpec> {
        [(Scope::Namespace, namespace), (Scope::Cluster, CLUSTER)].into_iter().find_map(|(scope, home)| {
            Some((scope, self.catalog.policies_of(scope).read().get(home, name)?.spec.clone()))
        })
    }

    async fn fetch_policy(&self, namespace: &str, name: &str) -> kube::Result<Option<StoredSpec>> {
        for home in [namespace, CLUSTER] {
            if let Some(object) = api::call(api_of(&self.client, home).get_opt(name)).await? {
                return Ok(Some((scope_of(home), StoredPolicy::new(&object).spec)));
            }
        }
        Ok(None)
    }

    /// The policy name in the namespace's label.
    pub(super) async fn namespace_policy(&self, namespace: &str) -> kube::Result<Option<String>> {
        if !namespace_can_opt_in(namespace) {
            return Ok(None);
        }
        let known = self.catalog.namespaces.read().get("", namespace).cloned();
        if known.as_ref().is_some_and(|name| name != NO_POLICY) {
            return Ok(known);
        }
        let namespace = api::call(Api::<Namespace>::all(self.client.clone()).get_metadata(namespace)).await?;
        Ok(namespace.labels().get(POLICY).cloned())
    }

    pub(super) async fn minor_version(&self) -> kube::Result<Option<u32>> {
        self.catalog.minor_version(&self.client).await
    }

    /// Why the API server would refuse this pod. No label shows a cluster's default Pod Security or its policy engine, so
    /// only a dry run can tell. With no answer the pod is let through, since its controller tries again if that was wrong.
    pub(super) async fn refusal_of(&self, namespace: &str, pod: &Value) -> Option<String> {
        let pods =
            Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, &ApiResource::erase::<Pod>(&()));
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        let pod = DynamicObject::deserialize(pod).ok()?;
        match tokio::time::timeout(TRIAL_LIMIT, pods.create(&dry_run, &pod)).await {
            Ok(Err(kube::Error::Api(status)))
                if matches!(status.code, 400 | 403 | 422) && !status.message.contains(QUOTA_IS_FULL) =>
            {
                Some(status.message.chars().take(LONGEST_REFUSAL).collect())
            }
            Ok(Ok(_) | Err(_)) | Err(_) => None,
        }
    }

    pub(super) fn workload_of(&self, namespace: &str, pod: &Value) -> WorkloadId {
        // Only these fields lead to the workload, and a new pod may not have its namespace yet.
        let metadata = ObjectMeta {
            namespace: Some(namespace.into()),
            labels: Deserialize::deserialize(&pod["metadata"]["labels"]).unwrap_or_default(),
            owner_references: Deserialize::deserialize(&pod["metadata"]["ownerReferences"]).unwrap_or_default(),
            ..ObjectMeta::default()
        };
        self.catalog.workload_of(&metadata)
    }
}
