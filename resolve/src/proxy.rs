//! Which ports the proxy takes over, and where it listens.

use super::{Facts, Refusal};
use crate::pod::{Container, Pod, Spec};
use lull_crds::{GracefulPolicySpec, Port};
use lull_plan::{ClientAddress, Plan, Protocol, ProxiedPort};
use std::collections::BTreeSet;

/// Before it, an EndpointSlice doesn't find a port's name on a sidecar.
pub const FIRST_MINOR_VERSION: u32 = 33;

/// From the API server's `/version`, where some providers write "33+".
pub fn minor_version(minor: &str) -> Option<u32> {
    minor.trim_end_matches('+').parse().ok()
}

/// The pod as it was before an earlier pass took names from its ports.
pub fn with_names_back(pod: &Pod, earlier: Option<&Plan>) -> Pod {
    let mut pod = pod.clone();
    for taken in earlier.iter().flat_map(|plan| &plan.proxy) {
        let containers = pod.spec.containers.iter_mut().chain(&mut pod.spec.init_containers);
        let ports = containers.filter(|container| container.name == taken.container).flat_map(|own| &mut own.ports);
        let mut unnamed =
            ports.filter(|port| port.name.is_none() && port.protocol.as_deref().is_none_or(|it| it == "TCP"));
        if let Some(port) = unnamed.find(|port| port.container_port == i32::from(taken.app_port)) {
            port.name = Some(taken.name.clone());
        }
    }
    pod
}

/// `taken` is every port that the pod uses, and the agent's.
pub fn plan(
    policy: &GracefulPolicySpec,
    spec: &Spec,
    facts: &Facts,
    agent_port: u16,
    mut taken: BTreeSet<u16>,
) -> Result<Vec<ProxiedPort>, Refusal> {
    let wanted = policy.proxy.as_deref().unwrap_or_default();
    if let Some(minor) = facts.minor_version.filter(|&minor| minor < FIRST_MINOR_VERSION && !wanted.is_empty()) {
        return Err(Refusal::ProxyNeedsNewerCluster(minor));
    }
    for port in wanted.iter().filter_map(|proxy| proxy.listen_port).map(u16::from) {
        if !taken.insert(port) {
            return Err(Refusal::ListenPortTaken(port));
        }
    }

    let mut planned: Vec<ProxiedPort> = Vec::new();
    for proxy in wanted {
        let (container, name, app_port) = find(&proxy.port, spec)?;
        if planned.iter().any(|other| other.name == name) {
            return Err(Refusal::ProxiedTwice(name.into()));
        }
        let listen_port = match proxy.listen_port {
            Some(port) => port.get(),
            None if spec.host_network => return Err(Refusal::NoListenPort),
            None => (agent_port..=u16::MAX).find(|&port| taken.insert(port)).ok_or(Refusal::NoFreePort)?,
        };
        let client_address = proxy.client_address.map(|way| match way {
            lull_crds::ClientAddress::XForwardedFor => ClientAddress::XForwardedFor,
            lull_crds::ClientAddress::ProxyProtocol => ClientAddress::ProxyProtocol,
        });
        let protocol = match proxy.protocol {
            _ if client_address == Some(ClientAddress::XForwardedFor) => Protocol::Http,
            Some(lull_crds::Protocol::Http) => Protocol::Http,
            Some(lull_crds::Protocol::Tcp) => Protocol::Tcp,
            Some(lull_crds::Protocol::Auto) | None => Protocol::Auto,
        };
        let (name, container) = (name.into(), container.name.clone());
        let ignore_paths = proxy.ignore_paths.clone().unwrap_or_default();
        planned.push(ProxiedPort { name, container, app_port, listen_port, protocol, client_address, ignore_paths });
    }
    Ok(planned)
}

fn find<'a>(port: &Port, spec: &'a Spec) -> Result<(&'a Container, &'a str, u16), Refusal> {
    let named = || {
        spec.running().flat_map(|(container, _)| {
            container.tcp_ports().filter_map(move |(name, number)| Some((container, name?, number)))
        })
    };
    let found = match port {
        Port::Name(wanted) => named().find(|(_, name, _)| name == wanted).ok_or(Refusal::NoSuchPort(wanted.clone())),
        Port::Number(wanted) => named().find(|(.., number)| number == wanted).ok_or(Refusal::UnnamedPort(*wanted)),
    }?;
    // A Service would find the other one first.
    if named().filter(|(_, name, _)| *name == found.1).count() > 1 {
        return Err(Refusal::AmbiguousPort(found.1.into()));
    }
    Ok(found)
}
