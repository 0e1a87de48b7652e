//! What admission needs to know of the cluster. It comes from the catalog. The API server is asked only
//! for what should be there and isn't, so that a policy that was applied a moment ago is found. The one
//! exception is a pod's workload, which the catalog doesn't hold.

use super::owners::Owners;
use crate::{
    admit::MissingPolicy,
    api,
    catalog::{Catalog, StoredPolicy, policy_resource},
    names::{DEFAULT_POLICY, NO_POLICY, POLICY},
    opt_in::{Unusable, check_name, namespace_can_opt_in, usable},
};
use k8s_openapi::api::core::v1::{LimitRangeItem, Namespace};
use kube::{Api, ResourceExt, api::DynamicObject};
use lull_resolve::{FIRST_MINOR_VERSION, Facts, LonePod, Policy, Settings};
use serde_json::Value;
use std::sync::{Arc, OnceLock};

pub struct Webhook {
    client: kube::Client,
    catalog: Arc<Catalog>,
    owners: Owners,
    settings: Settings,
    pub(super) missing_policy: MissingPolicy,
    /// The cluster's minor version, once that is new enough for the proxy.
    new_enough_version: OnceLock<u32>,
}

impl Webhook {
    pub fn new(client: kube::Client, catalog: Arc<Catalog>, settings: Settings, missing_policy: MissingPolicy) -> Self {
        Self {
            client,
            catalog,
            owners: Owners::default(),
            settings,
            missing_policy,
            new_enough_version: OnceLock::new(),
        }
    }

    pub(super) fn is_ready(&self) -> bool {
        self.catalog.is_listed()
    }

    pub(super) async fn policy(&self, namespace: &str, name: &str) -> kube::Result<Result<Policy, Unusable>> {
        if let Err(unusable) = check_name(name) {
            return Ok(Err(unusable));
        }
        let mut spec = self.catalog.policies.read().get(namespace, name).map(|stored| stored.spec.clone());
        let catalog_may_lag = match &spec {
            Some(stored) => stored.is_err(),
            None => name != DEFAULT_POLICY,
        };
        if catalog_may_lag {
            let policies = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, &policy_resource());
            spec = api::call(policies.get_opt(name)).await?.map(|object| StoredPolicy::new(&object).spec);
        }
        Ok(usable(namespace, name, spec))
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

    /// The cluster's version may cost a call, so it is looked up only for a policy that needs it.
    pub(super) async fn facts(&self, namespace: &str, policy: Option<&Policy>) -> kube::Result<Facts> {
        let mut minor_version = self.new_enough_version.get().copied();
        if minor_version.is_none() && policy.is_some_and(|policy| policy.needs_minor_version(&self.settings)) {
            minor_version = self.fetch_minor_version().await?;
        }
        Ok(Facts {
            settings: self.settings.clone(),
            limit_ranges: self.limit_ranges(namespace),
            minor_version,
            ..Facts::default()
        })
    }

    /// The pod's workload may cost a call, so it is read only for a policy that needs it.
    pub(super) async fn lone_pod(&self, namespace: &str, pod: &Value, policy: &Policy) -> Option<LonePod> {
        if !policy.needs_lone_pod(&self.settings) {
            return None;
        }
        self.owners.lone_pod(&self.client, namespace, pod).await
    }

    fn limit_ranges(&self, namespace: &str) -> Vec<LimitRangeItem> {
        let ranges = self.catalog.limit_ranges.read();
        ranges.items.get(namespace).into_iter().flat_map(|named| named.values().flatten()).cloned().collect()
    }

    /// A version that is new enough is kept, since a cluster is never downgraded.
    async fn fetch_minor_version(&self) -> kube::Result<Option<u32>> {
        let version = api::call(self.client.apiserver_version()).await?;
        let minor_version = lull_resolve::minor_version(&version.minor);
        if let Some(minor) = minor_version
            && minor >= FIRST_MINOR_VERSION
        {
            self.new_enough_version.get_or_init(|| minor);
        }
        Ok(minor_version)
    }
}
