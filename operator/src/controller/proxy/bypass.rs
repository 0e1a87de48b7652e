//! Finds Services that go round the proxy, by naming a proxied port's number.

use k8s_openapi::{
    api::core::v1::{ObjectReference, Service, ServicePort},
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::Resource;
use lull_events::{Notice, Reason};
use lull_plan::ProxiedPort;
use std::collections::BTreeMap;

/// A Service that selects pods, and gives at least one TCP `targetPort` as a number.
#[derive(PartialEq)]
pub struct NumericService {
    pub reference: ObjectReference,
    selector: BTreeMap<String, String>,
    target_ports: Vec<i32>,
}

/// Returns `None` unless the Service sends traffic straight to a port of a pod with these labels.
pub fn notice(service: &NumericService, labels: &BTreeMap<String, String>, ports: &[ProxiedPort]) -> Option<Notice> {
    let proxied = |&number: &i32| ports.iter().find(|port| i32::from(port.app_port) == number);
    let ProxiedPort { name, app_port, .. } = service.target_ports.iter().find_map(proxied)?;
    if !service.selector.iter().all(|(key, value)| labels.get(key) == Some(value)) {
        return None;
    }
    let note = format!(
        "targetPort {app_port} goes round Lull's proxy, so busy connections through this Service still lose \
         requests. Write targetPort: {name}."
    );
    Some(Notice::warning(Reason::ProxyBypassed, note))
}

impl NumericService {
    pub fn of(service: &Service) -> Option<Self> {
        let spec = service.spec.as_ref()?;
        let selector = spec.selector.clone()?;
        let target_ports: Vec<i32> = spec.ports.as_ref()?.iter().filter_map(numeric_tcp_target).collect();
        if selector.is_empty() || target_ports.is_empty() {
            return None;
        }
        // Without its version, a change to the rest of the Service is no change to the mirror.
        let reference = ObjectReference { resource_version: None, ..service.object_ref(&()) };
        Some(Self { reference, selector, target_ports })
    }
}

fn numeric_tcp_target(port: &ServicePort) -> Option<i32> {
    let is_tcp = matches!(port.protocol.as_deref(), None | Some("TCP"));
    match port.target_port {
        Some(IntOrString::Int(number)) if is_tcp => Some(number),
        _ => None,
    }
}
