//! Tells of Services that go round the proxy, by naming a proxied port's number.

use super::events::{Events, Notice};
use crate::{
    api,
    mirror::{Items, Mirror},
    names::{INJECTED, PROXIED},
};
use futures::StreamExt;
use k8s_openapi::{
    api::core::v1::{ObjectReference, Pod, Service, ServicePort},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::{Api, Client, Resource, ResourceExt, api::PartialObjectMeta, runtime::watcher};
use std::{collections::BTreeMap, time::Duration};

const BYPASSED: &str = "ProxyBypassed";
/// Services are compared with pods at most this often, however fast they change.
const PAUSE: Duration = Duration::from_secs(2);

#[derive(PartialEq)]
struct ProxiedPod {
    labels: BTreeMap<String, String>,
    /// The name of each proxied port, by the app's number for it.
    port_names: BTreeMap<i32, String>,
}

/// A Service that selects pods, and gives at least one TCP `targetPort` as a number.
#[derive(PartialEq)]
struct NumericService {
    reference: ObjectReference,
    selector: BTreeMap<String, String>,
    target_ports: Vec<i32>,
}

/// A Service that sends traffic straight to the app's port.
struct Bypass {
    service: ObjectReference,
    port_number: i32,
    port_name: String,
}

pub async fn watch(client: &Client, events: &Events) {
    let pods = Mirror::default();
    let services = Mirror::default();
    let proxied = watcher::Config::default().labels(&format!("{INJECTED},{PROXIED}"));
    let pod_watch = api::watch(Api::all(client.clone()), proxied);
    let service_watch = api::watch(Api::all(client.clone()), watcher::Config::default());
    tokio::select! {
        _ = pods.follow(pod_watch, proxied_pod).count() => {}
        _ = services.follow(service_watch, numeric_service).count() => {}
        () = tell_of_bypasses(&pods, &services, events) => {}
    }
}

async fn tell_of_bypasses(pods: &Mirror<ProxiedPod>, services: &Mirror<NumericService>, events: &Events) {
    let mut compared_revisions = [0, 0];
    let mut bypasses = Vec::new();
    loop {
        tokio::time::sleep(PAUSE).await;
        let revisions = [pods.revision(), services.revision()];
        if revisions != compared_revisions {
            compared_revisions = revisions;
            bypasses = find_bypasses(&pods.read().items, &services.read().items);
            tracing::debug!(bypasses = bypasses.len(), "compared the Services with the proxied pods");
        }
        // `events` passes over each warning until it is due again.
        for bypass in &bypasses {
            events.tell(bypass.service.clone(), bypass.notice()).await;
        }
    }
}

fn find_bypasses(pods: &Items<ProxiedPod>, services: &Items<NumericService>) -> Vec<Bypass> {
    let mut bypasses = Vec::new();
    for (namespace, pods) in pods {
        let Some(services) = services.get(namespace) else { continue };
        for service in services.values() {
            if let Some(bypass) = pods.values().find_map(|pod| Bypass::between(service, pod)) {
                bypasses.push(bypass);
            }
        }
    }
    bypasses
}

impl Bypass {
    fn between(service: &NumericService, pod: &ProxiedPod) -> Option<Self> {
        let (number, name) = service.target_ports.iter().find_map(|number| pod.port_names.get_key_value(number))?;
        let selects_pod = service.selector.iter().all(|(key, value)| pod.labels.get(key) == Some(value));
        if !selects_pod {
            return None;
        }
        Some(Self { service: service.reference.clone(), port_number: *number, port_name: name.clone() })
    }

    fn notice(&self) -> Notice {
        let Self { port_number, port_name, .. } = self;
        let note = format!(
            "targetPort {port_number} goes round Lull's proxy, so busy connections through this Service still lose \
             requests. Write targetPort: {port_name}."
        );
        Notice { warning: true, reason: BYPASSED, note }
    }
}

fn proxied_pod(pod: &PartialObjectMeta<Pod>) -> Option<ProxiedPod> {
    let parse_port = |entry: &str| {
        let (name, number) = entry.split_once('=')?;
        Some((number.parse().ok()?, name.to_owned()))
    };
    let port_names = pod.annotations().get(PROXIED)?.split(',').filter_map(parse_port).collect();
    Some(ProxiedPod { labels: pod.labels().clone(), port_names })
}

fn numeric_service(service: &Service) -> Option<NumericService> {
    let spec = service.spec.as_ref()?;
    let selector = spec.selector.clone()?;
    let target_ports: Vec<i32> = spec.ports.as_ref()?.iter().filter_map(numeric_tcp_target).collect();
    if selector.is_empty() || target_ports.is_empty() {
        return None;
    }
    // Without its version, a change to the rest of the Service is no change to the mirror.
    let reference = ObjectReference { resource_version: None, ..service.object_ref(&()) };
    Some(NumericService { reference, selector, target_ports })
}

fn numeric_tcp_target(port: &ServicePort) -> Option<i32> {
    let is_tcp = matches!(port.protocol.as_deref(), None | Some("TCP"));
    match port.target_port {
        Some(IntOrString::Int(number)) if is_tcp => Some(number),
        _ => None,
    }
}
