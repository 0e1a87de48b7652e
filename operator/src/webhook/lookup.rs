//! What admission needs of the cluster. It comes from the catalog, and the API server is asked only
//! for what should be there and isn't, so that a policy applied a moment ago is found.

use super::Webhook;
use crate::{
    api,
    catalog::{StoredPolicy, policy_resource},
    names::{DEFAULT_POLICY, NO_POLICY, POLICY},
    opt_in::{Unusable, check_name, usable},
    resolve::{FIRST_MINOR_VERSION, Policy},
};
use k8s_openapi::api::core::v1::{LimitRangeItem, Namespace};
use kube::{Api, ResourceExt, api::DynamicObject};

impl Webhook {
    pub(super) async fn policy(&self, namespace: &str, name: &str) -> kube::Result<Result<Policy, Unusable>> {
        if let Err(unusable) = check_name(name) {
            return Ok(Err(unusable));
        }
        let mut spec = self.catalog.policies.read().get(namespace, name).map(|stored| stored.spec.clone());
        if spec.as_ref().map_or(name != DEFAULT_POLICY, Result::is_err) {
            let policies = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, &policy_resource());
            spec = api::call(policies.get_opt(name)).await?.map(|object| StoredPolicy::new(&object).spec);
        }
        Ok(usable(namespace, name, spec))
    }

    pub(super) async fn namespace_policy(&self, namespace: &str) -> kube::Result<Option<String>> {
        let known = self.catalog.namespaces.read().get("", namespace).filter(|name| *name != NO_POLICY).cloned();
        if known.is_some() {
            return Ok(known);
        }
        let namespace = api::call(Api::<Namespace>::all(self.client.clone()).get_metadata(namespace)).await?;
        Ok(namespace.labels().get(POLICY).cloned())
    }

    pub(super) fn limit_ranges(&self, namespace: &str) -> Vec<LimitRangeItem> {
        let ranges = self.catalog.limit_ranges.read();
        ranges.items.get(namespace).into_iter().flat_map(|named| named.values().flatten()).cloned().collect()
    }

    /// Asked for until it is new enough, since a cluster is never downgraded.
    pub(super) async fn minor_version(&self) -> kube::Result<Option<u32>> {
        if let Some(&known) = self.new_enough.get() {
            return Ok(Some(known));
        }
        let minor = crate::resolve::minor_version(&api::call(self.client.apiserver_version()).await?.minor);
        Ok(minor.map(|minor| if minor < FIRST_MINOR_VERSION { minor } else { *self.new_enough.get_or_init(|| minor) }))
    }
}
