//! The policies, LimitRanges, quotas, namespace labels, Services, workloads and histories of the cluster. Every replica
//! keeps them, so that admission makes no call and goes on while the API server throttles the operator.

mod custom_kinds;
mod histories;
mod intermediates;
mod policies;
mod routes;
mod workloads;

pub use custom_kinds::{Grant, Grants};
pub use policies::{CLUSTER, Policies, StoredPolicy, api_of, scope_of};
pub use workloads::Workload;

use crate::{
    api::{self, mirror::Mirror},
    brief_key::BriefKey,
};
use custom_kinds::CustomKinds;
use futures::StreamExt;
use histories::Histories;
use intermediates::Intermediates;
use k8s_openapi::{
    api::core::v1::{LimitRange, LimitRangeItem, Namespace, ResourceQuota, Service},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{Api, Client, ResourceExt, api::PartialObjectMeta, runtime::watcher::Config};
use lull_admission::{
    admit::{Admission, admit},
    names::POLICY,
    opt_in::namespace_can_opt_in,
    routes::Routes,
    workload::{Controller, WorkloadId},
};
use lull_crds::Scope;
use lull_resolve::{Chart, FIRST_MINOR_VERSION, Facts, NamespaceRules, Quotas};
use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};
use workloads::Workloads;

#[derive(Default)]
pub struct Catalog {
    namespace_policies: Mirror<StoredPolicy>,
    cluster_policies: Mirror<StoredPolicy>,
    limit_ranges: Mirror<Vec<LimitRangeItem>>,
    quotas: Mirror<ResourceQuota>,
    pub brief_key: BriefKey,
    /// The label of each namespace that has opted in, by its name. A Namespace is in no namespace, so
    /// all of them are listed under "".
    pub namespaces: Mirror<String>,
    namespace_rules: Mirror<NamespaceRules>,
    pub services: Mirror<Routes>,
    pub workloads: Workloads,
    pub histories: Histories,
    intermediates: Intermediates,
    custom_kinds: CustomKinds,
    /// The cluster's minor version, once that is new enough for the proxy.
    new_enough_version: OnceLock<u32>,
}

impl Catalog {
    /// Keeps all but the workloads up to date, and never returns.
    pub async fn follow(&self, client: &Client) {
        let follow_policies = |scope: Scope| {
            let watch = api::watch(Api::all_with(client.clone(), &scope.resource()), Config::default());
            self.policies_of(scope).follow(watch, |policy| Some(StoredPolicy::new(policy)))
        };
        let ranges = api::watch(Api::<LimitRange>::all(client.clone()), Config::default());
        let quotas = api::watch(Api::<ResourceQuota>::all(client.clone()), Config::default());
        let namespaces = api::watch(Api::<PartialObjectMeta<Namespace>>::all(client.clone()), Config::default());
        let namespaces = namespaces.inspect(|change| self.namespace_rules.apply(change, rules_of));
        tokio::join!(
            follow_policies(Scope::Namespace),
            follow_policies(Scope::Cluster),
            self.limit_ranges.follow(ranges, |range| Some(range.spec.clone()?.limits)),
            self.quotas.follow(quotas, |quota| {
                let metadata = ObjectMeta { name: quota.metadata.name.clone(), ..ObjectMeta::default() };
                Some(ResourceQuota { metadata, ..quota.clone() })
            }),
            self.namespaces.follow(namespaces, opted_in_policy),
            self.custom_kinds.follow_grants(client),
        );
    }

    /// Keeps the workloads, their Services and their histories up to date, and never returns. They are many, so give this a
    /// thread where listing them can't delay an admission.
    pub async fn follow_workloads(&self, client: &Client) {
        let services = api::watch(Api::<Service>::all(client.clone()), Config::default());
        tokio::join!(
            self.services.follow(services, Routes::of),
            self.workloads.follow(client, &self.custom_kinds),
            self.intermediates.follow(client),
            self.histories.follow(client)
        );
    }

    pub fn has_listed_workloads(&self) -> bool {
        self.workloads.revision() > 0 && self.intermediates.are_listed()
    }

    pub fn grants(&self) -> Grants {
        self.custom_kinds.grants()
    }

    pub fn workload_of(&self, pod: &ObjectMeta) -> WorkloadId {
        WorkloadId::of_pod(pod, |intermediate| self.intermediates.controller_of(intermediate))
    }

    /// Takes what `workload_of` has returned at any time, even before the pod's ReplicaSet or Job was listed.
    pub fn find_workload(&self, id: &WorkloadId) -> Option<Arc<Workload>> {
        match id.is_intermediate().then(|| self.intermediates.controller_of(id)) {
            Some(Controller::Is(workload)) => self.workloads.find(&workload),
            Some(Controller::None | Controller::Unknown) | None => self.workloads.find(id),
        }
    }

    /// The items of every LimitRange in the namespace.
    pub fn limit_ranges(&self, namespace: &str) -> Vec<LimitRangeItem> {
        let ranges = self.limit_ranges.read();
        ranges.items.get(namespace).into_iter().flat_map(|named| named.values().flatten()).cloned().collect()
    }

    pub fn namespace_rules(&self, namespace: &str) -> NamespaceRules {
        self.namespace_rules.read().get(CLUSTER, namespace).cloned().unwrap_or_default()
    }

    /// This rises whenever a namespace's label changes what becomes of its pods.
    pub fn namespaces_revision(&self) -> u64 {
        self.namespaces.revision() + self.namespace_rules.revision()
    }

    pub fn quotas(&self, namespace: &str, pods_to_come: u32) -> Quotas {
        let items = self.quotas.read().items.get(namespace).into_iter().flat_map(BTreeMap::values).cloned().collect();
        Quotas { items, pods_to_come }
    }

    /// What would become of the workload's next pod, under the policy of this name in `policies`.
    pub fn admit_next_pod(
        &self,
        workload: &Workload,
        name: &str,
        policies: &Policies,
        chart: &Chart,
        minor_version: Option<u32>,
    ) -> Admission {
        let namespace = &workload.id.namespace;
        let pod = workload.template();
        // A quota that is full just now must not hide a fault of the policy.
        let (limit_ranges, rules) = (self.limit_ranges(namespace), self.namespace_rules(namespace));
        let facts = Facts::new(chart.clone(), limit_ranges, minor_version, rules, &pod, Quotas::default(), None);
        admit(policies.usable(namespace, name), &pod, &facts)
    }

    /// Whether the first listing of all that a pod's admission needs is complete.
    pub fn is_listed(&self) -> bool {
        let policies = Scope::ALL.map(|scope| self.policies_of(scope).revision());
        let others = [self.limit_ranges.revision(), self.quotas.revision(), self.namespaces.revision()];
        !policies.contains(&0) && !others.contains(&0)
    }

    pub fn policies_of(&self, scope: Scope) -> &Mirror<StoredPolicy> {
        match scope {
            Scope::Namespace => &self.namespace_policies,
            Scope::Cluster => &self.cluster_policies,
        }
    }

    /// This is a copy, so that admission never waits for its reader.
    pub fn policies(&self) -> Policies {
        Policies(Scope::ALL.into_iter().flat_map(|scope| self.policies_of(scope).read().items.clone()).collect())
    }

    /// A copy of the policy name in each namespace's label.
    pub fn namespace_labels(&self) -> BTreeMap<String, String> {
        self.namespaces.read().items.get(CLUSTER).cloned().unwrap_or_default()
    }

    /// This costs a call until the version is new enough. It is then kept, since a cluster is never downgraded.
    pub async fn minor_version(&self, client: &Client) -> kube::Result<Option<u32>> {
        if let Some(&known) = self.new_enough_version.get() {
            return Ok(Some(known));
        }
        let version = api::call(client.apiserver_version()).await?;
        let minor_version = lull_resolve::minor_version(&version.minor);
        if let Some(minor) = minor_version
            && minor >= FIRST_MINOR_VERSION
        {
            self.new_enough_version.get_or_init(|| minor);
        }
        Ok(minor_version)
    }
}

fn rules_of(namespace: &PartialObjectMeta<Namespace>) -> Option<NamespaceRules> {
    Some(NamespaceRules::of(namespace.labels())).filter(|rules| *rules != NamespaceRules::default())
}

fn opted_in_policy(namespace: &PartialObjectMeta<Namespace>) -> Option<String> {
    if !namespace_can_opt_in(&namespace.name_any()) {
        return None;
    }
    namespace.labels().get(POLICY).cloned()
}
