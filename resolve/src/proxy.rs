//! Which ports the proxy takes over, and where it listens.

use crate::{
    facts::{FIRST_MINOR_VERSION, Facts},
    model::{DeclaredPort, PodModel},
    ports,
    refusal::Refusal,
};
use lull_crds::{GracefulPolicySpec, Port};
use lull_plan::{ClientAddress, Protocol, ProxiedPort};
use std::collections::BTreeSet;

/// `taken` is every port that the pod uses, and the agent's.
pub fn plan(
    policy: &GracefulPolicySpec,
    pod: &PodModel,
    facts: &Facts,
    agent_port: u16,
    mut taken: BTreeSet<u16>,
) -> Result<Vec<ProxiedPort>, Refusal> {
    let wanted = policy.proxy.as_deref().unwrap_or_default();
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(minor) = facts.minor_version
        && minor < FIRST_MINOR_VERSION
    {
        return Err(Refusal::ProxyNeedsNewerCluster(minor));
    }
    // The ports that the policy sets are reserved first, so that none of them is chosen for another entry.
    for port in wanted.iter().filter_map(|proxy| proxy.listen_port).map(u16::from) {
        if !taken.insert(port) {
            return Err(Refusal::ListenPortTaken(port));
        }
    }

    let mut planned: Vec<ProxiedPort> = Vec::new();
    for proxy in wanted {
        let (name, declared) = find_named(&proxy.port, pod)?;
        if planned.iter().any(|other| other.name == name) {
            return Err(Refusal::ProxiedTwice(name.into()));
        }
        let listen_port = match proxy.listen_port {
            Some(port) => port.get(),
            None if pod.host_network => return Err(Refusal::NoListenPort),
            None => ports::first_free(agent_port, &taken)?,
        };
        taken.insert(listen_port);
        planned.push(ProxiedPort {
            name: name.into(),
            container: declared.owner.into(),
            app_port: declared.number,
            listen_port,
            protocol: protocol(proxy),
            client_address: proxy.client_address.map(client_address),
            ignore_paths: proxy.ignore_paths.clone().unwrap_or_default(),
        });
    }
    Ok(planned)
}

/// Finds a declared port and its name, which it must have for the proxy to take it over.
fn find_named<'a>(port: &Port, pod: &PodModel<'a>) -> Result<(&'a str, DeclaredPort<'a>), Refusal> {
    let named = || pod.declared_ports().filter_map(|declared| Some((declared.name?, *declared)));
    let (name, declared) = match port {
        Port::Name(wanted) => named().find(|(name, _)| name == wanted).ok_or(Refusal::NoSuchPort(wanted.clone()))?,
        Port::Number(wanted) => {
            named().find(|(_, declared)| declared.number == *wanted).ok_or(Refusal::UnnamedPort(*wanted))?
        }
    };
    // A Service would find another container's port of that name before the agent's.
    if named().filter(|(other, _)| *other == name).count() > 1 {
        return Err(Refusal::AmbiguousPort(name.into()));
    }
    Ok((name, declared))
}

fn protocol(proxy: &lull_crds::Proxy) -> Protocol {
    // A connection that passed through unread could carry a header of the caller's own making.
    if proxy.client_address == Some(lull_crds::ClientAddress::XForwardedFor) {
        return Protocol::Http;
    }
    match proxy.protocol {
        Some(lull_crds::Protocol::Http) => Protocol::Http,
        Some(lull_crds::Protocol::Tcp) => Protocol::Tcp,
        Some(lull_crds::Protocol::Auto) | None => Protocol::Auto,
    }
}

fn client_address(way: lull_crds::ClientAddress) -> ClientAddress {
    match way {
        lull_crds::ClientAddress::XForwardedFor => ClientAddress::XForwardedFor,
        lull_crds::ClientAddress::ProxyProtocol => ClientAddress::ProxyProtocol,
    }
}
