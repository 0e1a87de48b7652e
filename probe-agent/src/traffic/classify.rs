//! Decides what is traffic. Whatever the kernel or the proxy sees gets its class here, and the rest of
//! the agent only acts on that class.

use super::{liveness::LivenessProbes, socket::Socket, watch::Watch};
use crate::Time;
use lull_plan::{Plan, Ports, ProxiedPort};
use std::{collections::BTreeSet, net::IpAddr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A socket with no peer, which is how the close of a listener shows.
    NoPeer,
    /// A connection whose local port carries no traffic. The pod's outbound connections are among them.
    NotATrafficPort,
    /// A connection to the proxy, whose requests are classed one by one as the proxy reads them.
    ToTheProxy,
    /// A connection that the agent made: a probe, a step, or the proxy's connection to the app.
    Own,
    /// A liveness probe.
    Kubelet,
    /// A new connection that has sent nothing. Its first request will be an arrival of its own.
    NoRequestYet,
    /// A further request on an open connection, which an app that drains itself will deal with.
    LeftToTheApp,
    /// A request for one of the proxy's `ignorePaths`.
    IgnoredPath,
    /// All the rest.
    Client,
}

impl Class {
    /// Whether an arrival of this class prolongs the wait for a lull.
    pub fn is_traffic(self) -> bool {
        match self {
            Self::Client => true,
            Self::NoPeer
            | Self::NotATrafficPort
            | Self::ToTheProxy
            | Self::Own
            | Self::Kubelet
            | Self::NoRequestYet
            | Self::LeftToTheApp
            | Self::IgnoredPath => false,
        }
    }
}

/// What can arrive through the proxy. A connection that sends nothing is neither.
#[derive(Clone, Copy, Debug)]
pub enum Proxied<'a> {
    Request {
        path: &'a str,
    },
    /// The first bytes of a protocol that the proxy doesn't read.
    Tunnel,
}

/// Classes an arrival at the proxy. It needs no state, so the proxy calls it on its own thread.
pub fn proxied(arrival: Proxied, port: &ProxiedPort) -> Class {
    match arrival {
        Proxied::Request { path } if port.ignores(path) => Class::IgnoredPath,
        Proxied::Request { .. } | Proxied::Tunnel => Class::Client,
    }
}

/// Classes what the kernel shows, in two steps. `socket` says which connections are worth following, and
/// `new_connection` and `further_request` class the arrivals on those.
#[derive(Debug)]
pub struct Classifier {
    ports: Ports,
    /// A port stays here when its listener closes, because connections outlive their listener.
    traffic_ports: BTreeSet<u16>,
    proxy_ports: BTreeSet<u16>,
    liveness: LivenessProbes,
    app_liveness_port: Option<u16>,
    app_drains: bool,
}

impl Classifier {
    pub fn new(plan: &Plan) -> Self {
        Self {
            ports: plan.ports.clone(),
            traffic_ports: plan.ports.only.clone().unwrap_or_default(),
            proxy_ports: BTreeSet::new(),
            liveness: LivenessProbes::new(plan.containers.iter().filter_map(|container| container.liveness)),
            app_liveness_port: plan.container(&plan.app).and_then(|app| app.liveness).map(|probe| probe.port),
            app_drains: plan.shutdown.app_drains,
        }
    }

    pub fn pod_listens_on(&mut self, port: u16) {
        if self.ports.carries_traffic(port) {
            self.traffic_ports.insert(port);
        }
    }

    pub fn proxy_listens_on(&mut self, port: u16) {
        self.proxy_ports.insert(port);
    }

    pub fn kubelet_is_at(&mut self, address: IpAddr) {
        self.liveness.kubelet = Some(address);
    }

    /// Classes a socket by its two ends. `is_own` may be costly, so it is asked only on a traffic port.
    pub fn socket(&self, socket: &Socket, is_own: impl FnOnce(&Socket) -> bool) -> Class {
        let port = socket.local.port();
        if socket.peer.port() == 0 {
            Class::NoPeer
        } else if self.traffic_ports.contains(&port) {
            if is_own(socket) { Class::Own } else { Class::Client }
        } else if self.proxy_ports.contains(&port) {
            Class::ToTheProxy
        } else {
            Class::NotATrafficPort
        }
    }

    /// Classes a connection that is seen for the first time. Call it once for each, since it counts the probes.
    pub fn new_connection(&mut self, socket: &Socket, opened: Time, closed: bool, watch: Watch) -> Class {
        // A stop gives nothing the benefit of the doubt, because a wrong guess would lose a request.
        if watch != Watch::Learn {
            return Class::Client;
        }
        if self.liveness.explains(socket, opened) {
            return Class::Kubelet;
        }
        let may_yet_send = !closed && socket.segments_in == 0;
        if may_yet_send && self.further_request().is_traffic() { Class::NoRequestYet } else { Class::Client }
    }

    /// Whether the app has a liveness probe on a port, and the kubelet's address is known.
    pub fn can_see_liveness_probes(&self) -> bool {
        self.app_liveness_port.is_some() && self.liveness.kubelet.is_some()
    }

    /// Whether a connection that its peer has closed is a liveness probe to which the app has said nothing.
    pub fn is_unanswered_probe(&self, abandoned: &Socket) -> bool {
        let is_probe = self.liveness.kubelet == Some(abandoned.peer.ip())
            && self.app_liveness_port == Some(abandoned.local.port());
        is_probe && abandoned.segments_in > 0 && abandoned.segments_out == 0
    }

    /// Classes a request on a connection that was seen before.
    pub fn further_request(&self) -> Class {
        if self.app_drains { Class::LeftToTheApp } else { Class::Client }
    }
}
