//! Which ports are traffic, and which is the agent's.

use super::{Refusal, mesh};
use crate::pod::{Container, Spec};
use lull_crds::{GracefulPolicySpec, Port};
use lull_plan::{Ports, ProxiedPort, names::AGENT_PORT};
use std::collections::BTreeSet;

/// Above Linux's ephemeral ports and Kubernetes' node ports.
const HOST_AGENT_PORTS: std::ops::Range<u16> = 61000..65500;

/// Every port that the pod is known to use.
pub fn taken(policy: &GracefulPolicySpec, spec: &Spec, planned: &[lull_plan::Container]) -> BTreeSet<u16> {
    let probed = planned.iter().flat_map(|container| {
        let readiness = container.readiness.as_ref().and_then(lull_plan::Probe::port);
        readiness.into_iter().chain(container.liveness.map(|liveness| liveness.port))
    });
    let listed = policy.ports.iter().chain(&policy.ignore_ports).flatten().flat_map(|port| numbers(port, spec));
    declared(spec).into_iter().chain(probed).chain(listed).chain(mesh::ports(spec)).collect()
}

pub fn agent_port(policy: &GracefulPolicySpec, spec: &Spec, taken: &BTreeSet<u16>) -> Result<u16, Refusal> {
    if let Some(port) = policy.agent().port.map(u16::from) {
        return if taken.contains(&port) { Err(Refusal::AgentPortTaken(port)) } else { Ok(port) };
    }
    // Pods on a node's network share its ports. Their own ports differ, so derive ours from those.
    let first = match declared(spec).first().or(taken.first()) {
        Some(own) if spec.host_network => {
            HOST_AGENT_PORTS.start + own % (HOST_AGENT_PORTS.end - HOST_AGENT_PORTS.start)
        }
        _ => AGENT_PORT,
    };
    (first..=u16::MAX).find(|port| !taken.contains(port)).ok_or(Refusal::NoFreePort)
}

pub fn traffic_ports(
    policy: &GracefulPolicySpec,
    spec: &Spec,
    unprobed_app: Option<&Container>,
    agent_port: u16,
    proxy: &[ProxiedPort],
) -> Result<Ports, Refusal> {
    let mut required = BTreeSet::new();
    for port in policy.ports.iter().flatten() {
        let found = numbers(port, spec);
        if found.is_empty() {
            return Err(Refusal::NoSuchPort(port.to_string()));
        }
        required.extend(found);
    }
    let listed = !required.is_empty();
    required.extend(proxy.iter().map(|port| port.app_port));
    let mut ignored: BTreeSet<u16> =
        policy.ignore_ports.iter().flatten().flat_map(|port| numbers(port, spec)).collect();
    if let Some(&port) = required.intersection(&ignored).next() {
        return Err(Refusal::PortAlsoIgnored(port));
    }
    ignored.extend(mesh::ports(spec).filter(|port| !required.contains(port)));
    ignored.extend(proxy.iter().map(|port| port.listen_port).chain([agent_port]));

    let declared_by_app = unprobed_app.into_iter().flat_map(Container::tcp_ports).map(|(_, port)| port);
    let expected = declared_by_app.filter(|port| required.is_empty() && !ignored.contains(port)).collect();
    let only = if listed { Some(required.clone()) } else { spec.host_network.then(|| &declared(spec) - &ignored) };
    Ok(Ports { only, ignored, required, expected, expects_any: false })
}

fn declared(spec: &Spec) -> BTreeSet<u16> {
    spec.running().flat_map(|(container, _)| container.tcp_ports()).map(|(_, port)| port).collect()
}

pub fn numbers(port: &Port, spec: &Spec) -> Vec<u16> {
    match port {
        Port::Number(number) => vec![*number],
        Port::Name(name) => spec.running().filter_map(|(container, _)| container.port_named(name)).collect(),
    }
}
