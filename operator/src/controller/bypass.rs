//! Tells of Services that go round the proxy, by naming a proxied port's number.

use super::events::{Events, Notice};
use crate::{
    api,
    mirror::Mirror,
    names::{INJECTED, PROXIED},
};
use futures::StreamExt;
use k8s_openapi::{
    api::core::v1::{ObjectReference, Pod, Service},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::{Api, Client, Resource, ResourceExt, api::PartialObjectMeta, runtime::watcher};
use std::{collections::BTreeMap, time::Duration};

const BYPASSED: &str = "ProxyBypassed";
const PAUSE: Duration = Duration::from_secs(2);

#[derive(PartialEq)]
struct ProxiedPod {
    labels: BTreeMap<String, String>,
    /// The name of each proxied port, by the app's number for it.
    ports: BTreeMap<i32, String>,
}

#[derive(PartialEq)]
struct NumericService {
    reference: ObjectReference,
    selector: BTreeMap<String, String>,
    targets: Vec<i32>,
}

pub async fn watch(client: &Client, events: &Events) {
    let (pods, services) = (Mirror::default(), Mirror::default());
    let proxied = watcher::Config::default().labels(&format!("{INJECTED},{PROXIED}"));
    let compare = async {
        let mut compared = (0, 0);
        loop {
            tokio::time::sleep(PAUSE).await;
            let mut notices = Vec::new();
            let revisions = (pods.revision(), services.revision());
            if std::mem::replace(&mut compared, revisions) != revisions {
                let (pods, services) = (pods.read(), services.read());
                for (namespace, pods) in &pods.items {
                    let services = services.items.get(namespace).into_iter().flat_map(BTreeMap::values);
                    notices.extend(services.filter_map(|service| pods.values().find_map(|pod| bypass(service, pod))));
                }
            }
            for (service, notice) in notices {
                events.tell(service, notice).await;
            }
        }
    };
    tokio::select! {
        _ = pods.follow(api::watch(Api::all(client.clone()), proxied), proxied_pod).count() => {}
        _ = services.follow(api::watch(Api::all(client.clone()), watcher::Config::default()), numeric_service).count() => {}
        () = compare => {}
    }
}

fn proxied_pod(pod: &PartialObjectMeta<Pod>) -> Option<ProxiedPod> {
    let pairs = pod.annotations().get(PROXIED)?.split(',').filter_map(|pair| pair.split_once('='));
    let ports = pairs.filter_map(|(name, number)| Some((number.parse().ok()?, name.into()))).collect();
    Some(ProxiedPod { labels: pod.labels().clone(), ports })
}

fn numeric_service(service: &Service) -> Option<NumericService> {
    let spec = service.spec.as_ref()?;
    let tcp = spec.ports.iter().flatten().filter(|port| port.protocol.as_deref().is_none_or(|it| it == "TCP"));
    let numbers =
        tcp.filter_map(|port| if let Some(IntOrString::Int(number)) = port.target_port { Some(number) } else { None });
    let (targets, selector) = (numbers.collect::<Vec<_>>(), spec.selector.clone()?);
    let reference = ObjectReference { resource_version: None, ..service.object_ref(&()) };
    (!targets.is_empty() && !selector.is_empty()).then_some(NumericService { reference, selector, targets })
}

fn bypass(service: &NumericService, pod: &ProxiedPod) -> Option<(ObjectReference, Notice)> {
    let (number, name) = service.targets.iter().find_map(|number| pod.ports.get_key_value(number))?;
    service.selector.iter().all(|(key, value)| pod.labels.get(key) == Some(value)).then(|| {
        let note = format!(
            "targetPort {number} goes round Lull's proxy, so busy connections through this Service still lose requests. \
             Write targetPort: {name}."
        );
        (service.reference.clone(), Notice { warning: true, reason: BYPASSED, note })
    })
}
