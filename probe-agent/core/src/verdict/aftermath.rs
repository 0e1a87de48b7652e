//! Follows the pod from just before SIGTERM until its app has ended.

use super::{
    resets::{NOTICE_DELAY, ResetLedger, Resets},
    suspect::{Closing, Suspect, said_farewell},
};
use crate::{
    Time,
    traffic::{Awaited, Ending},
};
use lull_plan::{ClientConnection, HoldReason, Verdict};
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

/// A client in the cluster answers a close within this time, and a server that the pod calls within the next.
const CLIENT_REPLY: Duration = Duration::from_millis(100);
const SERVER_REPLY: Duration = Duration::from_secs(2);
/// A suspect is judged this long after its close, when any close of its port and of its fellows has shown.
const TIME_TO_JUDGE: Duration = Duration::from_millis(400);
/// Busy callers that have not heard of the stop come back within this time, and are refused.
const TIME_TO_COME_BACK: Duration = Duration::from_millis(500);
/// Looks come as fast as they can for this long, in which most apps have had SIGTERM and acted on it.
const CLOSE_WATCH: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct Aftermath {
    pub began: Time,
    /// When each port that still listens was last seen to.
    listening: BTreeMap<u16, Time>,
    closed: BTreeMap<u16, Closing>,
    /// The suspects whose client may have closed first, until the next look shows whether it did.
    new_suspects: Vec<Suspect>,
    suspects: Vec<Suspect>,
    /// The idle plain connections that the app has just closed, each with the time. A request that crosses such a close
    /// gets a reset, which wipes out the pod's trace of the connection.
    closed_idle: Vec<(ClientConnection, Time)>,
    wiped_out: u64,
    app_says_farewell: bool,
    resets: ResetLedger,
    /// The ports on which clients were connecting at the last look.
    connecting: BTreeSet<u16>,
    /// Busy callers have been calling since the watch began.
    had_busy_callers: bool,
    verdict: Verdict,
}

/// What one look shows.
pub struct Sighting<'a> {
    /// The ports that carry traffic and listen.
    pub listening: &'a BTreeSet<u16>,
    /// The closed connections on which the pod sent the first FIN. `None` if they were not listed.
    pub closed_by_the_pod: Option<&'a BTreeSet<ClientConnection>>,
    /// It must be read last. `None` where the counters are not the pod's alone.
    pub resets: Option<Resets>,
}

impl Aftermath {
    pub fn begin(sighting: &Sighting, now: Time) -> Self {
        let mut aftermath = Self {
            began: now,
            listening: BTreeMap::new(),
            closed: BTreeMap::new(),
            new_suspects: Vec::new(),
            suspects: Vec::new(),
            closed_idle: Vec::new(),
            wiped_out: 0,
            app_says_farewell: false,
            resets: ResetLedger::default(),
            connecting: BTreeSet::new(),
            had_busy_callers: false,
            verdict: Verdict::default(),
        };
        aftermath.note_look(sighting, now);
        aftermath
    }

    /// The shorter the time between two looks, the better a farewell stands out from the traffic before it.
    pub fn wants_quick_looks(&self, now: Time) -> bool {
        now < self.began + CLOSE_WATCH
    }

    /// Whether the next look should list the connections that the pod closed first.
    pub fn asks_who_closed(&self) -> bool {
        !self.new_suspects.is_empty() || !self.closed_idle.is_empty()
    }

    pub fn note_close(&mut self, ending: &Ending, now: Time) {
        let suspect = Suspect::of(ending, now);
        // A plain client has nothing to say after a close but a request.
        if !ending.is_plain || !ending.is_clients || suspect.is_some() {
            self.resets.excuse_until(now + CLIENT_REPLY);
        } else if ending.before.is_some_and(|before| before.bytes_in == ending.socket.bytes_in) {
            self.closed_idle.push((ending.socket.into(), now));
        }
        self.app_says_farewell |= !ending.is_plain && ending.is_clients && said_farewell(ending);
        match suspect {
            Some(suspect) if suspect.has_closed_both_ways => self.new_suspects.push(suspect),
            suspect => self.suspects.extend(suspect),
        }
    }

    /// Takes the close of a connection that is no client's, such as one that the app had made.
    pub fn note_other_close(&mut self, now: Time) {
        self.resets.excuse_until(now + SERVER_REPLY);
    }

    /// Takes what was lost on connections whose end the kernel has not shown.
    pub fn add(&mut self, cut: u32, unclear: u32) {
        self.verdict.cut = self.verdict.cut.saturating_add(cut);
        self.verdict.unclear = self.verdict.unclear.saturating_add(unclear);
    }

    /// Until when the agent should stay, to tell callers that went elsewhere from a balancer that still lags.
    pub fn needs_time_until(&self, now: Time) -> Time {
        if self.had_busy_callers { self.first_port_closed().unwrap_or(now) + TIME_TO_COME_BACK } else { now }
    }

    pub fn note_arrivals(&mut self, awaited: &[Awaited]) {
        self.had_busy_callers |= awaited.iter().any(|it| it.is_busy() && it.goes_on == Some(true));
        let connecting = awaited.iter().filter(|it| it.traffic.reason == HoldReason::NewConnections);
        self.connecting = connecting.filter(|it| it.goes_on == Some(true)).map(|it| it.traffic.port).collect();
    }

    pub fn note_look(&mut self, sighting: &Sighting, now: Time) {
        for (port, open_at) in self.listening.extract_if(.., |port, _| !sighting.listening.contains(port)) {
            self.closed.insert(port, Closing { open_at, closed_by: now });
            self.verdict.still_connecting |= self.connecting.contains(&port);
        }
        self.listening.extend(sighting.listening.iter().map(|&port| (port, now)));
        if let Some(counters) = sighting.resets {
            self.resets.note_counters(counters, now);
        }
        // Whoever closes first keeps a trace of the connection, unless a reset has wiped it out.
        let client_closed_first = |suspect: &Suspect| {
            sighting.closed_by_the_pod.is_some_and(|closed| !closed.contains(&suspect.connection))
                && !self.resets.may_have_sent_since(suspect.closed_at)
        };
        self.suspects.extend(self.new_suspects.drain(..).filter(|suspect| !client_closed_first(suspect)));
        if let Some(closed) = sighting.closed_by_the_pod {
            let gone = self.closed_idle.extract_if(.., |(idle, _)| !closed.contains(idle));
            // A client's own reset wipes it out too.
            self.wiped_out += gone.filter(|&(_, closed_at)| self.resets.may_have_sent_since(closed_at)).count() as u64;
        }
        self.closed_idle.retain(|&(_, closed_at)| now < closed_at + TIME_TO_JUDGE);
        self.resets.settle(now.saturating_sub(2 * NOTICE_DELAY), self.first_port_closed());
        self.judge_suspects(now.saturating_sub(TIME_TO_JUDGE));
    }

    /// When the first port may have closed.
    pub fn first_port_closed(&self) -> Option<Time> {
        self.closed.values().map(|closing| closing.open_at).min()
    }

    /// Call it once the app has ended, after a last look. `still_open` are the connections whose close has not been
    /// heard, and `routine_calls` is how many probes and monitors can have been refused.
    pub fn end(mut self, still_open: impl Iterator<Item = Ending>, routine_calls: u32, now: Time) -> Verdict {
        self.suspects.extend(still_open.filter_map(|ending| Suspect::of(&ending, now)));
        self.judge_suspects(now);
        self.resets.settle(now, self.first_port_closed());
        let count = |count: u64| u32::try_from(count).unwrap_or(u32::MAX);
        let Resets { sent, aborts } = self.resets.unexplained;
        let crossed = self.wiped_out.clamp(aborts, sent.max(aborts));
        // Datagrams, and the clients of the proxy and of a helper, have no port of the app's that would have closed.
        let still_called = self.connecting.iter().any(|port| !self.closed.contains_key(port));
        Verdict {
            cut: self.verdict.cut.saturating_add(count(crossed)),
            refused: count(sent.saturating_sub(crossed)).saturating_sub(routine_calls),
            still_connecting: self.verdict.still_connecting || still_called,
            ..self.verdict
        }
    }

    fn judge_suspects(&mut self, closed_until: Time) {
        for suspect in self.suspects.extract_if(.., |suspect| suspect.closed_at <= closed_until) {
            // While its port listens the app is not exiting, and closes a connection because it means to.
            let port = self.closed.get(&suspect.connection.port);
            let port = port.filter(|port| suspect.closed_at + NOTICE_DELAY >= port.open_at);
            let was_polite =
                |port: &Closing| suspect.outlived(*port) || (self.app_says_farewell && suspect.ended_with_output());
            if suspect.is_unanswered {
                self.verdict.cut = self.verdict.cut.saturating_add(1);
            } else if port.is_some_and(|port| !was_polite(port)) {
                self.verdict.unclear = self.verdict.unclear.saturating_add(1);
            }
        }
    }
}
