//! Feeds the lull rule from the kernel and from the proxy.

mod listing;
mod opens;
mod overflows;
mod pace;
mod pressure;
mod streams;
mod subscription;
mod throttling;
mod ties;

use crate::{
    Time,
    kernel::{Connection, cgroup::CpuStat, diag::Close, ownership::Ownership, port_filter::PortFilter, proc},
    net::OwnSockets,
    proxy::Proxy,
    traffic::{Ambient, Arrivals, Findings, Listener, Snapshot, Socket, Traffic, Watch, Work, classify::Class},
};
use listing::{Listing, ListingError};
use lull_plan::{Observation, Plan, Sample, WaitEnd};
use opens::Opens;
use overflows::Overflows;
use pace::Pace;
use pressure::Pressure;
use rustix::time::{ClockId, clock_gettime};
use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};
use streams::Streams;
use subscription::Subscription;
use throttling::Throttling;
use tokio::time::Instant;

/// At most this many closes are read before a look, so that a flood of them can't starve the probes.
const CLOSES_AT_ONCE: usize = 4096;
/// Istio's sidecar takes its callers' connections here. It ends with the app, and so would the answers that it still holds.
const ISTIO_INBOUND: u16 = 15006;

pub struct Observer {
    pub traffic: Traffic,
    origin: Instant,
    own: OwnSockets,
    proxy: Option<Proxy>,
    /// The ports on which the kernel is asked for connections and closes.
    filter: PortFilter,
    listing: Listing,
    ambient: Ambient,
    subscription: Subscription,
    opens: Opens,
    overflows: Overflows,
    streams: Streams,
    pace: Pace,
    pressure: Pressure,
    cpu_stat: Option<CpuStat>,
    throttling: Throttling,
    /// The connections to clients, the proxy's or Istio's, on which the kernel still has bytes queued.
    undelivered: Vec<Socket>,
    has_ever_listed: bool,
    /// Why the connections could not be listed at the last look.
    blind: Option<WaitEnd>,
}

impl Observer {
    /// `ownership` is `None` if every listener in the network namespace is the pod's.
    pub fn new(
        plan: Arc<Plan>,
        restarted: bool,
        own: OwnSockets,
        proxy: Option<Proxy>,
        ownership: Option<Ownership>,
        origin: Instant,
    ) -> Self {
        let mut traffic = Traffic::new(&plan, restarted);
        if let Some(proxy) = &proxy {
            for &port in &proxy.listen_ports {
                traffic.classifier.proxy_listens_on(port);
            }
        }
        if plan.callers.allows_for_mesh() && plan.ports.ignored.contains(&ISTIO_INBOUND) {
            traffic.classifier.proxy_listens_on(ISTIO_INBOUND);
        }
        let cpu_stat = CpuStat::open();
        let throttling = Throttling::new(cpu_stat.as_ref().and_then(CpuStat::throttled_periods).unwrap_or_default());
        Self {
            ambient: Ambient::new(&plan),
            filter: PortFilter::new(traffic.classifier.watched_ports()),
            traffic,
            origin,
            own,
            proxy,
            listing: Listing::new(ownership),
            subscription: Subscription::default(),
            opens: Opens::default(),
            overflows: Overflows::default(),
            streams: Streams::new(&plan),
            pace: Pace::default(),
            pressure: Pressure::default(),
            cpu_stat,
            throttling,
            undelivered: Vec::new(),
            has_ever_listed: false,
            blind: None,
        }
    }

    pub fn set_watch(&mut self, watch: Watch) {
        let was_stopping = self.is_stopping();
        self.traffic.set_watch(watch, self.now());
        if !self.is_stopping() {
            self.streams.handed_over = Sample::default();
        } else if !was_stopping {
            self.pressure = Pressure::starting(proc::cpu_ticks(), self.now());
        }
        self.pace.look_at_once();
        self.subscribe_as_wanted();
    }

    /// Makes the next look due no later than `time`, whatever looks cost.
    pub fn look_by(&mut self, time: Time) {
        self.pace.look_by(time);
    }

    /// The pod's listening sockets, or `None` if they can't be listed.
    pub fn listeners(&mut self) -> Option<Vec<Listener>> {
        let mut listeners = self.listing.listeners()?;
        for port in self.ambient.foreign_ports(|port| listeners.iter().any(|socket| socket.listener.port == port)) {
            listeners.retain(|socket| socket.listener.port != port);
            self.traffic.classifier.disown(port);
        }
        for socket in &listeners {
            self.traffic.classifier.pod_listens_on(socket.listener.port);
        }
        self.filter_watched_ports();
        for port in self.overflows.since_last_call(&listeners, proc::listen_drops) {
            if self.filter.ports().contains(&port) {
                self.traffic.listener_overflowed(port, self.now());
            }
        }
        Some(listeners.into_iter().map(|socket| socket.listener).collect())
    }

    /// Looks at the connections, if that is wanted and due. `tick_was_due` tells how late the loop is running.
    pub fn look(&mut self, tick_was_due: Instant) -> Option<Snapshot> {
        let due = tick_was_due.saturating_duration_since(self.origin);
        let began = self.now();
        let cpu_time_before = cpu_time();
        let watch = self.traffic.watch();
        if watch == Watch::Learn {
            self.count_opens(began);
        }
        self.subscribe_as_wanted();
        let is_due = watch != Watch::Off && self.pace.is_due(began);
        if is_due {
            self.read_closes();
            self.look_at_connections(due, began);
        }
        // This comes after the listing, so that the snapshot includes what reached the proxy meanwhile.
        self.collect_from_proxy();
        if is_due || watch == Watch::Off {
            self.look_at_streams();
        }
        if is_due {
            self.pace.looked(watch, began, self.now(), cpu_time().saturating_sub(cpu_time_before));
        }
        if self.is_stopping()
            && self.pressure.is_due(began)
            && let Some(share) = proc::cpu_pressure()
        {
            self.traffic.cpu_pressure(self.pressure.believed(share, proc::cpu_ticks(), began));
        }
        self.note_lateness(due, self.now());
        is_due.then(|| self.snapshot())
    }

    /// When the app was sent the latest liveness probe that the kubelet gave up on and that it has yet to answer.
    pub fn unanswered_probe(&mut self) -> Option<Time> {
        let classifier = &self.traffic.classifier;
        if !classifier.can_see_liveness_probes() {
            return None;
        }
        let mut latest = None;
        let listed = self.listing.abandoned(|socket| {
            if classifier.is_unanswered_probe(&socket) {
                latest = latest.max(self.origin.elapsed().checked_sub(socket.since_in));
            }
        });
        if let Err(error) = listed {
            tracing::debug!("can't look for unanswered liveness probes: {error}");
        }
        latest
    }

    /// The lull rule's snapshot, with the proxy's work and with what the observer could not see.
    pub fn snapshot(&self) -> Snapshot {
        let Snapshot { mut arrivals, mut work } = self.traffic.snapshot();
        if let Some(reason) = self.blind {
            arrivals = Arrivals::Unseen(reason);
            // Work that can't be listed just now is unknown, so the drain goes on. A kernel with no sock_diag
            // at all will never show any, so there the full wait has to do.
            let will_never_list = reason == WaitEnd::NoSockDiag && !self.has_ever_listed;
            work = if will_never_list && work.is_some() { Some(Work::default()) } else { None };
        }
        if let Some(work) = &mut work {
            if let Some(proxy) = &self.proxy {
                proxy.ledger.add_work_to(&mut work.in_flight);
            }
            if work.in_flight.is_empty() {
                // A subscription always has more on its way.
                let subscribers = self.streams.handed_over_peers();
                work.in_flight = self.undelivered.iter().filter(|socket| !subscribers.contains(&socket.peer)).collect();
            }
        }
        Snapshot { arrivals, work }
    }

    /// The lull rule's findings, with the subscriptions that were handed over at the proxy.
    pub fn findings(&self) -> Findings {
        let mut findings = self.traffic.findings();
        let at_the_proxy = &self.streams.handed_over;
        for name in &at_the_proxy.first {
            findings.handed_over.add(name);
        }
        findings.handed_over.count += at_the_proxy.count - at_the_proxy.first.len();
        findings
    }

    /// The lull rule's observation, with the proxy's work and with what the observer could not see.
    pub fn observation(&self) -> Observation {
        let mut observation = Observation { unseen: self.blind, ..self.traffic.observation() };
        if let Some(proxy) = &self.proxy {
            let counts = proxy.ledger.counts();
            observation.requests += counts.arrivals;
            observation.mean_in_flight += counts.in_flight.saturating_sub(observation.subscriptions) as f64;
        }
        observation
    }

    pub fn is_stopping(&self) -> bool {
        matches!(self.traffic.watch(), Watch::Arrivals | Watch::Work)
    }

    /// Another name for [`Self::snapshot`].
    pub fn outlook(&self) -> Snapshot {
        self.snapshot()
    }

    /// Waits for a connection to close or for the proxy to have a batch of arrivals, and takes note of it.
    /// It is safe to cancel.
    pub async fn hear_close(&mut self) {
        let batch_is_ready = async {
            match &self.proxy {
                Some(proxy) => proxy.ledger.batch_is_ready().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = batch_is_ready => self.collect_from_proxy(),
            close = self.subscription.next() => self.note_close(close),
        }
    }

    fn now(&self) -> Time {
        self.origin.elapsed()
    }

    fn note_lateness(&mut self, due: Time, now: Time) {
        let periods = self.cpu_stat.as_ref().and_then(CpuStat::throttled_periods);
        let throttled = periods.map_or(Duration::ZERO, |periods| self.throttling.since(due, now, periods));
        self.traffic.stalled_with_throttling(due, now, throttled);
    }

    fn collect_from_proxy(&mut self) {
        if let Some(proxy) = &self.proxy {
            // The clock is read first, so that no arrival before `now` is left behind.
            let now = self.now();
            self.traffic.proxied(proxy.ledger.take_arrivals(), now);
        }
    }

    fn look_at_streams(&mut self) {
        if let Some(proxy) = &self.proxy {
            let now = self.now();
            self.streams.look(proxy.new_streams.take(), &mut self.traffic, now);
        }
    }

    fn filter_watched_ports(&mut self) {
        if self.traffic.classifier.watched_ports().eq(self.filter.ports().iter().copied()) {
            return;
        }
        self.filter = PortFilter::new(self.traffic.classifier.watched_ports());
        self.subscription.set_filter(&self.filter);
        self.pace.may_have_connections();
        // The old filter has left out whatever closed on a new port until now, which a stop must not take for silence.
        if self.is_stopping() {
            self.traffic.lost_closes(self.now());
        }
    }

    fn subscribe_as_wanted(&mut self) {
        self.subscription.set_wanted(self.traffic.wants_closes(), &self.filter);
        self.traffic.set_subscribed(self.subscription.is_active(), self.now());
    }

    fn read_closes(&mut self) {
        for _ in 0..CLOSES_AT_ONCE {
            let Some(close) = self.subscription.try_next() else { return };
            self.note_close(close);
        }
        // The closes that are still unread may be traffic.
        self.traffic.lost_closes(self.now());
    }

    fn note_close(&mut self, close: Close) {
        let now = self.now();
        match close {
            Close::Socket(socket) => {
                if self.traffic.classifier.socket(&socket, |socket| self.own.made(socket)).is_followed() {
                    self.traffic.closed(socket, now);
                }
            }
            Close::Lost => self.traffic.lost_closes(now),
        }
    }

    fn count_opens(&mut self, now: Time) {
        let opened = self.opens.since_last_call(&self.own);
        if opened != 0 {
            self.pace.may_have_connections();
        }
        let wall_clock = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.traffic.counted(opened as f64, wall_clock, now);
    }

    fn look_at_connections(&mut self, due: Time, began: Time) {
        if self.traffic.watch() == Watch::Learn && self.pace.is_known_empty(began) {
            self.traffic.look([], self.now());
            return;
        }
        match self.list_connections() {
            Ok(open) => {
                if open.is_empty() && self.opens.is_readable() {
                    self.pace.found_empty(began);
                }
                self.blind = None;
                self.has_ever_listed = true;
                // The listing may have been descheduled, and a drain must know that before it lets anything go.
                let now = self.now();
                self.note_lateness(due, now);
                self.traffic.look(open, now);
            }
            Err(error) => {
                self.note_blindness(&error);
                if self.has_ever_listed {
                    self.traffic.look_failed();
                } else {
                    self.traffic.look([], self.now());
                }
            }
        }
    }

    /// Returns the open connections that are followed. It notes the proxy's undelivered ones and, in a stop,
    /// the unfinished handshakes on the way.
    fn list_connections(&mut self) -> Result<Vec<Socket>, ListingError> {
        let mut undelivered = Vec::new();
        let is_stopping = self.is_stopping();
        let break_ties = self.traffic.watch() == Watch::Work;
        let open = self.listing.connections(&self.filter, break_ties, |connection| {
            let (Connection::Open { socket, .. } | Connection::HalfOpen(socket)) = connection;
            let class = self.traffic.classifier.socket(socket, |socket| self.own.made(socket));
            let is_to_the_proxy = class == Class::ToTheProxy;
            match connection {
                Connection::Open { .. } if is_to_the_proxy && socket.queued => undelivered.push(*socket),
                Connection::Open { .. } if class == Class::Own && self.proxy.is_some() => {
                    self.traffic.proxys_connection(socket, self.origin.elapsed());
                }
                Connection::HalfOpen(_) if is_stopping && (is_to_the_proxy || class.is_followed()) => {
                    self.traffic.handshake_pending(socket.peer.ip(), socket.local.port(), self.origin.elapsed());
                }
                Connection::Open { .. } | Connection::HalfOpen(_) => {}
            }
            class.is_followed()
        })?;
        self.undelivered = undelivered;
        Ok(open)
    }

    fn note_blindness(&mut self, error: &ListingError) {
        let reason = match error {
            ListingError::TooManyConnections => WaitEnd::TooManyConnections,
            ListingError::Kernel(_) => WaitEnd::NoSockDiag,
        };
        if self.blind != Some(reason) {
            tracing::warn!("can't watch the pod's connections, so a stop will run to its limits: {error}");
        }
        self.blind = Some(reason);
    }
}

/// How long this thread has run.
fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
