//! When to listen for closing connections while the pod serves. A listener slows every TCP close
//! on its node, so the agent listens in windows and otherwise reads one counter.

use crate::Time;
use std::time::Duration;

pub const WINDOW: Duration = Duration::from_secs(30);
/// Windows open on the wall clock, so that all the agents of a node listen at the same time.
const PERIOD: Duration = Duration::from_secs(300);
/// A pod this busy has shown enough, and pays the most for being listened to.
const EVENTS_PER_WINDOW: u32 = 20_000;

#[derive(Debug)]
pub struct Sampling {
    /// When the open window ends.
    until: Option<Time>,
    events: u32,
    period: u64,
    counted: Time,
    /// One for a quick change of much, and one for a slow change of little.
    rates: [Rate; 2],
    changed_before: bool,
    /// The window was opened by the first connections in a long time, which it has not seen.
    pub missed_the_first: bool,
}

/// New connections a second, smoothed.
#[derive(Debug, Default)]
struct Rate {
    seconds: f64,
    /// A change of fewer connections than this is noise.
    slack: f64,
    count: f64,
    time: f64,
    at_last_window: f64,
}

impl Sampling {
    pub fn new(now: Time) -> Self {
        Self {
            until: Some(now + WINDOW),
            events: 0,
            period: 0,
            counted: now,
            rates: [
                Rate { seconds: 3.0, slack: 5.0, ..Rate::default() },
                Rate { seconds: 30.0, slack: 0.8, ..Rate::default() },
            ],
            changed_before: false,
            missed_the_first: false,
        }
    }

    pub fn is_open(&self) -> bool {
        self.until.is_some()
    }

    pub fn heard(&mut self) {
        self.events = self.events.saturating_add(1);
    }

    /// `opened` is the connections accepted since the last call, less the agent's own.
    pub fn count(&mut self, opened: f64, wall_clock: Duration, now: Time) {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.counted, now));
        self.rates.iter_mut().for_each(|rate| rate.add(opened, elapsed));
        let period = wall_clock.as_secs() / PERIOD.as_secs();
        let due = std::mem::replace(&mut self.period, period) != period;
        // Twice in a row, as the kernel may count one of the agent's own before the agent does.
        let changed = self.rates.iter().any(Rate::has_changed);
        let changed = std::mem::replace(&mut self.changed_before, changed) && changed;
        let was_still = self.rates[1].at_last_window * self.rates[1].seconds < self.rates[1].slack / 2.0;

        match self.until {
            Some(until) if now >= until || self.events >= EVENTS_PER_WINDOW => {
                (self.until, self.missed_the_first, self.changed_before) = (None, false, false);
                self.rates.iter_mut().for_each(|rate| rate.at_last_window = rate.per_second());
            }
            None if changed || due && !was_still => {
                (self.until, self.events, self.missed_the_first) = (Some(now + WINDOW), 0, was_still);
            }
            _ => {}
        }
    }
}

impl Rate {
    fn add(&mut self, count: f64, elapsed: Duration) {
        let decay = (-elapsed.as_secs_f64() / self.seconds).exp();
        self.count = self.count * decay + count;
        self.time = self.time * decay + elapsed.as_secs_f64();
    }

    fn per_second(&self) -> f64 {
        self.count.max(0.0) / self.time.max(f64::EPSILON)
    }

    fn has_changed(&self) -> bool {
        (self.per_second() - self.at_last_window).abs() > self.at_last_window / 2.0 + self.slack / self.seconds
    }
}
