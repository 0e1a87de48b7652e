//! The state of the lull rule: what goes in at each look, and the snapshot that comes out.

use super::{
    activity::awaits_output,
    arrival::{Arrival, CallerId, Route},
    audience::Audience,
    classify::{Class, Classifier},
    connection::{Connection, Requests},
    connections::{Connections, Sighting},
    coverage::Coverage,
    drain::{Drain, Peer},
    effort::Effort,
    findings::Findings,
    guesses::Guesses,
    hindrances::Hindrances,
    judgement::Evidence,
    observation,
    proxied::ProxiedArrivals,
    sampling::{Sampling, WINDOW},
    shape::Shape,
    snapshot::{Arrivals, Snapshot},
    socket::Socket,
    subscriptions::{EndedBy, Stream, Subscriptions},
    watch::Watch,
};
use crate::Time;
use lull_plan::{Caller, Observation, Plan, WaitEnd};
use std::{collections::HashMap, net::IpAddr, time::Duration};

/// What a probe sends this soon after connecting is its handshake and its request.
const PROBE_LENGTH: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Traffic {
    pub classifier: Classifier,
    watch: Watch,
    watching_since: Time,
    /// This is `None` outside a stop.
    stop_began: Option<Time>,
    /// After a restart the agent has missed traffic, and must see a window of it before it judges.
    restarted: bool,
    sampling: Sampling,
    connections: Connections,
    /// The kernel's arrivals since the last look. They are told out of order, so they wait here to be sorted.
    unsorted: Vec<Arrival>,
    /// The guesses among `unsorted`, by caller. Callers with no rhythm of their own share the key `None`.
    guesses: HashMap<Option<CallerId>, Guesses>,
    audience: Audience,
    hindrances: Hindrances,
    effort: Effort,
    proxied_subscriptions: Subscriptions,
    /// The kernel's view, which reaches to the last look.
    kernel: Coverage,
    proxy: Coverage,
    /// This is `None` until the first look under `Watch::Work` has marked what to wait for.
    drain: Option<Drain>,
    /// How many arrivals the kernel has shown. The proxy counts its own.
    pub arrivals_seen: u64,
}

impl Traffic {
    pub fn new(plan: &Plan, restarted: bool) -> Self {
        Self {
            classifier: Classifier::new(plan),
            watch: Watch::Off,
            watching_since: Time::ZERO,
            stop_began: None,
            restarted,
            sampling: Sampling::new(Time::ZERO),
            connections: Connections::new(&plan.shutdown),
            unsorted: Vec::new(),
            guesses: HashMap::new(),
            audience: Audience::new(&plan.callers),
            hindrances: Hindrances::default(),
            effort: Effort::default(),
            proxied_subscriptions: Subscriptions::new(&plan.shutdown),
            kernel: Coverage::default(),
            proxy: Coverage::default(),
            drain: None,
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
            self.connections.by_id.clear();
            self.classifier.app_has_ended();
        }
        self.stop_began = watch.is_stopping().then(|| self.stop_began.unwrap_or(now));
        self.watch = watch;
        self.drain = None;
    }

    pub fn kubelet_is_at(&mut self, address: IpAddr) {
        self.classifier.kubelet_is_at(address);
    }

    /// Whether the caller should subscribe to closes now, and pass each one to `closed`.
    pub fn wants_closes(&self) -> bool {
        self.watch.is_stopping() || (self.watch == Watch::Learn && self.sampling.is_open())
    }

    /// Under `Watch::Learn`, asks for closes until then and not only in a short window.
    pub fn hear_closes_until(&mut self, end: Time) {
        self.sampling.open_until(end);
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

    /// Takes a connection that has closed, if `Classifier::socket` says to follow it.
    pub fn closed(&mut self, socket: Socket, now: Time) {
        self.sampling.note_close();
        self.observe(socket, true, now);
    }

    /// `opened` is the connections accepted since the last call, less the agent's own.
    pub fn counted(&mut self, opened: f64, wall_clock: Duration, now: Time) {
        self.sampling.count(opened, wall_clock, now);
        let expects_a_call = self.audience.monitors.expects_a_call(self.sampling.missed_at, now);
        self.sampling.set_curious(expects_a_call || self.connections.habits.wants_to_hear_a_close());
    }

    /// Says that the agent should have run at `due`, and did only at `ran`. A little lateness is normal.
    pub fn stalled(&mut self, due: Time, ran: Time) {
        self.stalled_with_throttling(due, ran, Duration::ZERO);
    }

    /// Like [`Self::stalled`], where the agent's own CPU limit held it back for `throttled` since the tick before.
    pub fn stalled_with_throttling(&mut self, due: Time, ran: Time, throttled: Duration) {
        self.hindrances.note_lateness(due..ran, throttled);
    }

    /// `share` is how much of the last seconds some task of the node spent waiting for a core, from 0 to 1.
    pub fn cpu_pressure(&mut self, share: f64) {
        self.hindrances.note_cpu_pressure(share);
    }

    /// Says that this port's accept queue is full, or has turned a client away since the last call.
    pub fn listener_overflowed(&mut self, port: u16, now: Time) {
        self.hindrances.note_overflow(port, now);
    }

    /// Says that a connection to this port is half open.
    pub fn handshake_pending(&mut self, peer: IpAddr, port: u16, now: Time) {
        if !self.classifier.ignores(peer) {
            self.hindrances.note_handshake(port, now);
        }
    }

    /// Takes all the traffic that has come through the proxy between the last call and `now`, under any watch.
    pub fn proxied(&mut self, arrivals: ProxiedArrivals, now: Time) {
        for (at, mut caller, shape) in arrivals.kept {
            if caller.port == CallerId::UNKNOWN_PORT {
                caller.port = self.audience.clients.port_of(caller.address).unwrap_or(caller.port);
            }
            let arrival = Arrival {
                at,
                caller,
                route: Route::Proxied,
                brief: false,
                is_reuse: false,
                is_one_of_several: false,
                shape,
            };
            self.audience.arrive(&arrival, &self.classifier, &self.proxy);
        }
        self.proxy.until = now;
        self.proxy.lost_at = arrivals.lost_at.or(self.proxy.lost_at);
        self.note_lapse(Route::Proxied, self.proxy);
    }

    /// Takes all the streams that are open at the proxy, and returns the IDs of those that are subscriptions.
    /// Their arrivals must have been passed to `proxied` already.
    pub fn proxied_streams(&mut self, open: &[Stream], now: Time) -> Vec<u64> {
        let found = self.proxied_subscriptions.judge(open, now);
        self.audience.forget_subscribers(&found, &[Route::Proxied]);
        open.iter().map(|stream| stream.id).filter(|&id| self.proxied_subscriptions.contains(id)).collect()
    }

    pub fn proxied_stream_ended(&mut self, stream: Stream, ended_by_app: bool, now: Time) {
        self.proxied_subscriptions.note_end(stream, if ended_by_app { EndedBy::App } else { EndedBy::Client }, now);
    }

    /// Takes every connection that is open now, of those that `Classifier::socket` says to follow.
    pub fn look(&mut self, open: impl IntoIterator<Item = Socket>, now: Time) {
        for socket in open {
            self.observe(socket, false, now);
        }
        // A connection that has just gone stays for one more look, since word of its close may be on its way.
        let previous_look = self.kernel.until;
        let never_reuses = |socket: &Socket| self.audience.clients.never_reuses(CallerId::of(socket));
        self.connections.keep_seen_since(previous_look, never_reuses, now);
        self.kernel.until = now;

        self.record_arrivals();
        let found = self.connections.find_subscriptions(now);
        self.audience.forget_subscribers(&found, &[Route::Direct, Route::Inside]);
        self.audience.forget(now);
        self.note_lapse(Route::Direct, self.kernel);
        self.note_lapse(Route::Inside, self.kernel);
        if self.watch == Watch::Learn && now >= self.watching_since + WINDOW {
            self.restarted = false;
        }
        if self.watch == Watch::Learn {
            self.note_effort(now);
        }
        if self.watch == Watch::Work {
            let peer_of = |connection: &Connection| peer_of(connection, &self.classifier, &self.audience);
            self.drain =
                Some(Drain::after_look(self.drain.take(), &mut self.connections, peer_of, &self.hindrances, now));
        }
    }

    /// Takes one of the proxy's connections to the app, which shows how long proxied requests take.
    pub fn proxys_connection(&mut self, socket: &Socket, now: Time) {
        if self.watch == Watch::Learn && awaits_output(socket) {
            self.effort.note_request(socket.local.port(), socket.since_in, now);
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
        Snapshot { arrivals: self.arrivals(), work: self.drain.as_ref().map(|drain| drain.work.clone()) }
    }

    /// What else is known of the same moment as `snapshot`.
    pub fn findings(&self) -> Findings {
        let evidence = self.evidence();
        let judgement = evidence.judge();
        let no_drain = Drain::default();
        let drain = self.drain.as_ref().unwrap_or(&no_drain);
        Findings {
            thin_evidence: evidence.thin_evidence(&judgement),
            holder: judgement.holder(self.kernel.until),
            last_request: judgement.last_request.map(|(at, _)| at),
            passed_over: in_order(judgement.passed_over).iter().collect(),
            taken_for_idle: drain.taken_for_idle.clone(),
            handed_over: drain.handed_over.clone(),
        }
    }

    /// Everyone who is remembered, each with its class. Plain clients come last.
    pub fn callers(&self) -> Vec<Caller> {
        let judgement = self.evidence().judge();
        in_order([judgement.passed_over, judgement.awaited].concat())
    }

    /// What has been seen of the traffic while the pod has served.
    pub fn observation(&self) -> Observation {
        if self.watch != Watch::Learn {
            return Observation::default();
        }
        let evidence = self.evidence();
        let judgement = evidence.judge();
        let callers = observation::callers(&judgement, &self.audience);
        let busiest = observation::busiest(&callers);
        let mut longest = self.effort.longest();
        longest.retain(|request| !request.took.is_zero());
        Observation {
            watched: self.kernel.until.saturating_sub(self.watching_since),
            requests: self.arrivals_seen,
            more_callers: callers.len() - busiest.len(),
            callers: busiest,
            kept_alive: callers.iter().filter(|it| it.keeps_alive).map(|it| it.caller.port).collect(),
            silence_needed: judgement.slowest.map(|wait| wait.silence().needed).unwrap_or_default(),
            thin_evidence: evidence.thin_evidence(&judgement).is_some(),
            mean_in_flight: self.effort.mean_in_flight(),
            longest,
            subscriptions: self.subscriptions(),
            ..Observation::default()
        }
    }

    /// How many of the open streams are subscriptions.
    pub fn subscriptions(&self) -> usize {
        self.connections.habits.subscriptions.count() + self.proxied_subscriptions.count()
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
        self.evidence().judge().slowest.map_or(Arrivals::None, |wait| Arrivals::Silent(wait.silence()))
    }

    fn evidence(&self) -> Evidence<'_> {
        Evidence {
            audience: &self.audience,
            classifier: &self.classifier,
            hindrances: &self.hindrances,
            kernel: &self.kernel,
            proxy: &self.proxy,
            missed_a_caller: self.sampling.missed_the_first,
            has_subscriptions: self.subscriptions() > 0,
            stop_began: self.stop_began.unwrap_or(self.kernel.until),
        }
    }

    fn note_effort(&mut self, now: Time) {
        let mut in_flight = 0;
        for connection in self.connections.by_id.values().filter(|connection| connection.last_seen == now) {
            let socket = &connection.socket;
            let is_streaming = connection.response.is_streaming();
            let is_busy = is_streaming || awaits_output(socket);
            if !is_busy
                || self.connections.habits.subscriptions.contains(socket.id)
                || matches!(peer_of(connection, &self.classifier, &self.audience), Peer::PassedOver | Peer::Monitor)
            {
                continue;
            }
            in_flight += 1;
            // An open stream may yet turn out to be a subscription, so only its end tells its length.
            if !is_streaming {
                self.effort.note_request(socket.local.port(), socket.since_in, now);
            }
        }
        for (port, length) in std::mem::take(&mut self.connections.habits.ended_streams) {
            self.effort.note_request(port, length, now);
        }
        self.effort.note_look(in_flight);
    }

    fn note_lapse(&mut self, route: Route, coverage: Coverage) {
        if self.watch == Watch::Learn {
            self.audience.clients.note_lapse(route, &coverage);
        }
    }

    fn observe(&mut self, socket: Socket, closed: bool, now: Time) {
        match self.connections.update(socket, closed, now) {
            Sighting::New => self.note_new_connection(socket, closed, now),
            Sighting::Requests(requests) => self.note_requests(&socket, &requests),
            Sighting::NoRequest => {}
        }
    }

    fn note_new_connection(&mut self, socket: Socket, closed: bool, now: Time) {
        // The arrival is when the client sent, and not when the connection was noticed or closed.
        let at = now.saturating_sub(socket.since_in);
        let class = self.classifier.new_connection(&socket, at, closed, self.watch);
        if class.is_traffic() {
            let route = route_of(&socket, &self.classifier);
            let shape = Some(Shape::of(&socket));
            self.unsorted.push(Arrival {
                at,
                caller: CallerId::of(&socket),
                route,
                brief: closed,
                is_reuse: false,
                is_one_of_several: false,
                shape,
            });
        }
        if closed {
            return;
        }
        // A connection that goes on for longer than a probe does was a client's after all.
        let counts_from = if class == Class::Kubelet { at + PROBE_LENGTH } else { Time::ZERO };
        self.connections.insert(socket, counts_from, now);
    }

    fn note_requests(&mut self, socket: &Socket, requests: &Requests) {
        let caller = CallerId::of(socket);
        if !self.classifier.further_request().is_traffic() {
            self.audience.clients.note_reuses(caller, requests.count());
            return;
        }
        let route = route_of(socket, &self.classifier);
        let Requests { last: at, is_reuse, shape, .. } = *requests;
        let is_one_of_several = requests.count() > 1;
        let last = Arrival { at, caller, route, brief: false, is_reuse, is_one_of_several, shape: Some(shape) };
        let known_caller = self.audience.clients.knows(caller, route).then_some(caller);
        let guesses = self.guesses.entry(known_caller).or_default();
        for at in requests.guessed().filter(|&at| guesses.keep(at)) {
            self.unsorted.push(Arrival { at, ..last });
        }
        self.unsorted.push(last);
    }

    fn record_arrivals(&mut self) {
        self.guesses.clear();
        self.unsorted.sort_unstable_by_key(|arrival| arrival.at);
        for arrival in self.unsorted.drain(..) {
            if arrival.at >= self.watching_since {
                self.arrivals_seen += 1;
                self.audience.arrive(&arrival, &self.classifier, &self.kernel);
            }
        }
    }
}

fn route_of(socket: &Socket, classifier: &Classifier) -> Route {
    if classifier.is_inside(socket) { Route::Inside } else { Route::Direct }
}

fn peer_of(connection: &Connection, classifier: &Classifier, audience: &Audience) -> Peer {
    let caller = CallerId::of(&connection.socket);
    let route = route_of(&connection.socket, classifier);
    if !classifier.caller(caller, route == Route::Inside).is_traffic() {
        Peer::PassedOver
    } else if audience.monitors.is_a_monitors(caller, route, connection.response.shape) {
        Peer::Monitor
    } else if audience.clients.never_reuses(caller) {
        Peer::NeverReuses
    } else {
        Peer::Client
    }
}

/// Sorts callers by class, with plain clients last, and names each once.
fn in_order(mut callers: Vec<Caller>) -> Vec<Caller> {
    callers.sort_unstable_by_key(|caller| (std::cmp::Reverse(caller.class), caller.address, caller.port));
    callers.dedup();
    callers
}
