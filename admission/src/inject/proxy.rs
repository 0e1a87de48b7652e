//! Marks a pod's proxied ports, and moves the names of those that are not redirected from the app's containers to the agent's.

use crate::{
    json::{at, remove},
    names::PROXIED,
    proxied::ProxiedPorts,
};
use lull_plan::{Plan, ProxiedPort, names::AGENT_CONTAINER};
use lull_resolve::Injection;
use serde_json::{Value, json};

/// Where a container can name one of its own ports.
const HANDLERS: [&str; 5] =
    ["/readinessProbe", "/livenessProbe", "/startupProbe", "/lifecycle/postStart", "/lifecycle/preStop"];

/// Records on the pod which of its ports are proxied.
pub fn mark(metadata: &mut Value, injection: &Injection) {
    if injection.plan.proxy.is_empty() {
        remove(metadata.get_mut("labels"), PROXIED);
    } else {
        *at(metadata, &["labels", PROXIED]) = json!("true");
    }
    for (annotation, value) in ProxiedPorts::of_injection(injection).annotations() {
        if value.is_empty() {
            remove(metadata.get_mut("annotations"), annotation);
        } else {
            *at(metadata, &["annotations", annotation]) = json!(value);
        }
    }
}

/// Takes the names of a container's proxied ports, and gives back those that are no longer proxied.
pub fn move_port_names(container: &mut Value, container_name: &str, injection: &Injection) {
    let proxied = Vec::from_iter(injection.plan.proxied_by_name());
    for port in injection.proxied_before.iter().filter(|port| port.container == container_name) {
        if proxied.iter().all(|kept| kept.name != port.name) {
            give_name_back(container, port);
        }
    }
    for port in proxied.iter().filter(|port| port.container == container_name) {
        take_name(container, port);
    }
}

fn give_name_back(container: &mut Value, freed: &ProxiedPort) {
    let mut unnamed = ports(container).filter(|port| port["name"].is_null() && port["protocol"] != "UDP");
    if let Some(Value::Object(port)) = unnamed.find(|port| port["containerPort"] == freed.app_port) {
        port.insert("name".into(), json!(freed.name));
    }
}

/// Probes and hooks that use the name get the number, so that they still reach the app.
fn take_name(container: &mut Value, proxied: &ProxiedPort) {
    remove(ports(container).find(|port| port["name"] == proxied.name), "name");
    for handler in HANDLERS {
        for kind in ["httpGet", "tcpSocket"] {
            if let Some(port) = container.pointer_mut(&format!("{handler}/{kind}/port"))
                && *port == proxied.name
            {
                *port = json!(proxied.app_port);
            }
        }
    }
}

/// The ports that the agent's container declares: its own, and the proxy's under the names that it took.
pub fn agent_ports(plan: &Plan) -> Value {
    let proxied = plan.proxied_by_name().map(|port| (port.name.as_str(), port.listen_port));
    let ports = [(AGENT_CONTAINER, plan.agent_port)].into_iter().chain(proxied);
    ports.map(|(name, port)| json!({"name": name, "containerPort": port})).collect()
}

fn ports(container: &mut Value) -> impl Iterator<Item = &mut Value> {
    container.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten()
}
