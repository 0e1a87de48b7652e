//! The lull rule for a kernel that refuses `sock_diag`. `/proc/net` counts the connections that the pod accepts and lists
//! those that are open, but shows neither who made a brief one nor whether an open one is in use.
//!
//! So the wait lasts while any client is connected, and until the accepts beyond the kubelet's probes have stopped.

use super::{Arrivals, Reading, RequestKind, SILENCE_IN_MEAN_GAPS, Snapshot, TrafficDetails, Watch, Work};
use crate::Time;
use lull_plan::{ClientConnection, HoldReason, Plan, Silence};
use std::{collections::BTreeMap, time::Duration};

/// Callers can't be told apart, so a busy one may hide a sparse one.
const SHORTEST_SILENCE: Duration = Duration::from_secs(5);
/// The time constant with which the rate of accepts is forgotten.
const MEMORY_SECONDS: f64 = 300.0;
/// Clients are taken to be still connecting for this long after an accept.
const STILL_CONNECTING: Duration = Duration::from_secs(3);
/// A connection that has been open for less than this may be a probe's.
const BRIEF: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug)]
pub struct CoarseConnection {
    pub connection: ClientConnection,
    /// Bytes wait to be read by the app, or to be acknowledged by the client.
    pub queued: bool,
    /// The app answered the client's last message at once.
    pub is_answered: bool,
}

#[derive(Debug, Default)]
pub struct CoarseTraffic {
    /// The periods of the kubelet's probes. Only readiness probes go on in a stop.
    readiness_periods: Vec<Duration>,
    liveness_periods: Vec<Duration>,
    /// A connection that was made more than this before a stop is a pool's, and its end is not waited for.
    longest_request: Duration,
    /// How many probes are due and have yet to be accepted.
    probes_due: f64,
    weighted_accepts: f64,
    weighted_seconds: f64,
    looked_at: Option<Time>,
    stop_began: Option<Time>,
    last_accept: Option<Time>,
    last_connected: Option<Time>,
    /// Each with when it was first seen.
    open: BTreeMap<ClientConnection, (Time, CoarseConnection)>,
}

impl CoarseTraffic {
    pub fn new(plan: &Plan) -> Self {
        let containers = || plan.containers.iter();
        let readiness = containers().filter_map(|it| it.readiness.as_ref()).filter(|probe| probe.port().is_some());
        Self {
            readiness_periods: readiness.map(|probe| probe.period).collect(),
            liveness_periods: containers().filter_map(|it| Some(it.liveness?.period)).collect(),
            longest_request: plan.shutdown.limits.timeout,
            ..Self::default()
        }
    }

    /// `accepted` counts the connections since the last look that the agent did not make, and `open` has the clients'.
    pub fn note_look(&mut self, accepted: f64, open: Vec<CoarseConnection>, watch: Watch, now: Time) {
        let elapsed = now.saturating_sub(self.looked_at.replace(now).unwrap_or(now));
        self.stop_began = watch.is_stopping().then(|| self.stop_began.unwrap_or(now));
        let from_clients = self.subtract_probes(accepted, elapsed);
        if from_clients > 0.0 {
            self.last_accept = Some(now);
        }
        if self.stop_began.is_none() {
            let decay = (-elapsed.as_secs_f64() / MEMORY_SECONDS).exp();
            self.weighted_accepts = self.weighted_accepts * decay + from_clients;
            self.weighted_seconds = self.weighted_seconds * decay + elapsed.as_secs_f64();
        }
        let first_seen = |it: &CoarseConnection| self.open.get(&it.connection).map_or(now, |&(first, _)| first);
        self.open = open.into_iter().map(|it| (it.connection, (first_seen(&it), it))).collect();
        if self.open.values().any(|&(first, _)| now >= first + BRIEF) {
            self.last_connected = Some(now);
        }
    }

    /// Call it only in a stop.
    pub fn reading(&self, watch: Watch, now: Time) -> Reading {
        let began = self.stop_began.unwrap_or(now);
        let last_request = self.last_accept.max(self.last_connected);
        let silence = Silence {
            caller: None,
            seen: now.saturating_sub(last_request.unwrap_or_default().max(began)),
            needed: self.silence_needed(),
        };
        let is_connecting = self.last_accept.is_some_and(|at| now < at + STILL_CONNECTING);
        let doubt = if self.open.is_empty() { HoldReason::SparseCallers } else { HoldReason::OldConnections };
        let doubt = (!is_connecting && silence.seen < silence.needed).then_some(doubt);
        Reading {
            snapshot: Snapshot {
                arrivals: Arrivals::Silent(silence),
                work: (watch == Watch::Work).then(|| self.work(began)),
            },
            details: TrafficDetails { is_coarse: true, doubt, last_request, ..TrafficDetails::default() },
        }
    }

    /// The count is right even where a client's call is taken for a probe, since that probe is then taken for a client's.
    fn subtract_probes(&mut self, accepted: f64, elapsed: Duration) -> f64 {
        let liveness = self.liveness_periods.iter().filter(|_| self.stop_began.is_none());
        let periods: Vec<&Duration> = self.readiness_periods.iter().chain(liveness).collect();
        // Each probe may come at any time in its period.
        let room = periods.len() as f64;
        self.probes_due += periods.iter().map(|&&period| elapsed.div_duration_f64(period)).sum::<f64>();
        let probes = accepted.min((self.probes_due + room).floor());
        self.probes_due = (self.probes_due - probes).min(room);
        accepted - probes
    }

    fn silence_needed(&self) -> Duration {
        if self.weighted_accepts < 0.5 {
            return SHORTEST_SILENCE;
        }
        let mean_gap = self.weighted_seconds / self.weighted_accepts;
        SHORTEST_SILENCE.max(Duration::from_secs_f64(SILENCE_IN_MEAN_GAPS * mean_gap))
    }

    fn work(&self, stop_began: Time) -> Work {
        let mut work = Work::default();
        for &(first_seen, CoarseConnection { connection, queued, is_answered }) in self.open.values() {
            if queued || (!is_answered && first_seen + self.longest_request >= stop_began) {
                work.add(connection, RequestKind::Ordinary);
            }
        }
        work
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STOP: u64 = 100;

    fn connection(port: u16, is_answered: bool) -> CoarseConnection {
        let connection = ClientConnection { peer: ([10, 0, 0, 9], port).into(), port: 8080 };
        CoarseConnection { connection, queued: false, is_answered }
    }

    /// Looks each second at a pod with a readiness probe every 2 s, and returns how long into the stop the wait ends.
    fn wait(accepted: impl Fn(u64) -> bool, open: impl Fn(u64) -> Vec<CoarseConnection>) -> Option<u64> {
        let mut traffic = CoarseTraffic { readiness_periods: vec![Duration::from_secs(2)], ..CoarseTraffic::default() };
        (0..STOP + 30).find_map(|second| {
            let (now, watch) = (Time::from_secs(second), if second < STOP { Watch::Learn } else { Watch::Arrivals });
            let count = u8::from(accepted(second)) + u8::from(second % 2 == 1);
            traffic.note_look(count.into(), open(second), watch, now);
            let Arrivals::Silent(silence) = traffic.reading(watch, now).snapshot.arrivals else { return None };
            (second >= STOP && silence.seen >= silence.needed).then(|| second - STOP)
        })
    }

    #[test]
    fn the_wait_ends_once_only_probes_come_and_no_client_is_connected() {
        let nobody = |_| Vec::new();
        assert_eq!(wait(|_| false, nobody), Some(5));
        assert_eq!(wait(|second| second <= STOP + 8, nobody), Some(8 + 15));
        assert_eq!(wait(|second| second % 7 == 0 && second < STOP, nobody), None);
        assert_eq!(
            wait(|_| false, |second| Vec::from_iter((second <= STOP + 9).then(|| connection(1, true)))),
            Some(14)
        );
    }

    #[test]
    fn the_drain_is_for_unanswered_connections_that_are_too_young_to_be_a_pools() {
        let mut traffic = CoarseTraffic { longest_request: Duration::from_secs(60), ..CoarseTraffic::default() };
        traffic.note_look(0.0, vec![connection(1, false)], Watch::Learn, Time::ZERO);
        let now = Time::from_secs(STOP);
        traffic.note_look(0.0, vec![connection(1, false), connection(2, true), connection(3, false)], Watch::Work, now);
        let work = traffic.reading(Watch::Work, now).snapshot.work.unwrap();
        assert_eq!(work.in_flight.first, [connection(3, false).connection]);
    }
}
