//! Decides what is traffic. Whatever the kernel or the proxy sees gets its class here, and the rest of
//! the agent only acts on that class. The classes that take history to tell, monitors and pinned clients,
//! are told from among this file's clients by `monitors` and `callers`.

use super::kubelet::{Candidate, KubeletProbes};
use crate::{
    Time,
    traffic::input::{arrival::CallerId, shape::Shape, socket::Socket},
};
use lull_plan::{CallerRules, Plan, Ports, ProxiedPort};
use std::{
    collections::BTreeSet,
    net::{IpAddr, Ipv4Addr},
    time::Duration,
};

/// Istio's proxy delivers outside calls from this address.
const ISTIO: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 6));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A socket with no peer, which is how the close of a listener shows.
    NoPeer,
    /// A connection whose local port carries no traffic. The pod's outbound connections are among them.
    NotATrafficPort,
    /// A connection to the proxy, whose requests are classed one by one as the proxy reads them, or to Istio's.
    ToTheProxy,
    /// A connection that the agent made: a probe, a step, or the proxy's connection to the app.
    Own,
    /// One of the kubelet's probes.
    Kubelet,
    /// A new connection that has sent nothing. Its first request will be an arrival of its own.
    NoRequestYet,
    /// A further request on an open connection, which an app that drains itself will deal with.
    LeftToTheApp,
    /// A request for one of the proxy's `ignorePaths`.
    IgnoredPath,
    /// Any other caller, whose requests prolong a wait.
    Client,
    /// A caller that `ignoreCallers` lists.
    Ignored,
    /// A call from inside the pod to a helper's port.
    InPod,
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
            | Self::IgnoredPath
            | Self::Ignored
            | Self::InPod => false,
        }
    }

    /// Whether a socket of this class goes to the lull rule. A request in flight is drained whatever its caller's class.
    pub fn is_followed(self) -> bool {
        matches!(self, Self::Client | Self::Ignored | Self::InPod)
    }
}

/// Classes a request that the proxy has read. It needs no state, so the proxy calls it on its own thread.
pub fn proxied(path: &str, port: &ProxiedPort) -> Class {
    if port.ignores(path) { Class::IgnoredPath } else { Class::Client }
}

/// Classes what the kernel shows, in two steps. `socket` says which connections are worth following, and
/// `new_connection` and `further_request` class the arrivals on those.
#[derive(Debug)]
pub struct Classifier {
    ports: Ports,
    /// A port stays here when its listener closes, because connections outlive their listener.
    traffic_ports: BTreeSet<u16>,
    proxy_ports: BTreeSet<u16>,
    /// The app's ports on which the kubelet's probes pass through the proxy too.
    redirected_ports: BTreeSet<u16>,
    probes: KubeletProbes,
    app_liveness_port: Option<u16>,
    app_drains: bool,
    rules: CallerRules,
    /// The ports that the app's own container listens on. Only its preStop hook can tell.
    app_ports: Option<BTreeSet<u16>>,
}

impl Classifier {
    pub fn new(plan: &Plan) -> Self {
        Self {
            ports: plan.ports.clone(),
            traffic_ports: plan.ports.only.clone().unwrap_or_default(),
            proxy_ports: BTreeSet::new(),
            redirected_ports: plan.redirected().map(|port| port.app_port).collect(),
            probes: KubeletProbes::new(plan),
            app_liveness_port: plan.container(&plan.app).and_then(|app| app.liveness).map(|probe| probe.port),
            // A mesh's proxy puts new callers' requests on its old connections, and opens others when the app closes those.
            app_drains: plan.shutdown.app_drains && !plan.callers.allows_for_mesh(),
            rules: plan.callers.clone(),
            app_ports: None,
        }
    }

    pub fn add_pod_port(&mut self, port: u16) {
        if self.ports.carries_traffic(port) {
            self.traffic_ports.insert(port);
        }
    }

    /// Takes back a port whose listener has turned out not to be the pod's.
    pub fn remove_pod_port(&mut self, port: u16) {
        self.traffic_ports.remove(&port);
    }

    pub fn add_proxied_port(&mut self, port: u16) {
        self.proxy_ports.insert(port);
    }

    /// Says which ports the app's container listens on, so that any other is known to be a helper's.
    pub fn set_app_ports(&mut self, ports: BTreeSet<u16>) {
        self.app_ports = Some(ports);
    }

    /// Forgets what `set_app_ports` said, as the app's next process may listen elsewhere.
    pub(crate) fn forget_app_ports(&mut self) {
        self.app_ports = None;
    }

    /// The local ports of all the sockets that are worth listing.
    pub fn watched_ports(&self) -> impl Iterator<Item = u16> {
        self.traffic_ports.union(&self.proxy_ports).copied()
    }

    pub(crate) fn knows_kubelet_address(&self) -> bool {
        self.probes.kubelet.is_some()
    }

    pub fn set_kubelet_address(&mut self, address: IpAddr) {
        self.probes.kubelet = Some(address);
    }

    /// Says that the kubelet probes from one of these addresses.
    pub fn guess_kubelet_address(&mut self, mut guesses: Vec<IpAddr>) {
        if self.rules.meshed {
            guesses.push(ISTIO);
        }
        self.probes.guesses = guesses;
    }

    /// How many of the connections that the pod has accepted between these times are likely to be readiness probes.
    pub fn readiness_probes_between(&self, from: Time, to: Time) -> u64 {
        self.probes.readiness_probes_between(from, to)
    }

    /// When each probe that goes on during a stop was last seen, and its period.
    pub(crate) fn probes_of_a_stop(&self) -> impl Iterator<Item = (Option<Time>, Duration)> {
        // A command that calls `localhost` tries both of its addresses.
        let commands = self.rules.exec_probes.iter().flat_map(|probe| [(None, probe.period); 2]);
        self.probes.readiness_schedules().chain(commands)
    }

    pub(crate) fn is_behind_a_mesh(&self) -> bool {
        self.rules.allows_for_mesh()
    }

    /// Classes a socket by its two ends. `is_own` may be costly, so it is asked only on a traffic port. It may put a
    /// tunnel's client in the place of the peer.
    pub fn socket(&self, socket: &mut Socket, is_own: impl FnOnce(&mut Socket) -> bool) -> Class {
        let port = socket.local.port();
        if socket.peer.port() == 0 {
            Class::NoPeer
        } else if self.traffic_ports.contains(&port) {
            if is_own(socket) { Class::Own } else { self.caller(CallerId::of(socket), self.is_inside(socket)) }
        } else if self.proxy_ports.contains(&port) {
            Class::ToTheProxy
        } else {
            Class::NotATrafficPort
        }
    }

    /// Classes a caller by its address and port. `is_inside` is what [`Self::is_inside`] says of its sockets.
    pub(crate) fn caller(&self, caller: CallerId, is_inside: bool) -> Class {
        if self.ignores(caller.address) {
            Class::Ignored
        } else if is_inside && !self.rules.in_pod_calls_are_traffic && self.is_helper_port(caller.port) {
            Class::InPod
        } else {
            Class::Client
        }
    }

    pub(crate) fn ignores(&self, address: IpAddr) -> bool {
        self.rules.ignored.iter().any(|network| network.contains(&address))
    }

    /// Whether a process of the pod is the caller, and is not a mesh's proxy that delivers an outside call.
    pub(crate) fn is_inside(&self, socket: &Socket) -> bool {
        let peer = socket.peer.ip();
        if peer.is_loopback() { peer != ISTIO } else { peer == socket.local.ip() && !self.rules.meshed }
    }

    fn is_helper_port(&self, port: u16) -> bool {
        let is_listed_as_traffic = self.ports.only.as_ref().is_some_and(|only| only.contains(&port));
        let is_helper_port = match &self.app_ports {
            Some(app_ports) => !app_ports.contains(&port),
            None => self.rules.helper_ports.contains(&port),
        };
        is_helper_port && !is_listed_as_traffic
    }

    /// Classes a connection that is seen for the first time. Call it once for each, since it counts the probes.
    /// `learning_since` is when the pod began to serve, and `None` in a stop.
    pub fn new_connection(
        &mut self,
        socket: &Socket,
        opened: Time,
        closed: bool,
        learning_since: Option<Time>,
    ) -> Class {
        // In a stop a new connection counts at once, because the wait could end before its request came.
        if !closed && socket.segments_in == 0 && learning_since.is_some() && self.further_request().is_traffic() {
            return Class::NoRequestYet;
        }
        if self.probes.claim(Candidate::of(socket, opened, closed), learning_since) {
            Class::Kubelet
        } else {
            Class::Client
        }
    }

    /// Whether the first request on a connection that was seen before is a probe.
    pub(crate) fn claim_first_request(&mut self, socket: &Socket, at: Time, learning_since: Option<Time>) -> bool {
        self.probes.claim(Candidate::of(socket, at, false), learning_since)
    }

    /// Whether a later request is a probe, as it can be only where a mesh's proxy passes probes on.
    pub(crate) fn claim_passed_on_probe(
        &mut self,
        caller: CallerId,
        shape: Shape,
        at: Time,
        learning_since: Option<Time>,
    ) -> bool {
        self.rules.meshed && self.probes.claim(Candidate::of_request(caller, shape, at), learning_since)
    }

    /// Whether a call that the proxy has seen is a probe.
    pub(crate) fn claim_proxied_probe(
        &mut self,
        caller: CallerId,
        shape: Shape,
        at: Time,
        learning_since: Option<Time>,
    ) -> bool {
        let call = Candidate { is_proxied: true, ..Candidate::of_request(caller, shape, at) };
        self.redirected_ports.contains(&caller.port) && self.probes.claim(call, learning_since)
    }

    pub(crate) fn looks_like_a_probe(&self, caller: CallerId, shape: Shape) -> bool {
        self.probes.are_probe_calls(caller, shape)
    }

    pub(crate) fn sends_readiness_probes(&self, caller: CallerId) -> bool {
        self.probes.sends_readiness_probes(caller)
    }

    pub(crate) fn is_abandoned_probe(&self, socket: &Socket) -> bool {
        self.probes.is_abandoned(socket)
    }

    pub(crate) fn has_probe_sizes(&self, caller: CallerId, shape: Shape) -> bool {
        self.probes.has_probe_sizes(caller, shape)
    }

    /// Whether the app has a liveness probe on a port, and the kubelet's address is known.
    pub fn can_see_liveness_probes(&self) -> bool {
        self.app_liveness_port.is_some() && self.knows_kubelet_address()
    }

    /// Whether a connection that its peer has closed is a liveness probe to which the app has said nothing.
    pub fn is_unanswered_probe(&self, abandoned: &Socket) -> bool {
        let is_probe =
            self.probes.kubelet == Some(abandoned.peer.ip()) && self.app_liveness_port == Some(abandoned.local.port());
        is_probe && abandoned.segments_in > 0 && abandoned.segments_out == 0
    }

    /// Classes a request on a connection that was seen before.
    pub fn further_request(&self) -> Class {
        if self.app_drains { Class::LeftToTheApp } else { Class::Client }
    }
}
