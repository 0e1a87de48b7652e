//! Tells of what keeps traffic from a pod's proxy: a Service that goes round it, or a NetworkPolicy that shuts it out.

mod bypass;

use super::{outbox::Outbox, pods::InjectedPod};
use crate::api::mirror::{Items, Mirror};
use bypass::NumericService;
use k8s_openapi::api::{
    core::v1::{ObjectReference, Service},
    networking::v1::{NetworkPolicy, NetworkPolicySpec},
};
use kube::{Resource, ResourceExt, runtime::watcher::Event};
use lull_admission::{
    names::{PROXIED, PROXY_PORTS},
    network_policy,
};
use lull_events::{Notice, Reason};
use lull_plan::ProxiedPort;
use std::collections::{BTreeMap, BTreeSet, HashSet};

#[derive(Default)]
pub struct ProxyWarnings {
    pods: Mirror<ProxiedPod>,
    services: Mirror<NumericService>,
    firewalls: Mirror<Firewall>,
    /// The revisions of those three that `warnings` were worked out from.
    compared: [u64; 3],
    warnings: Vec<(ObjectReference, Notice)>,
}

#[derive(PartialEq)]
struct ProxiedPod {
    labels: BTreeMap<String, String>,
    /// The `listen_port` is 0 on a pod of release 0.1, which doesn't tell it.
    ports: Vec<ProxiedPort>,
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

    pub fn observe_service(&mut self, change: &Event<Service>) {
        self.services.apply(change, NumericService::of);
    }

    pub fn observe_network_policy(&mut self, change: &Event<NetworkPolicy>) {
        self.firewalls.apply(change, firewall);
    }

    pub fn tick(&mut self, outbox: &mut Outbox) {
        let revisions = [self.pods.revision(), self.services.revision(), self.firewalls.revision()];
        if revisions != self.compared {
            self.compared = revisions;
            let pods = &self.pods.read().items;
            self.warnings = bypasses(pods, &self.services.read().items);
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

fn bypasses(pods: &Items<ProxiedPod>, services: &Items<NumericService>) -> Vec<(ObjectReference, Notice)> {
    let mut found = Vec::new();
    for (namespace, pods) in pods {
        for service in services.get(namespace).into_iter().flat_map(|services| services.values()) {
            let notice = pods.values().find_map(|pod| bypass::notice(service, &pod.labels, &pod.ports));
            found.extend(notice.map(|notice| (service.reference.clone(), notice)));
        }
    }
    found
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
        for pod in pods.values().filter(|pod| pod.ports.iter().all(|port| port.listen_port > 0)) {
            if compared.insert((&pod.labels, Vec::from_iter(pod.ports.iter().map(|port| port.listen_port)))) {
                let specs = by_name.iter().map(|(&name, firewall)| (name, &firewall.spec));
                for shut_out in network_policy::shut_out(specs, namespace, &pod.labels, &pod.ports) {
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
    pod.labels().get(PROXIED)?;
    let numbers = |annotation: &str| -> BTreeMap<&str, u16> {
        let entries = pod.annotations().get(annotation).into_iter().flat_map(|list| list.split(','));
        entries
            .filter_map(|entry| entry.split_once('='))
            .filter_map(|(name, number)| Some((name, number.parse().ok()?)))
            .collect()
    };
    let listen_ports = numbers(PROXY_PORTS);
    let port = |(name, app_port): (&str, u16)| {
        let listen_port = listen_ports.get(name).copied().unwrap_or_default();
        ProxiedPort { name: name.into(), app_port, listen_port, ..ProxiedPort::default() }
    };
    Some(ProxiedPod { labels: pod.labels().clone(), ports: numbers(PROXIED).into_iter().map(port).collect() })
}

fn firewall(policy: &NetworkPolicy) -> Option<Firewall> {
    let reference = ObjectReference { resource_version: None, ..policy.object_ref(&()) };
    Some(Firewall { reference, spec: policy.spec.clone()? })
}
