//! The state of the lull rule: what goes in at each look, and the snapshot that comes out.

use super::{
    callers::{Arrival, Callers, Coverage, Route},
    classify::{Class, Classifier},
    connection::Requests,
    connections::{Connections, Sighting},
    guesses::Guesses,
    proxied::ProxiedArrivals,
    rhythm::SILENCE_AFTER_ONE,
    sampling::{Sampling, WINDOW},
    snapshot::{Arrivals, Snapshot, Work},
    socket::Socket,
    watch::Watch,
};
use crate::Time;
use lull_plan::{Plan, Silence, WaitEnd};
use std::{collections::HashMap, net::IpAddr, time::Duration};

/// What a probe sends this soon after connecting is its handshake and its request.
const PROBE_LENGTH: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Traffic {
    pub classifier: Classifier,
    watch: Watch,
    watching_since: Time,
    /// After a restart the agent has missed traffic, and must see a window of it before it judges.
    restarted: bool,
    sampling: Sampling,
    connections: Connections,
    /// The kernel's arrivals since the last look. They are told out of order, so they wait here to be sorted.
    unsorted: Vec<Arrival>,
    /// The guesses among `unsorted`, by caller. Callers with no rhythm of their own share the key `None`.
    guesses: HashMap<Option<IpAddr>, Guesses>,
    callers: Callers,
    /// The kernel's view, which reaches to the last look.
    kernel: Coverage,
    proxy: Coverage,
    /// This is `None` until the first look under `Watch::Work` has marked what to wait for.
    work: Option<Work>,
    /// How many arrivals the kernel has shown. The proxy counts its own.
    pub arrivals_seen: u64,
}

impl Traffic {
    pub fn new(plan: &Plan, restarted: bool) -> Self {
        Self {
            classifier: Classifier::new(plan),
            watch: Watch::Off,
            watching_since: Time::ZERO,
            restarted,
            sampling: Sampling::new(Time::ZERO),
            connections: Connections::default(),
            unsorted: Vec::new(),
            guesses: HashMap::new(),
            callers: Callers::default(),
            kernel: Coverage::default(),
            proxy: Coverage::default(),
            work: None,
            arrivals_seen: 0,
        }
    }

    pub fn watch(&self) -> Watch {
        self.watch
    }

    pub fn set_watch(&mut self, watch: Watch, now: Time) {
        if self.watch == Watch::Off {
            self.watching_since = now;
            self.sampling = Sampling::new(now);
        }
        if watch == Watch::Off {
            self.connections.clear();
        }
        self.watch = watch;
        self.work = None;
    }

    pub fn kubelet_is_at(&mut self, address: IpAddr) {
        self.classifier.kubelet_is_at(address);
    }

    /// Whether the caller should subscribe to closes now, and pass each one to `closed`.
    pub fn wants_closes(&self) -> bool {
        self.watch.is_stopping() || (self.watch == Watch::Learn && self.sampling.is_open())
    }

    /// Says whether the caller is subscribed to closes.
    pub fn set_subscribed(&mut self, subscribed: bool, now: Time) {
        if !subscribed {
            self.kernel.subscribed_since = None;
        } else if self.kernel.subscribed_since.is_none() {
            self.kernel.subscribed_since = Some(now);
        }
    }

    /// Another name for [`Self::set_subscribed`].
    pub fn set_listening(&mut self, subscribed: bool, now: Time) {
        self.set_subscribed(subscribed, now);
    }

    /// Says that some closes were not heard. They may have been traffic, so every silence starts again.
    pub fn lost_closes(&mut self, now: Time) {
        if self.kernel.subscribed_since.is_some() {
            self.kernel.subscribed_since = Some(now);
        }
        self.kernel.lost_at = Some(now);
    }

    /// Takes a connection that has closed, if `Classifier::socket` found it to be traffic.
    pub fn closed(&mut self, socket: Socket, now: Time) {
        self.sampling.note_close();
        self.observe(socket, true, now);
        self.connections.remove(&socket);
    }

    /// `opened` is the connections accepted since the last call, less the agent's own.
    pub fn counted(&mut self, opened: f64, wall_clock: Duration, now: Time) {
        self.sampling.count(opened, wall_clock, now);
    }

    /// Takes all the traffic that has come through the proxy between the last call and `now`, under any watch.
    pub fn proxied(&mut self, arrivals: ProxiedArrivals, now: Time) {
        for (at, caller) in arrivals.kept {
            self.callers.arrive(Arrival { at, caller, route: Route::Proxied, brief: false }, None);
        }
        self.proxy.until = now;
        self.proxy.lost_at = arrivals.lost_at.or(self.proxy.lost_at);
        self.callers.forget(Route::Proxied, now);
    }

    /// Takes every connection that is open now, of those that `Classifier::socket` found to be traffic.
    pub fn look(&mut self, open: impl IntoIterator<Item = Socket>, now: Time) {
        for socket in open {
            self.observe(socket, false, now);
        }
        // A connection that has just gone stays for one more look, since word of its close may be on its way.
        let previous_look = self.kernel.until;
        self.connections.keep_seen_since(previous_look);
        self.kernel.until = now;

        self.record_arrivals();
        self.callers.forget(Route::Direct, now);
        if self.watch == Watch::Learn && now >= self.watching_since + WINDOW {
            self.restarted = false;
        }
        if self.watch == Watch::Work {
            self.work = Some(match self.work.take() {
                None => self.connections.begin_drain(now),
                Some(before) => self.connections.continue_drain(before, now),
            });
        }
    }

    /// Stands in for `look` when the connections could not be listed, so that closes don't pile up meanwhile.
    /// It leaves the work that was seen before as it is.
    pub fn look_failed(&mut self) {
        self.record_arrivals();
    }

    pub fn open_connections(&self) -> usize {
        self.connections.count_seen_since(self.kernel.until)
    }

    /// The state of the traffic, as of the last look and the last call of `proxied`.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot { arrivals: self.arrivals(), work: self.work.clone() }
    }

    /// Another name for [`Self::snapshot`].
    pub fn outlook(&self) -> Snapshot {
        self.snapshot()
    }

    fn arrivals(&self) -> Arrivals {
        if self.restarted {
            return Arrivals::Unseen(WaitEnd::AgentRestarted);
        }
        if self.watch.is_stopping() && self.kernel.subscribed_since.is_none() {
            return Arrivals::Unseen(WaitEnd::NoSockDiag);
        }
        Arrivals::None
            .and(self.silence_of_a_missed_caller())
            .and(self.callers.slowest(Route::Direct, self.kernel))
            .and(self.callers.slowest(Route::Proxied, self.proxy))
    }

    /// If the kernel has shown no caller but one may have been missed, it is waited for as if it had called once.
    fn silence_of_a_missed_caller(&self) -> Option<Silence> {
        let may_have_missed = self.sampling.missed_the_first || self.kernel.has_recent_loss();
        if !may_have_missed || self.callers.knows_anyone(Route::Direct) {
            return None;
        }
        let seen = self.kernel.subscribed_since.map_or(Duration::ZERO, |since| self.kernel.until.saturating_sub(since));
        Some(Silence { caller: None, seen, needed: SILENCE_AFTER_ONE })
    }

    fn observe(&mut self, socket: Socket, closed: bool, now: Time) {
        match self.connections.update(socket, closed, now) {
            Sighting::New => self.note_new_connection(socket, closed, now),
            Sighting::Requests(requests) => self.note_requests(socket.peer.ip(), &requests),
            Sighting::NoRequest => {}
        }
    }

    fn note_new_connection(&mut self, socket: Socket, closed: bool, now: Time) {
        // The arrival is when the client sent, and not when the connection was noticed or closed.
        let at = now.saturating_sub(socket.since_in);
        let class = self.classifier.new_connection(&socket, at, closed, self.watch);
        if class.is_traffic() {
            self.unsorted.push(Arrival { at, caller: socket.peer.ip(), route: Route::Direct, brief: closed });
        }
        // A connection that goes on for longer than a probe does was a client's after all.
        let counts_from = if class == Class::Kubelet { at + PROBE_LENGTH } else { Time::ZERO };
        self.connections.insert(socket, counts_from, now);
    }

    fn note_requests(&mut self, caller: IpAddr, requests: &Requests) {
        if !self.classifier.further_request().is_traffic() {
            return;
        }
        let known_caller = self.callers.knows(caller, Route::Direct).then_some(caller);
        let guesses = self.guesses.entry(known_caller).or_default();
        for at in requests.guessed().filter(|&at| guesses.keep(at)).chain([requests.last]) {
            self.unsorted.push(Arrival { at, caller, route: Route::Direct, brief: false });
        }
    }

    fn record_arrivals(&mut self) {
        self.guesses.clear();
        self.unsorted.sort_unstable_by_key(|arrival| arrival.at);
        for arrival in self.unsorted.drain(..) {
            if arrival.at >= self.watching_since {
                self.arrivals_seen += 1;
                self.callers.arrive(arrival, self.kernel.subscribed_since);
            }
        }
    }
}
