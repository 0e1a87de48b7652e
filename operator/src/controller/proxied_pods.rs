//! Tells of what keeps traffic from a pod's proxy: a Service that goes round it, or a NetworkPolicy that shuts it out.

use super::{
    bypass::{self, NumericService},
    events::{Events, Notice},
};
use crate::{
    api,
    mirror::{Items, Mirror},
    names::{INJECTED, PROXIED, PROXY_PORTS},
    network_policy,
};
use futures::StreamExt;
use k8s_openapi::api::{
    core::v1::{ObjectReference, Pod},
    networking::v1::{NetworkPolicy, NetworkPolicySpec},
};
use kube::{Api, Client, Resource, ResourceExt, api::PartialObjectMeta, runtime::watcher};
use lull_plan::ProxiedPort;
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

const SHUT_OUT: &str = "ProxyShutOut";
/// They are compared with pods at most this often, however fast they change.
const PAUSE: Duration = Duration::from_secs(2);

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

pub async fn watch(client: &Client, events: &Events) {
    let (pods, services, firewalls) = (Mirror::default(), Mirror::default(), Mirror::default());
    let proxied = watcher::Config::default().labels(&format!("{INJECTED},{PROXIED}"));
    let pod_watch = api::watch(Api::all(client.clone()), proxied);
    let service_watch = api::watch(Api::all(client.clone()), watcher::Config::default());
    let firewall_watch = api::watch(Api::all(client.clone()), watcher::Config::default());
    tokio::select! {
        _ = pods.follow(pod_watch, proxied_pod).count() => {}
        _ = services.follow(service_watch, NumericService::of).count() => {}
        _ = firewalls.follow(firewall_watch, firewall).count() => {}
        () = tell(&pods, &services, &firewalls, events) => {}
    }
}

async fn tell(
    pods: &Mirror<ProxiedPod>,
    services: &Mirror<NumericService>,
    firewalls: &Mirror<Firewall>,
    events: &Events,
) {
    let mut compared_revisions = [0; 3];
    let mut warnings = Vec::new();
    loop {
        tokio::time::sleep(PAUSE).await;
        let revisions = [pods.revision(), services.revision(), firewalls.revision()];
        if revisions != compared_revisions {
            compared_revisions = revisions;
            warnings = bypasses(&pods.read().items, &services.read().items);
            warnings.extend(shut_outs(&pods.read().items, &firewalls.read().items));
            tracing::debug!(warnings = warnings.len(), "compared Services and NetworkPolicies with the proxied pods");
        }
        // `events` passes over each warning until it is due again.
        for (object, notice) in &warnings {
            events.tell(object.clone(), notice.clone()).await;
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
            let notice = Notice { warning: true, reason: SHUT_OUT, note: Vec::from_iter(notes).join(" ") };
            found.extend(by_name.get(&*policy).map(|firewall| (firewall.reference.clone(), notice)));
        }
    }
    found
}

fn proxied_pod(pod: &PartialObjectMeta<Pod>) -> Option<ProxiedPod> {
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
