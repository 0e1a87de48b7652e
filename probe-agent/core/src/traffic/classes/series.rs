//! The calls of one caller that all have the same size. One address may be a monitor and a client at once, as a
//! cloud balancer is, and only their sizes tell the two apart.

use super::clockwork::{self, Call, LONGEST_UNWATCHED, SHORTEST_PERIOD};
use crate::{
    Time,
    traffic::{
        input::{arrival::Arrival, shape::Shape},
        visibility::coverage::Coverage,
    },
};
use std::time::Duration;

/// This many calls are enough for three monitors that take turns.
const CALLS_KEPT: usize = 10;
/// Every usual period of a monitor divides this one.
pub const COMMON_PERIOD: Duration = Duration::from_secs(60);
/// A monitor that no sampling window has shown for this long is looked for, or it would be forgotten.
const MONITOR_RECHECK_PERIOD: Duration = Duration::from_secs(660);

#[derive(Debug)]
pub struct Series {
    pub shape: Shape,
    pub kind: Kind,
    /// Some of the calls showed only in the close feed.
    brief: bool,
    /// The latest call whose time was a guess. Guesses are evenly spaced, so they would pass for clockwork.
    last_guess: Option<Time>,
    /// The latest calls, of which there is always at least one.
    calls: Vec<Call>,
    /// The latest calls that have been counted as a client's.
    counted_as_client: Vec<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Client,
    Monitor { gap: Duration },
    ExecProbe,
}

impl Series {
    pub fn new(arrival: &Arrival) -> Self {
        let Arrival { at, brief, is_one_of_several, shape, .. } = *arrival;
        let last_guess = is_one_of_several.then_some(at);
        Self {
            shape,
            kind: Kind::Client,
            brief,
            last_guess,
            calls: vec![Call { at, watched: false }],
            counted_as_client: vec![at],
        }
    }

    pub fn last(&self) -> Time {
        self.calls.last().map_or(Time::ZERO, |call| call.at)
    }

    pub fn calls(&self) -> usize {
        self.calls.len()
    }

    pub fn silence_seen(&self, coverage: &Coverage) -> Duration {
        coverage.silence_seen(self.last(), self.brief)
    }

    /// Whether the calls come too often to be any monitor's.
    pub fn is_busy(&self) -> bool {
        let span = self.last().saturating_sub(self.calls[0].at);
        self.calls.len() == CALLS_KEPT && span < SHORTEST_PERIOD * (CALLS_KEPT as u32 - 2)
    }

    pub fn add(&mut self, arrival: &Arrival, coverage: &Coverage) {
        let Arrival { at, shape, .. } = *arrival;
        self.brief |= arrival.brief;
        if arrival.is_one_of_several {
            self.last_guess = Some(at);
        }
        // A look may come before the answer is complete.
        if shape.answer >= self.shape.answer {
            self.shape = shape;
        }
        let call = Call { at: at.max(self.last()), watched: coverage.has_watched_since(self.last(), self.brief) };
        let stands_alone = |before: &Call, call: &Call| !call.watched && call.at > before.at + LONGEST_UNWATCHED;
        // A call that is far from both its neighbours tells nothing, and would push out those that do.
        if let [.., before, last] = &self.calls[..]
            && stands_alone(before, last)
            && stands_alone(last, &call)
        {
            self.calls.pop();
        } else if self.calls.len() == CALLS_KEPT {
            self.calls.remove(0);
        }
        self.calls.push(call);
        if self.counted_as_client.len() == 2 * CALLS_KEPT {
            self.counted_as_client.remove(0);
        }
        self.counted_as_client.push(at);
    }

    /// What the calls look like now. `probes` are the periods of the `exec` probes that could have made them.
    pub fn infer_kind(&self, probes: &[Duration]) -> Kind {
        if self.last_guess.is_some_and(|at| at >= self.calls[0].at) {
            return Kind::Client;
        }
        let was_a_probe = self.kind == Kind::ExecProbe;
        if !probes.is_empty() && clockwork::are_probes(&self.calls, probes).unwrap_or(was_a_probe) {
            return Kind::ExecProbe;
        }
        if self.is_busy() || self.shape.is_delivery() {
            return Kind::Client;
        }
        // The gap that it is known by may be a multiple of its period, so only a watched gap can refute it.
        if matches!(self.kind, Kind::Monitor { .. }) && self.calls.last().is_some_and(|call| !call.watched) {
            return self.kind;
        }
        clockwork::steady_gap(&self.calls).map_or(Kind::Client, |gap| Kind::Monitor { gap })
    }

    /// The calls that were counted as a client's, and are now to be taken back.
    pub fn take_calls_counted_as_client(&mut self) -> Vec<Time> {
        std::mem::take(&mut self.counted_as_client)
    }

    /// How long after the last call a moment of the close feed could confirm that this series is a monitor's.
    pub fn time_to_confirming_call(&self) -> Option<Duration> {
        if !self.brief || self.shape.is_delivery() {
            return None;
        }
        match self.kind {
            Kind::Monitor { gap } => Some(gap.mul_f64(MONITOR_RECHECK_PERIOD.div_duration_f64(gap).ceil())),
            Kind::ExecProbe => None,
            Kind::Client if self.has_no_known_gap() => Some(COMMON_PERIOD),
            Kind::Client => clockwork::likely_period(&self.calls),
        }
    }

    fn has_no_known_gap(&self) -> bool {
        self.calls.windows(2).all(|pair| !pair[1].watched && pair[1].at > pair[0].at + LONGEST_UNWATCHED)
    }
}
