//! Feeds the lull rule from the kernel and from the proxy.

mod close_feed;
mod coarse;
mod datagrams;
mod exit;
mod last_open;
mod listing;
mod opens;
mod overflows;
mod pace;
mod streams;
mod ties;
mod udp_roles;
mod unix;

use crate::{
    Time,
    kernel::{Connection, ListeningSocket, diag::Close, ownership::Ownership, port_filter::PortFilter, proc},
    net::{Dialer, OwnSockets},
    proxy::Proxy,
    traffic::{
        Accepts, Ambient, ClosableStreams, Input, Listener, Listing, Look, Output, ProxiedArrivals, ProxiedStream,
        Reading, Socket, Traffic, Watch, classify::Class,
    },
};
use close_feed::CloseFeed;
use coarse::CoarseWatch;
use datagrams::DatagramCounter;
use exit::ExitWatch;
use last_open::LastOpen;
use listing::{ListingError, PodSockets};
use lull_plan::{Observation, Plan, Sample, WaitEnd};
use opens::Opens;
use overflows::Overflows;
use pace::Pace;
use rustix::time::{ClockId, clock_gettime};
use std::{
    collections::BTreeSet,
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
    time::{Duration, SystemTime},
};
use streams::Streams;
use tokio::time::Instant;
use unix::UnixApp;

/// At most this many closes are read before a look, so that a flood of them can't starve the probes.
const CLOSES_AT_ONCE: usize = 4096;
/// Istio's sidecar takes its callers' connections here. It ends with the app, and so would the answers that it still holds.
const ISTIO_INBOUND: u16 = 15006;
/// Under Istio's ambient mode, the kubelet's probes come from this address.
const AMBIENT_KUBELET: IpAddr = IpAddr::V4(Ipv4Addr::new(169, 254, 7, 127));

pub struct Observer {
    plan: Arc<Plan>,
    traffic: Traffic,
    origin: Instant,
    own: OwnSockets,
    /// Where callers reach the pod.
    address: IpAddr,
    proxy: Option<Proxy>,
    /// The ports on which the kernel is asked for connections and closes.
    filter: PortFilter,
    sockets: PodSockets,
    ambient: Ambient,
    close_feed: CloseFeed,
    datagrams: DatagramCounter,
    opens: Opens,
    /// When the accepted connections were last counted.
    counted_at: Time,
    overflows: Overflows,
    streams: Streams,
    pace: Pace,
    /// The ports that carry traffic and listened at the last listing.
    listening: BTreeSet<u16>,
    /// The ports that listen and carry no traffic.
    other_ports: BTreeSet<u16>,
    has_closed_another_port: bool,
    /// Only for a wrapped app, until that listens on TCP.
    unix_app: Option<UnixApp>,
    /// Only for a pod with no proxy, until `sock_diag` has answered.
    coarse: Option<CoarseWatch>,
    /// Kept only for an observed pod.
    last_open: LastOpen,
    /// `None` until just before SIGTERM.
    exit: Option<ExitWatch>,
    /// The connections to clients, the proxy's or Istio's, on which the kernel still has bytes queued.
    undelivered: Vec<Socket>,
    /// The connections that the app had yet to accept at the last listing of a stop.
    unaccepted: Vec<(Socket, Class)>,
    /// Why the last listing failed, which keeps a lasting failure from flooding the log.
    logged_failure: Option<WaitEnd>,
}

impl Observer {
    /// `ownership` is `None` if every listener in the network namespace is the pod's.
    pub fn new(
        plan: Arc<Plan>,
        restarted: bool,
        Dialer { pod_ip, own }: Dialer,
        proxy: Option<Proxy>,
        ownership: Option<Ownership>,
        origin: Instant,
    ) -> Self {
        let mut traffic = Traffic::new(&plan, restarted);
        if let Some(proxy) = &proxy {
            for &port in &proxy.listen_ports {
                traffic.step(Input::ProxyListensOn(port), Time::ZERO);
            }
        }
        if plan.callers.allows_for_mesh() && plan.ports.ignored.contains(&ISTIO_INBOUND) {
            traffic.step(Input::ProxyListensOn(ISTIO_INBOUND), Time::ZERO);
        }
        Self {
            ambient: Ambient::new(&plan),
            coarse: (proxy.is_none() && ownership.is_none()).then(|| CoarseWatch::new(plan.clone())),
            last_open: LastOpen::default(),
            filter: PortFilter::new(traffic.classifier().watched_ports()),
            traffic,
            origin,
            own,
            address: pod_ip,
            proxy,
            unix_app: ownership.is_some().then(UnixApp::default),
            sockets: PodSockets::new(ownership),
            close_feed: CloseFeed::default(),
            datagrams: DatagramCounter::default(),
            opens: Opens::default(),
            counted_at: Time::ZERO,
            overflows: Overflows::default(),
            streams: Streams::new(&plan),
            pace: Pace::default(),
            listening: BTreeSet::new(),
            other_ports: BTreeSet::new(),
            has_closed_another_port: false,
            exit: None,
            undelivered: Vec::new(),
            unaccepted: Vec::new(),
            logged_failure: None,
            plan,
        }
    }

    pub fn set_watch(&mut self, watch: Watch) {
        if !watch.is_stopping() {
            self.streams.handed_over = Sample::default();
        }
        if self.traffic.watch() == Watch::Off {
            // What was accepted while nothing was watched is no traffic of the time to come.
            self.count_accepts();
        }
        self.pace.look_at_once();
        self.tell(Input::Watch(watch));
    }

    /// Passes an input to the lull rule, and opens or closes the close feed if the rule asks for that.
    pub fn tell(&mut self, input: Input) {
        if let Some(is_wanted) = self.traffic.step(input, self.now()).wants_close_feed {
            self.close_feed.set_wanted(is_wanted, &self.filter);
            self.tell(Input::CloseFeed { is_open: self.close_feed.is_open() });
        }
    }

    /// For an agent that the kubelet never probes.
    pub fn guess_kubelet_address(&mut self, host_ip: Option<IpAddr>) {
        let guesses = [host_ip, proc::default_gateway(), Some(AMBIENT_KUBELET)];
        self.tell(Input::KubeletAtOneOf(guesses.into_iter().flatten().collect()));
    }

    pub fn traffic(&self) -> &Traffic {
        &self.traffic
    }

    /// Makes the next look due no later than `time`, whatever looks cost.
    pub fn look_by(&mut self, time: Time) {
        self.pace.look_by(time);
    }

    /// The pod's listening sockets, or `None` if they can't be listed.
    pub fn listeners(&mut self) -> Option<Vec<Listener>> {
        let mut listeners = self.sockets.listeners()?;
        self.coarse = None;
        let now = self.now();
        for port in self.ambient.foreign_ports(|port| listeners.iter().any(|socket| socket.listener.port == port)) {
            listeners.retain(|socket| socket.listener.port != port);
            self.traffic.step(Input::ForeignListener(port), now);
        }
        for socket in &listeners {
            self.traffic.step(Input::PodListensOn(socket.listener.port), now);
        }
        let ports = listeners.iter().map(|socket| socket.listener.port);
        let (listening, others): (BTreeSet<u16>, _) = ports.partition(|&port| self.plan.ports.carries_traffic(port));
        self.listening = listening;
        self.has_closed_another_port |= !self.other_ports.is_subset(&others);
        self.other_ports = others;
        self.filter_watched_ports();
        for port in self.overflows.since_last_call(&listeners, proc::listen_drops) {
            if self.filter.ports().contains(&port) {
                self.tell(Input::ListenerOverflowed(port));
            }
        }
        if !listeners.is_empty() {
            self.unix_app = None;
        }
        let on_tcp = listeners.into_iter().filter(|socket| self.can_be_reached(socket)).map(|socket| socket.listener);
        let on_tcp: Vec<Listener> = on_tcp.collect();
        Some(self.unix_app.as_mut().map_or(on_tcp, UnixApp::look))
    }

    /// Makes one tick's look, which gives a reading only in a stop and only if a listing is due. `tick_was_due` tells
    /// how late the loop is running.
    pub fn look(&mut self, tick_was_due: Instant) -> Option<Reading> {
        let due = tick_was_due.saturating_duration_since(self.origin);
        let began = self.now();
        let cpu_time_before = cpu_time();
        let watch = self.traffic.watch();
        let accepts = (watch == Watch::Learn).then(|| self.count_accepts());
        self.tell(Input::Tick(accepts));
        self.count_datagrams(began);

        let is_due = watch != Watch::Off && self.pace.is_due(began);
        if is_due {
            self.read_closes();
        }
        let must_list = is_due && !(watch == Watch::Learn && self.pace.is_known_empty(began));
        let listing = match (must_list, is_due) {
            (true, _) => self.list_connections(began),
            (false, true) => Listing::Open(Vec::new()),
            (false, false) => Listing::Skipped,
        };

        let now = self.now();
        let look = Look {
            due: Some(due),
            listing,
            proxied: self.collect_from_proxy(),
            streams: if is_due || watch == Watch::Off { self.collect_streams() } else { None },
        };
        let Output { hand_over, reading, .. } = self.traffic.step(Input::Look(look), now);
        if let Some(subscriptions) = hand_over {
            self.streams.hand_over(&subscriptions.into_iter().collect());
        }
        if is_due {
            if let Some(coarse) = &mut self.coarse {
                coarse.look(&self.own, watch, now);
            }
            self.pace.record_look(watch, began, self.now(), cpu_time().saturating_sub(cpu_time_before));
        }
        if must_list {
            // The rule's work on a long listing may have been descheduled too.
            self.tell(Input::Late(due));
        }
        if self.plan.observes && watch == Watch::Learn {
            self.last_open.note_look(&self.listening, &self.traffic, now);
        }
        self.look_at_exit(reading.as_ref());
        let mut reading = self.add_proxied_work(reading?);
        if let Some(unix_app) = &mut self.unix_app {
            unix_app.add_to(&mut reading.snapshot);
        }
        if let Some(coarse) = &self.coarse {
            coarse.describe(&mut reading, watch, now);
        }
        Some(reading)
    }

    /// When the app was sent the latest liveness probe that the kubelet gave up on and that it has yet to answer.
    pub fn unanswered_probe(&mut self) -> Option<Time> {
        let classifier = self.traffic.classifier();
        if !classifier.can_see_liveness_probes() {
            return None;
        }
        let mut latest = None;
        let listed = self.sockets.abandoned(|socket| {
            if classifier.is_unanswered_probe(&socket) {
                latest = latest.max(self.origin.elapsed().checked_sub(socket.since_in));
            }
        });
        if let Err(error) = listed {
            tracing::debug!("can't look for unanswered liveness probes: {error}");
        }
        latest
    }

    /// The lull rule's observation, with the proxy's work.
    pub fn observation(&self) -> Observation {
        let mut observation = self.traffic.observation();
        if let Some(proxy) = &self.proxy {
            let counts = proxy.ledger.counts();
            observation.requests += counts.arrivals;
            observation.mean_in_flight += counts.in_flight.saturating_sub(observation.subscriptions) as f64;
        }
        observation
    }

    /// Waits for a connection to close or for the proxy to have a batch of arrivals, and takes note of it.
    /// It is safe to cancel.
    pub async fn record_next_close_or_batch(&mut self) {
        let batch_is_ready = async {
            match &self.proxy {
                Some(proxy) => proxy.ledger.batch_is_ready().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = batch_is_ready => self.record_batch(),
            close = self.close_feed.next() => self.note_close(close),
        }
    }

    fn now(&self) -> Time {
        self.origin.elapsed()
    }

    /// A proxy that has taken a port's name accepts its callers, but can't pass them on to a listener on loopback.
    fn can_be_reached(&self, socket: &ListeningSocket) -> bool {
        let is_proxied = self.plan.proxied_by_name().any(|proxied| proxied.app_port == socket.listener.port);
        !is_proxied || socket.address.is_unspecified() || socket.address == self.address
    }

    fn is_stopping(&self) -> bool {
        self.traffic.watch().is_stopping()
    }

    /// Adds the requests that the proxy holds, and the subscriptions that it has handed over.
    fn add_proxied_work(&self, mut reading: Reading) -> Reading {
        if let Some(work) = &mut reading.snapshot.work {
            if let Some(proxy) = &self.proxy {
                proxy.ledger.add_work_to(work, |asked_at| self.traffic.kind_of_request(asked_at));
                work.streams =
                    ClosableStreams { open: proxy.closables.open(), app_ends_some: self.streams.app_ends_some };
            }
            if work.in_flight.is_empty() {
                // A subscription always has more on its way.
                let subscribers = self.streams.handed_over_peers();
                let undelivered = self.undelivered.iter().filter(|socket| !subscribers.contains(&socket.peer));
                work.in_flight = undelivered.copied().collect();
            }
        }
        reading.details.handed_over.append(&self.streams.handed_over);
        reading
    }

    /// The caller must read the clock first, so that no arrival before that time is left behind.
    fn collect_from_proxy(&self) -> Option<ProxiedArrivals> {
        Some(self.proxy.as_ref()?.ledger.take_arrivals())
    }

    fn collect_streams(&mut self) -> Option<Vec<ProxiedStream>> {
        Some(self.streams.collect(self.proxy.as_ref()?.new_streams.take(), self.now()))
    }

    fn record_batch(&mut self) {
        let now = self.now();
        if let Some(arrivals) = self.collect_from_proxy() {
            self.traffic.step(Input::ProxiedBatch(arrivals), now);
        }
    }

    fn filter_watched_ports(&mut self) {
        if self.traffic.classifier().watched_ports().eq(self.filter.ports().iter().copied()) {
            return;
        }
        self.filter = PortFilter::new(self.traffic.classifier().watched_ports());
        self.filter_closes();
        self.pace.may_have_connections();
        // The old filter has left out whatever closed on a new port until now, which a stop must not take for silence.
        if self.is_stopping() {
            self.tell(Input::ClosesLost);
        }
    }

    fn read_closes(&mut self) {
        for _ in 0..CLOSES_AT_ONCE {
            let Some(close) = self.close_feed.try_next() else { return };
            self.note_close(close);
        }
        // The closes that are still unread may be traffic.
        self.tell(Input::ClosesLost);
    }

    fn note_close(&mut self, close: Close) {
        match close {
            Close::Socket(mut socket) => {
                let class = self.traffic.classifier().socket(&mut socket, |socket| self.own.recognise(socket));
                self.note_close_at_exit(socket, class);
                if class.is_followed() {
                    self.tell(Input::Closed(socket));
                }
            }
            Close::Lost => self.tell(Input::ClosesLost),
        }
    }

    fn count_datagrams(&mut self, now: Time) {
        if !self.plan.ports.counts_datagrams || !self.close_feed.is_open() {
            self.datagrams.stop();
        } else if let Some(datagrams) = self.datagrams.look(&self.plan.ports, now) {
            self.tell(Input::Datagrams(datagrams));
        }
    }

    /// Readiness probes are left out, or a few new callers would not show beside them.
    fn count_accepts(&mut self) -> Accepts {
        let now = self.now();
        let probes =
            self.traffic.classifier().readiness_probes_between(std::mem::replace(&mut self.counted_at, now), now);
        let count = self.opens.since_last_call(&self.own) - i128::from(probes);
        if count != 0 {
            self.pace.may_have_connections();
        }
        Accepts { count: count as f64, wall_clock: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() }
    }

    fn list_connections(&mut self, began: Time) -> Listing {
        match self.try_list_connections() {
            Ok(open) => {
                if open.is_empty() && self.opens.is_readable() {
                    self.pace.note_empty_listing(began);
                }
                self.logged_failure = None;
                Listing::Open(open)
            }
            Err(error) => {
                let reason = match error {
                    ListingError::TooManyConnections => WaitEnd::TooManyConnections,
                    ListingError::Kernel(_) => WaitEnd::NoSockDiag,
                };
                if self.logged_failure.replace(reason) != Some(reason) {
                    tracing::warn!("can't watch the pod's connections, so a stop may wait longer: {error}");
                }
                Listing::Failed(reason)
            }
        }
    }

    /// Returns the open connections that are followed. It notes the proxy's undelivered ones and, in a stop,
    /// the unaccepted ones and the unfinished handshakes on the way.
    fn try_list_connections(&mut self) -> Result<Vec<Socket>, ListingError> {
        let (mut undelivered, mut unaccepted) = (Vec::new(), Vec::new());
        let is_stopping = self.is_stopping();
        let break_ties = self.traffic.watch() == Watch::Work;
        let open = self.sockets.connections(&self.filter, break_ties, |connection| {
            let (Connection::Open { socket, .. } | Connection::HalfOpen(socket)) = connection;
            let class = self.traffic.classifier().socket(socket, |socket| self.own.recognise(socket));
            let socket = *socket;
            let is_to_the_proxy = class == Class::ToTheProxy;
            if is_stopping && matches!(connection, Connection::Open { inode: 0, .. }) {
                unaccepted.push((socket, class));
            }
            match connection {
                Connection::Open { .. } if is_to_the_proxy && socket.queued => undelivered.push(socket),
                Connection::Open { .. } if class == Class::Own && self.proxy.is_some() => {
                    self.traffic.step(Input::UpstreamSocket(socket), self.origin.elapsed());
                }
                Connection::HalfOpen(_) if is_stopping && (is_to_the_proxy || class.is_followed()) => {
                    let input = Input::HalfOpen { peer: socket.peer.ip(), port: socket.local.port() };
                    self.traffic.step(input, self.origin.elapsed());
                }
                Connection::Open { .. } | Connection::HalfOpen(_) => {}
            }
            class.is_followed()
        })?;
        (self.undelivered, self.unaccepted) = (undelivered, unaccepted);
        Ok(open)
    }
}

/// How long this thread has run.
fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
