//! Which ports carry traffic, and which port is the agent's.

use crate::{
    model::{PodModel, RunningContainer},
    refusal::Refusal,
};
use lull_crds::{GracefulPolicySpec, Port};
use lull_plan::{Ports, ProxiedPort, names::AGENT_PORT};
use std::collections::BTreeSet;

/// Under `hostNetwork` the agent takes one of these. They lie above Linux's ephemeral ports and
/// Kubernetes' node ports.
const HOST_AGENT_PORTS: std::ops::Range<u16> = 61000..65500;

/// Every port that the pod is known to use.
pub fn taken(policy: &GracefulPolicySpec, pod: &PodModel) -> BTreeSet<u16> {
    let mut taken = declared(pod);
    taken.extend(&pod.mesh_ports);
    taken.extend(numbers(&policy.ports, pod));
    taken.extend(numbers(&policy.ignore_ports, pod));
    for container in &pod.containers {
        for probe in [&container.handlers.readiness, &container.handlers.startup] {
            taken.extend(probe.copy().and_then(|probe| probe.port()));
        }
        if let Some(liveness) = container.handlers.liveness {
            taken.insert(liveness.port);
        }
    }
    taken
}

pub fn agent_port(policy: &GracefulPolicySpec, pod: &PodModel, taken: &BTreeSet<u16>) -> Result<u16, Refusal> {
    let wanted = policy.agent().port.map(u16::from);
    if let Some(port) = wanted.filter(|port| taken.contains(port) && wanted != pod.fixed_agent_port) {
        return Err(Refusal::AgentPortTaken(port));
    }
    if let Some(port) = pod.fixed_agent_port.or(wanted) {
        return Ok(port);
    }
    // Pods on a node's network share its ports. Their own ports differ, so the agent's is derived from one of those.
    let first_choice = match declared(pod).first().or(taken.first()) {
        Some(own) if pod.host_network => HOST_AGENT_PORTS.start + own % (HOST_AGENT_PORTS.end - HOST_AGENT_PORTS.start),
        _ => AGENT_PORT,
    };
    first_free(first_choice, taken)
}

pub fn first_free(from: u16, taken: &BTreeSet<u16>) -> Result<u16, Refusal> {
    (from..=u16::MAX).find(|port| !taken.contains(port)).ok_or(Refusal::NoFreePort)
}

pub fn traffic_ports(
    policy: &GracefulPolicySpec,
    pod: &PodModel,
    agent_port: u16,
    proxy: &[ProxiedPort],
) -> Result<Ports, Refusal> {
    policy.ports.iter().flatten().try_for_each(|port| check_exists(port, pod))?;
    let listed_udp = udp_numbers(&policy.ports, pod);
    // Only a TCP port is seen to listen.
    let for_tcp = policy.ports.iter().flatten().filter(|port| pod.udp_only_port(port).is_none());
    let mut required: BTreeSet<u16> = for_tcp.flat_map(|port| pod.port_numbers(port)).collect();
    let policy_lists_ports = !required.is_empty() || !listed_udp.is_empty();
    required.extend(proxy.iter().map(|port| port.app_port));

    let mut ignored = numbers(&policy.ignore_ports, pod);
    if let Some(&port) = required.intersection(&ignored).next() {
        return Err(Refusal::PortAlsoIgnored(port));
    }
    ignored.extend(pod.mesh_ports.difference(&required));
    ignored.extend(proxy.iter().map(|port| port.listen_port));
    ignored.insert(agent_port);

    let only = if policy_lists_ports {
        Some(&required | &listed_udp)
    } else if pod.host_network {
        // The node's other listeners show in the pod too.
        Some(&declared(pod) - &ignored)
    } else {
        None
    };
    // A redirected port refuses its callers until the app listens, as any other does, so it need not be waited for.
    let listed = numbers(&policy.ports, pod);
    required.retain(|port| listed.contains(port) || proxy.iter().all(|it| !it.redirected || it.app_port != *port));
    Ok(Ports {
        only,
        ignored,
        required,
        expected: BTreeSet::new(),
        expects_any: false,
        shares_network: pod.host_network,
        // The kernel counts the datagrams of all ports together.
        counts_datagrams: !pod.host_network && udp_numbers(&policy.ignore_ports, pod).is_empty(),
    })
}

pub fn check_exists(port: &Port, pod: &PodModel) -> Result<(), Refusal> {
    if exists(port, pod) { Ok(()) } else { Err(Refusal::NoSuchPort(port.to_string())) }
}

pub fn exists(port: &Port, pod: &PodModel) -> bool {
    !pod.port_numbers(port).is_empty() || pod.udp_only_port(port).is_some()
}

/// The ports that would show the app to be listening. There are none if the pod waits for required ports anyway.
pub fn expected(app: &RunningContainer, ports: &Ports) -> BTreeSet<u16> {
    if !ports.required.is_empty() {
        return BTreeSet::new();
    }
    app.ports.iter().map(|port| port.number).filter(|number| !ports.ignored.contains(number)).collect()
}

/// The numbers of the ports in one of a policy's lists. A name that the pod lacks is passed over.
pub fn numbers(listed: &Option<Vec<Port>>, pod: &PodModel) -> BTreeSet<u16> {
    listed.iter().flatten().flat_map(|port| pod.port_numbers(port)).collect()
}

fn udp_numbers(listed: &Option<Vec<Port>>, pod: &PodModel) -> BTreeSet<u16> {
    listed.iter().flatten().filter_map(|port| pod.udp_only_port(port)).collect()
}

fn declared(pod: &PodModel) -> BTreeSet<u16> {
    pod.declared_ports().map(|port| port.number).collect()
}
