//! Moves the names of proxied ports from the app's containers to the agent's.

use crate::{
    json::{at, remove},
    names::PROXIED,
    resolve::Injection,
};
use lull_plan::{Plan, ProxiedPort, names::AGENT_CONTAINER};
use serde_json::{Value, json};

/// Where a container can name one of its own ports.
const HANDLERS: [&str; 5] =
    ["/readinessProbe", "/livenessProbe", "/startupProbe", "/lifecycle/postStart", "/lifecycle/preStop"];

pub fn mark(metadata: &mut Value, plan: &Plan) {
    let ports: Vec<String> = plan.proxy.iter().map(|port| format!("{}={}", port.name, port.app_port)).collect();
    for (kind, value) in [("labels", "true".into()), ("annotations", ports.join(","))] {
        if ports.is_empty() {
            remove(metadata.get_mut(kind), PROXIED);
        } else {
            *at(metadata, &[kind, PROXIED]) = json!(value);
        }
    }
}

pub fn take_names(container: &mut Value, name: &str, injection: &Injection) {
    let own = |port: &&ProxiedPort| port.container == name;
    let (before, now) = (&injection.proxied_before, &injection.plan.proxy);
    for freed in before.iter().filter(own).filter(|port| now.iter().all(|kept| kept.name != port.name)) {
        let is_it = |port: &&mut Value| {
            port["containerPort"] == freed.app_port && port["name"].is_null() && port["protocol"] != "UDP"
        };
        if let Some(Value::Object(port)) = ports(container).find(is_it) {
            port.insert("name".into(), json!(freed.name));
        }
    }
    for taken in now.iter().filter(own) {
        remove(ports(container).find(|port| port["name"] == taken.name), "name");
        for pointer in HANDLERS.iter().flat_map(|at| ["httpGet", "tcpSocket"].map(|kind| format!("{at}/{kind}/port"))) {
            if let Some(port) = container.pointer_mut(&pointer).filter(|port| **port == taken.name) {
                *port = json!(taken.app_port);
            }
        }
    }
}

pub fn agent_ports(plan: &Plan) -> Value {
    let proxied = plan.proxy.iter().map(|port| (port.name.as_str(), port.listen_port));
    let ports = [(AGENT_CONTAINER, plan.agent_port)].into_iter().chain(proxied);
    ports.map(|(name, port)| json!({"name": name, "containerPort": port})).collect()
}

fn ports(container: &mut Value) -> impl Iterator<Item = &mut Value> {
    container.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten()
}
