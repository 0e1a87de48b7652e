//! The lull rule: from looks at the pod's sockets, whether traffic has stopped arriving and
//! whether work is still in flight. docs/how-it-works.md gives the reasoning.

mod activity;
mod callers;
mod connection;
mod guesses;
mod liveness;
mod recent;
mod rhythm;
mod sampling;
mod socket;

pub(crate) use callers::{Arrival, Callers};
pub use socket::{Listener, Socket};

use crate::Time;
use activity::Activity;
use connection::{Connection, Hold};
use guesses::Guesses;
use liveness::LivenessProbes;
use lull_plan::{Plan, Sample, Silence, WaitEnd};
use recent::{Longest, MEMORY};
use sampling::Sampling;
use std::{
    collections::{HashMap, hash_map::Entry},
    net::IpAddr,
    time::Duration,
};

/// The least that a connection is waited for when it could be either busy or idle.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(5);
/// What a probe sends this soon after connecting is its handshake and its request.
const PROBE_LENGTH: Duration = Duration::from_secs(1);

/// What the lifecycle needs to know of the traffic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Watch {
    /// Nothing: all that reaches a starting pod is probes.
    #[default]
    Off,
    Learn,
    /// Every arrival.
    Arrivals,
    /// Every arrival, and the end of the work that is in flight now.
    Work,
}

/// Another name for [`Snapshot`].
pub type Outlook = Snapshot;

/// The state of the traffic at one look.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub arrivals: Arrivals,
    /// Only under `Watch::Work`.
    pub work: Option<Work>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Arrivals {
    #[default]
    None,
    /// Of the caller that takes the longest to be sure of.
    Silent(Silence),
    /// The agent can't tell, for this reason.
    Unseen(WaitEnd),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Work {
    pub in_flight: Sample,
    pub stayed_busy: Sample,
}

impl Arrivals {
    /// With callers that were counted elsewhere.
    pub fn and(self, other: Option<Silence>) -> Self {
        let left = |silence: &Silence| (silence.needed.saturating_sub(silence.seen), silence.needed);
        match (self, other) {
            (Self::None, Some(other)) => Self::Silent(other),
            (Self::Silent(own), Some(other)) => Self::Silent(std::cmp::max_by_key(own, other, left)),
            (own, _) => own,
        }
    }
}

#[derive(Debug)]
pub struct Traffic {
    only_new_connections: bool,
    watch: Watch,
    /// Since when the watch has been on.
    watching: Time,
    /// Since when no closing connection has been missed, if that holds now.
    listening: Option<Time>,
    /// After a restart the agent has missed traffic, and must see a window of it before it judges.
    restarted: bool,
    looked: Time,
    sampling: Sampling,
    /// Boxed, as under churn the table grows to five times the connections that are open.
    connections: HashMap<u64, Box<Connection>>,
    unsorted: Vec<Arrival>,
    /// Since the last look. Callers with no rhythm of their own share `None`.
    guesses: HashMap<Option<IpAddr>, Guesses>,
    callers: Callers,
    liveness: LivenessProbes,
    requests: Longest,
    lost_events: Option<Time>,
    /// `None` until the first look under `Watch::Work` has marked what to wait for.
    work: Option<Work>,
    pub arrivals_seen: u64,
}

impl Traffic {
    pub fn new(plan: &Plan, restarted: bool) -> Self {
        Self {
            only_new_connections: plan.shutdown.app_drains,
            watch: Watch::Off,
            watching: Time::ZERO,
            listening: None,
            restarted,
            looked: Time::ZERO,
            sampling: Sampling::new(Time::ZERO),
            connections: HashMap::new(),
            unsorted: Vec::new(),
            guesses: HashMap::new(),
            callers: Callers::default(),
            liveness: LivenessProbes::new(plan.containers.iter().filter_map(|container| container.liveness)),
            requests: Longest::default(),
            lost_events: None,
            work: None,
            arrivals_seen: 0,
        }
    }

    pub fn watch(&self) -> Watch {
        self.watch
    }

    pub fn set_watch(&mut self, watch: Watch, now: Time) {
        if self.watch == Watch::Off {
            (self.watching, self.sampling) = (now, Sampling::new(now));
        }
        if watch == Watch::Off {
            self.connections.clear();
        }
        (self.watch, self.work) = (watch, None);
    }

    pub fn kubelet_is_at(&mut self, address: IpAddr) {
        self.liveness.kubelet = Some(address);
    }

    /// Whether `closed` should be told of every connection now.
    pub fn wants_closes(&self) -> bool {
        self.is_stopping() || self.watch == Watch::Learn && self.sampling.is_open()
    }

    pub fn set_listening(&mut self, listening: bool, now: Time) {
        self.listening = listening.then(|| self.listening.unwrap_or(now));
    }

    /// Whatever was lost may have been traffic.
    pub fn lost_closes(&mut self, now: Time) {
        self.listening = self.listening.and(Some(now));
        self.lost_events = Some(now);
    }

    pub fn closed(&mut self, socket: Socket, now: Time) {
        self.sampling.heard();
        self.observe(socket, true, now);
        self.connections.remove(&socket.id);
    }

    /// `opened` is the connections accepted since the last call, less the agent's own.
    pub fn counted(&mut self, opened: f64, wall_clock: Duration, now: Time) {
        self.sampling.count(opened, wall_clock, now);
    }

    /// Takes every inbound connection that is open now.
    pub fn look(&mut self, open: impl IntoIterator<Item = Socket>, now: Time) {
        for socket in open {
            self.observe(socket, false, now);
        }
        // One that has just gone stays for a look, since word of its close may be on its way.
        let previous = std::mem::replace(&mut self.looked, now);
        self.connections.retain(|_, connection| connection.seen >= previous);

        self.guesses.clear();
        self.unsorted.sort_unstable_by_key(|arrival| arrival.at);
        for arrival in self.unsorted.drain(..).filter(|arrival| arrival.at >= self.watching) {
            self.arrivals_seen += 1;
            self.callers.arrive(arrival, self.listening);
        }
        self.callers.forget(now);
        self.restarted &= self.watch != Watch::Learn || now < self.watching + sampling::WINDOW;
        if self.watch == Watch::Work {
            self.work = Some(self.remaining_work(now));
        }
    }

    pub fn open_connections(&self) -> usize {
        self.connections.values().filter(|connection| connection.seen >= self.looked).count()
    }

    /// As of the last look.
    pub fn outlook(&self) -> Snapshot {
        Snapshot { arrivals: self.arrivals(self.looked), work: self.work.clone() }
    }

    fn arrivals(&self, now: Time) -> Arrivals {
        if self.restarted {
            return Arrivals::Unseen(WaitEnd::AgentRestarted);
        }
        if self.is_stopping() && self.listening.is_none() {
            return Arrivals::Unseen(WaitEnd::NoSockDiag);
        }
        let listened = self.listening.map_or(Duration::ZERO, |since| now.saturating_sub(since));
        let lost = self.lost_events.filter(|&at| now < at + MEMORY);
        match self.callers.slowest(self.listening, now) {
            Some(silence) => Arrivals::Silent(Silence {
                seen: lost.map_or(silence.seen, |at| silence.seen.min(now.saturating_sub(at))),
                ..silence
            }),
            None if self.sampling.missed_the_first || lost.is_some() => {
                Arrivals::Silent(Silence { caller: None, seen: listened, needed: rhythm::SILENCE_AFTER_ONE })
            }
            None => Arrivals::None,
        }
    }

    fn is_stopping(&self) -> bool {
        matches!(self.watch, Watch::Arrivals | Watch::Work)
    }

    fn observe(&mut self, socket: Socket, closed: bool, now: Time) {
        let caller = socket.peer.ip();
        match self.connections.entry(socket.id) {
            Entry::Vacant(entry) => {
                // When it began, not when it was noticed or closed.
                let at = now.saturating_sub(socket.since_in);
                let is_probe = self.watch == Watch::Learn && self.liveness.explains(&socket, at);
                // It will count when it sends something.
                let is_mute =
                    !closed && socket.segments_in == 0 && self.watch == Watch::Learn && !self.only_new_connections;
                if !is_probe && !is_mute {
                    self.unsorted.push(Arrival { at, caller, brief: closed });
                }
                let counts_from = if is_probe { at + PROBE_LENGTH } else { Time::ZERO };
                entry.insert(Box::new(Connection::new(socket, counts_from, now)));
            }
            Entry::Occupied(mut entry) => {
                let change = entry.get_mut().update(socket, closed, now);
                if let Some(requests) = change.requests.filter(|_| !self.only_new_connections) {
                    let guesses = self.guesses.entry(self.callers.knows(caller).then_some(caller)).or_default();
                    let times = requests.guessed().filter(|&at| guesses.keep(at)).chain([requests.last]);
                    self.unsorted.extend(times.map(|at| Arrival { at, caller, brief: false }));
                }
                if let Some(duration) = change.answered_after {
                    self.requests.record(duration, now);
                }
            }
        }
    }

    fn remaining_work(&mut self, now: Time) -> Work {
        let doubt = BENEFIT_OF_DOUBT.max(2 * self.requests.first());
        let marking = self.work.is_none();
        let mut work = Work { stayed_busy: self.work.take().unwrap_or_default().stayed_busy, ..Work::default() };
        for connection in self.connections.values_mut() {
            let working = connection.seen == now
                && match connection.activity() {
                    Activity::Busy => true,
                    Activity::Unknown(still) => still < doubt,
                    Activity::Idle => false,
                };
            connection.hold = match connection.hold {
                _ if marking && working => Hold::Yes { answered: false },
                Hold::StayedBusy if !marking => {
                    work.stayed_busy.add(connection.socket);
                    Hold::No
                }
                held @ Hold::Yes { .. } if working => held,
                _ => Hold::No,
            };
            if connection.hold != Hold::No {
                work.in_flight.add(connection.socket);
            }
        }
        work
    }
}
