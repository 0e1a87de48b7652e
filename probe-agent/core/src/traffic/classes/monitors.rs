//! Tells monitors and `exec` probes from clients, for the kernel's arrivals and the proxy's alike.

use super::{
    clockwork::LONGEST_UNWATCHED,
    series::{COMMON_PERIOD, Kind, Series},
};
use crate::{
    Time,
    traffic::{
        input::{
            arrival::{Arrival, CallerId, MOST_CALLERS, Route},
            shape::Shape,
        },
        visibility::{coverage::Coverage, recent::MEMORY},
    },
};
use lull_plan::CallerRules;
use std::{collections::BTreeMap, time::Duration};

/// A caller keeps its smallest requests, since a health check is about the smallest that a balancer sends.
const MAX_SERIES_PER_CALLER: usize = 8;
/// A caller with more sizes than this is a client, whatever else it may be.
const MAX_SERIES_OF_A_POSSIBLE_MONITOR: usize = 2;
/// More possible monitors than this are a crowd of visitors, and not worth opening the close feed for.
const MAX_POSSIBLE_MONITORS: usize = 8;
/// The agent opens the close feed only at a tick, so it begins this long before a call is due.
const FEED_LEAD_TIME: Duration = Duration::from_millis(1300);
/// A monitor that counts each period from its last call falls behind, by up to this share of it.
const DRIFT: f64 = 0.1;
const MOST_DRIFT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Monitors {
    by_caller: BTreeMap<(CallerId, Route), Vec<Series>>,
    recognises_monitors: bool,
    exec_probes: Vec<Duration>,
}

/// What an arrival has turned out to be.
pub enum Classification {
    Client,
    /// `retract` has the earlier calls of the same series that were taken for a client's.
    NoClient {
        retract: Vec<Time>,
    },
}

impl Monitors {
    pub fn new(rules: &CallerRules) -> Self {
        let periods = rules.exec_probes.iter().map(|probe| probe.period);
        let exec_probes = if rules.in_pod_calls_are_traffic { Vec::new() } else { periods.collect() };
        Self { by_caller: BTreeMap::new(), recognises_monitors: !rules.monitors_are_traffic, exec_probes }
    }

    pub fn classify(&mut self, arrival: &Arrival, coverage: &Coverage) -> Classification {
        let key = (arrival.caller, arrival.route);
        let Some(place) = self.add(arrival, coverage) else {
            return Classification::Client;
        };
        let kind =
            self.by_caller.get(&key).and_then(|all| all.get(place)).map(|series| self.kind_of(series, arrival.route));
        let Some((series, kind)) = self.by_caller.get_mut(&key).and_then(|all| all.get_mut(place)).zip(kind) else {
            return Classification::Client;
        };
        series.kind = kind;
        if kind == Kind::Client {
            return Classification::Client;
        }
        let mut retract = series.take_calls_counted_as_client();
        retract.pop();
        Classification::NoClient { retract }
    }

    /// Whether a request of this size from this caller is a monitor's or a probe's.
    pub fn is_monitor_request(&self, caller: CallerId, route: Route, shape: Shape) -> bool {
        let mut all = self.by_caller.get(&(caller, route)).into_iter().flatten();
        all.any(|series| series.kind != Kind::Client && series.shape.asks_like(shape))
    }

    pub fn shapes_of(&self, caller: CallerId, route: Route) -> impl Iterator<Item = Shape> {
        let all = self.by_caller.get(&(caller, route));
        // A caller that there was no room for may have asked anything.
        all.into_iter().flatten().map(|series| series.shape).chain(all.is_none().then(Shape::default))
    }

    /// The series that are not a client's.
    pub fn recognised(&self) -> impl Iterator<Item = (CallerId, Route, &Series)> {
        let all =
            self.by_caller.iter().flat_map(|(&(id, route), all)| all.iter().map(move |series| (id, route, series)));
        all.filter(|(.., series)| series.kind != Kind::Client)
    }

    /// Whether a call that would confirm a monitor is due about now. `missed_at` is when an unknown caller came.
    pub fn expects_a_call(&self, missed_at: Option<Time>, now: Time) -> bool {
        if !self.recognises_monitors || self.by_caller.len() > MAX_POSSIBLE_MONITORS {
            return false;
        }
        let is_due = |last: Time, gap: Duration| {
            (last + gap..=last + gap + FEED_LEAD_TIME + gap.mul_f64(DRIFT).min(MOST_DRIFT))
                .contains(&(now + FEED_LEAD_TIME))
        };
        let mut possible_monitors =
            self.by_caller.values().filter(|all| all.len() <= MAX_SERIES_OF_A_POSSIBLE_MONITOR).flatten();
        // The kernel's count shows a connection up to two ticks late.
        missed_at.is_some_and(|at| is_due(at.saturating_sub(2 * FEED_LEAD_TIME), COMMON_PERIOD))
            || possible_monitors
                .any(|series| series.time_to_confirming_call().is_some_and(|gap| is_due(series.last(), gap)))
    }

    pub fn forget(&mut self, now: Time) {
        self.by_caller.retain(|_, all| {
            all.retain(|series| now <= series.last() + MEMORY);
            !all.is_empty()
        });
    }

    fn kind_of(&self, series: &Series, route: Route) -> Kind {
        let probes = if route == Route::Inside { &self.exec_probes[..] } else { &[] };
        match series.infer_kind(probes) {
            Kind::Monitor { .. } if !self.recognises_monitors || self.is_sent_by_busy_clients(series.shape) => {
                Kind::Client
            }
            kind => kind,
        }
    }

    /// A caller that asks what busy clients ask, and gets what they get, is one of them however regular it is.
    fn is_sent_by_busy_clients(&self, shape: Shape) -> bool {
        self.by_caller.values().flatten().any(|series| series.shape.is_twin_of(shape) && series.is_busy())
    }

    /// Returns the place of the arrival's series among its caller's, unless there is no room for it.
    fn add(&mut self, arrival: &Arrival, coverage: &Coverage) -> Option<usize> {
        let shape = arrival.shape;
        let key = (arrival.caller, arrival.route);
        if self.by_caller.len() >= MOST_CALLERS && !self.by_caller.contains_key(&key) {
            self.drop_least_known_caller();
        }
        let all = self.by_caller.entry(key).or_default();
        if let Some(place) = all.iter().position(|series| series.shape.asks_like(shape)) {
            all[place].add(arrival, coverage);
            return Some(place);
        }
        if all.len() == MAX_SERIES_PER_CALLER {
            let is_stale = |series: &Series| arrival.at > series.last() + LONGEST_UNWATCHED;
            let (place, _) = (all.iter().enumerate())
                .filter(|(_, series)| series.kind == Kind::Client)
                .filter(|(_, series)| is_stale(series) || series.shape.request > shape.request)
                .max_by_key(|(_, series)| series.shape.request)?;
            all.swap_remove(place);
        }
        all.push(Series::new(arrival));
        Some(all.len() - 1)
    }

    fn drop_least_known_caller(&mut self) {
        let worth = |series: &Series| (series.kind != Kind::Client, series.calls() > 1, series.last());
        let least = self.by_caller.iter().min_by_key(|(_, all)| all.iter().map(worth).max());
        if let Some((&key, _)) = least {
            self.by_caller.remove(&key);
        }
    }
}
