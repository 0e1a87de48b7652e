//! Finds the workloads whose Services miss their proxy or their pods.

use super::fits::Fits;
use crate::{
    api::mirror::{Items, each},
    catalog::{Catalog, Workload},
    controller::pods::InjectedPod,
};
use lull_admission::{
    proxied::ProxiedPorts,
    routes::{ProxyNeeds, RouteFault},
    standing::Marks,
    workload::WorkloadId,
};
use lull_events::{Notice, Reason};
use std::{collections::HashMap, sync::Arc};

#[derive(PartialEq)]
pub struct ProxiedPod {
    workload: WorkloadId,
    policy: Option<String>,
    ports: ProxiedPorts,
    is_live: bool,
}

pub struct Misrouted<'a> {
    pub workload: &'a Workload,
    /// The policy that has the proxy, or last had it.
    pub policy: Option<String>,
    pub fault: RouteFault,
}

impl ProxiedPod {
    pub fn of(pod: &InjectedPod, catalog: &Catalog) -> Option<Self> {
        let ports = pod.proxied_ports()?;
        let policy = Marks::of(&pod.metadata).injected_from().map(str::to_owned);
        Some(Self { workload: catalog.workload_of(&pod.metadata), policy, ports, is_live: pod.is_live() })
    }
}

/// A rollback may have taken a workload's policy away too, so its pods and its last stops count as well.
pub fn find<'a>(
    workloads: &'a [Arc<Workload>],
    fits: &Fits,
    pods: &Items<ProxiedPod>,
    catalog: &Catalog,
) -> Vec<Misrouted<'a>> {
    let mut pods_by_workload: HashMap<String, Vec<&ProxiedPod>> = HashMap::new();
    for (_, _, pod) in each(pods) {
        if let Some(workload) = catalog.find_workload(&pod.workload) {
            pods_by_workload.entry(workload.uid.clone()).or_default().push(pod);
        }
    }
    let mut services = HashMap::new();
    let mut found = Vec::new();
    for workload in workloads {
        let next = fits.proxy_needs(workload).filter(|(_, needs)| **needs != ProxyNeeds::default());
        let (mut policy, mut needs) = next.map(|(name, needs)| (Some(name.into()), needs.clone())).unwrap_or_default();
        for pod in pods_by_workload.get(&workload.uid).into_iter().flatten() {
            if pod.is_live {
                needs.add_pod(&pod.ports);
            } else {
                needs.add_names_of(&pod.ports);
            }
            policy = policy.or_else(|| pod.policy.clone());
        }
        if let Some(taken) = catalog.histories.taken_names(&workload.id) {
            needs.add_names(taken.names);
            policy = policy.or(taken.policy);
        }
        if needs == ProxyNeeds::default() {
            continue;
        }
        let namespace = &workload.id.namespace;
        let services = services.entry(namespace).or_insert_with(|| catalog.services_in(namespace));
        let faults = catalog.route_faults(&workload.id, &needs, &workload.backend, services);
        found.extend(faults.into_iter().map(|fault| Misrouted { workload, policy: policy.clone(), fault }));
    }
    found
}

impl Misrouted<'_> {
    /// The workload's Event. A Service that goes round the proxy gets its own.
    pub fn notice(&self) -> Option<Notice> {
        let reason = match self.fault {
            RouteFault::NoPod { .. } => Reason::ServiceHasNoPod,
            RouteFault::RedirectFailed(_) => Reason::ProxyBypassed,
            RouteFault::Bypassed { .. } | RouteFault::Headless { .. } => return None,
        };
        Some(Notice::warning(reason, format!("{}.", self.fault)))
    }
}
