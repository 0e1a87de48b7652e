//! Tells of what keeps traffic from a proxy that has taken a port by name: a Service that goes round it, or a NetworkPolicy that shuts it out.

use super::{outbox::Outbox, pods::InjectedPod};
use crate::{
    api::mirror::{Items, Mirror},
    catalog::Catalog,
};
use k8s_openapi::api::{
    core::v1::ObjectReference,
    networking::v1::{NetworkPolicy, NetworkPolicySpec},
};
use kube::{Resource, ResourceExt, runtime::watcher::Event};
use lull_admission::{
    network_policy,
    proxied::ProxiedPorts,
    routes::{ProxyNeeds, Routes},
};
use lull_events::{Notice, Reason};
use std::collections::{BTreeMap, BTreeSet, HashSet};

#[derive(Default)]
pub struct ProxyWarnings {
    pods: Mirror<ProxiedPod>,
    firewalls: Mirror<Firewall>,
    /// The revisions of the pods, the Services and the firewalls that `warnings` were worked out from.
    compared: [u64; 3],
    warnings: Vec<(ObjectReference, Notice)>,
}

#[derive(PartialEq)]
struct ProxiedPod {
    labels: BTreeMap<String, String>,
    ports: ProxiedPorts,
}

#[derive(PartialEq)]
struct Firewall {
    reference: ObjectReference,
    spec: NetworkPolicySpec,
}

impl ProxyWarnings {
    pub fn observe_pod(&mut self, change: &Event<InjectedPod>) {
        self.pods.apply(change, proxied_pod);
    }

    pub fn observe_network_policy(&mut self, change: &Event<NetworkPolicy>) {
        self.firewalls.apply(change, firewall);
    }

    pub fn tick(&mut self, catalog: &Catalog, outbox: &mut Outbox) {
        let revisions = [self.pods.revision(), catalog.services.revision(), self.firewalls.revision()];
        if revisions != self.compared {
            self.compared = revisions;
            let pods = &self.pods.read().items;
            self.warnings = bypasses(pods, catalog);
            self.warnings.extend(shut_outs(pods, &self.firewalls.read().items));
            tracing::debug!(
                warnings = self.warnings.len(),
                "compared Services and NetworkPolicies with the proxied pods"
            );
        }
        for (object, notice) in &self.warnings {
            outbox.tell(object.clone(), notice.clone());
        }
    }
}

fn bypasses(pods: &Items<ProxiedPod>, catalog: &Catalog) -> Vec<(ObjectReference, Notice)> {
    let mut found = Vec::new();
    for (namespace, pods) in pods {
        let services = catalog.services_in(namespace);
        let faults = pods.values().flat_map(|pod| ProxyNeeds::of_pod(&pod.ports).bypasses(&pod.labels, &services));
        for fault in BTreeSet::from_iter(faults) {
            let service = services.iter().find(|routes| Some(&*routes.service) == fault.service());
            let notice = Notice::warning(Reason::ProxyBypassed, format!("{fault}."));
            found.extend(service.map(|routes| (service_reference(namespace, routes), notice)));
        }
    }
    found
}

fn service_reference(namespace: &str, routes: &Routes) -> ObjectReference {
    ObjectReference {
        api_version: Some("v1".into()),
        kind: Some("Service".into()),
        namespace: Some(namespace.into()),
        name: Some(routes.service.clone()),
        uid: routes.uid.clone(),
        ..ObjectReference::default()
    }
}

fn shut_outs(pods: &Items<ProxiedPod>, firewalls: &Items<Firewall>) -> Vec<(ObjectReference, Notice)> {
    let mut found = Vec::new();
    for (namespace, pods) in pods {
        let Some(firewalls) = firewalls.get(namespace) else { continue };
        let by_name: BTreeMap<&str, &Firewall> =
            firewalls.values().map(|it| (it.reference.name.as_deref().unwrap_or_default(), it)).collect();
        // A workload's pods are alike, so one of them stands for all.
        let mut compared = HashSet::new();
        let mut notes: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for pod in pods.values().filter(|pod| pod.ports.by_name.iter().all(|port| port.listen_port > 0)) {
            if compared.insert((&pod.labels, Vec::from_iter(pod.ports.by_name.iter().map(|port| port.listen_port)))) {
                let specs = by_name.iter().map(|(&name, firewall)| (name, &firewall.spec));
                for shut_out in network_policy::shut_out(specs, namespace, &pod.labels, &pod.ports.by_name) {
                    notes.entry(shut_out.policy.clone()).or_default().insert(shut_out.to_string());
                }
            }
        }
        for (policy, notes) in notes {
            let notice = Notice::warning(Reason::ProxyShutOut, Vec::from_iter(notes).join(" "));
            found.extend(by_name.get(&*policy).map(|firewall| (firewall.reference.clone(), notice)));
        }
    }
    found
}

fn proxied_pod(pod: &InjectedPod) -> Option<ProxiedPod> {
    let ports = pod.proxied_ports().filter(|ports| !ports.by_name.is_empty())?;
    Some(ProxiedPod { labels: pod.labels().clone(), ports })
}

fn firewall(policy: &NetworkPolicy) -> Option<Firewall> {
    let reference = ObjectReference { resource_version: None, ..policy.object_ref(&()) };
    Some(Firewall { reference, spec: policy.spec.clone()? })
}
