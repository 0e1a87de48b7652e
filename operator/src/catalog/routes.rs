//! Holds the catalog's Services against a workload's proxy.

use super::{Catalog, Policies, Workload};
use lull_admission::{
    routes::{Backend, ProxyNeeds, RouteFault, Routes},
    workload::WorkloadId,
};
use lull_resolve::Chart;
use std::collections::BTreeSet;

impl Catalog {
    pub fn services_in(&self, namespace: &str) -> Vec<Routes> {
        self.services.read().items.get(namespace).into_iter().flat_map(|named| named.values().cloned()).collect()
    }

    /// What the proxy asks of a workload's Services, by its next pod and by its last stops.
    pub fn proxy_needs(
        &self,
        workload: &Workload,
        policies: &Policies,
        chart: &Chart,
        minor_version: Option<u32>,
    ) -> ProxyNeeds {
        let namespace = &workload.id.namespace;
        let on_namespace = self.namespaces.read().get(super::CLUSTER, namespace).cloned();
        let mut needs = workload.policy_name(on_namespace.as_ref()).map_or_else(ProxyNeeds::default, |name| {
            let admission = self.admit_next_pod(workload, name, policies, chart, minor_version);
            ProxyNeeds::of_next_pod(policies.usable(namespace, name).ok().as_ref(), &admission, &chart.settings)
        });
        needs.add_names(self.histories.taken_names(&workload.id).into_iter().flat_map(|taken| taken.names));
        needs
    }

    /// The faults that the workload would have with this backend and these Services.
    pub fn route_faults(
        &self,
        workload: &WorkloadId,
        needs: &ProxyNeeds,
        backend: &Backend,
        services: &[Routes],
    ) -> BTreeSet<RouteFault> {
        let faults = needs.faults(backend, services, &[]);
        // The other workloads can only clear a fault, and most workloads have none.
        if faults.is_empty() {
            return faults;
        }
        let neighbours = self.workloads.in_namespace(&workload.namespace);
        let serving = neighbours.iter().filter(|it| it.id != *workload && !it.is_scaled_to_zero);
        let others: Vec<&Backend> = serving.map(|it| &it.backend).collect();
        needs.faults(backend, services, &others)
    }
}
