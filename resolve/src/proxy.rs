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
        && let Some(no_redirect) = &pod.no_redirect
    {
        return Err(Refusal::ProxyNeedsNewerCluster(minor, no_redirect.clone()));
    }
    // The ports that the policy sets are reserved first, so that none of them is chosen for another entry.
    for port in wanted.iter().filter_map(|proxy| proxy.listen_port).map(u16::from) {
        if !taken.insert(port) {
            return Err(Refusal::ListenPortTaken(port));
        }
    }

    let mut planned: Vec<ProxiedPort> = Vec::new();
    for proxy in wanted {
        let declared = find_declared(&proxy.port, pod)?;
        let name = declared.name.unwrap_or_default();
        // One number may be declared under two names, and each can be taken by name.
        let is_the_same =
            |other: &ProxiedPort| if other.redirected { other.app_port == declared.number } else { other.name == name };
        if planned.iter().any(is_the_same) {
            return Err(Refusal::ProxiedTwice(proxy.port.to_string()));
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
            redirected: pod.no_redirect.is_none(),
            protocol: protocol(proxy),
            client_address: proxy.client_address.map(client_address),
            ignore_paths: proxy.ignore_paths.clone().unwrap_or_default(),
        });
    }
    Ok(planned)
}

/// A port that is not redirected must have a name of its own, for the proxy to take over.
fn find_declared<'a>(port: &Port, pod: &PodModel<'a>) -> Result<DeclaredPort<'a>, Refusal> {
    let with_name = |name: &'a str| pod.declared_ports().filter(move |declared| declared.name == Some(name));
    let declared = *match port {
        Port::Name(name) => {
            pod.declared_ports().find(|it| it.name == Some(name)).ok_or(Refusal::NoSuchPort(name.clone()))?
        }
        Port::Number(number) => {
            let with_number = pod.declared_ports().filter(|it| it.number == *number);
            with_number.min_by_key(|it| it.name.is_none()).ok_or(Refusal::UndeclaredPort(*number))?
        }
    };
    match (&pod.no_redirect, declared.name) {
        (Some(no_redirect), None) => Err(Refusal::UnnamedPort(declared.number, no_redirect.clone())),
        // A Service would find another container's port of that name before the agent's.
        (Some(_), Some(name)) if with_name(name).count() > 1 => Err(Refusal::AmbiguousPort(name.into())),
        (Some(_) | None, _) => Ok(declared),
    }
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
