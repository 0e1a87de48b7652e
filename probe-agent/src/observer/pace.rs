//! When to look next. The pause follows what a look costs, so a pod with many connections is looked at less often.

use crate::{Time, traffic::Watch};
use std::time::Duration;

/// The pause after a look is this multiple of what it took, so a serving pod spends half a percent of a core.
const SERVING_PAUSE: u32 = 200;
const STOPPING_PAUSE: u32 = 4;
/// A stop spends 4% of a core instead of 20%, as long as that needs no longer a pause than `BRIEF_PAUSE`.
const THRIFTY_PAUSE: u32 = 25;
const BRIEF_PAUSE: Duration = Duration::from_millis(350);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Pace {
    next_look: Time,
    last_cost: Duration,
    /// Until this time, a pod that had no connection and has accepted none needs no listing.
    empty_until: Time,
}

impl Pace {
    pub fn is_due(&self, now: Time) -> bool {
        now >= self.next_look
    }

    pub fn look_at_once(&mut self) {
        self.next_look = Time::ZERO;
        self.may_have_connections();
    }

    pub fn look_by(&mut self, time: Time) {
        self.next_look = self.next_look.min(time);
    }

    /// `cpu_time` is how much of the time between `began` and `ended` the look spent on a core.
    pub fn record_look(&mut self, watch: Watch, began: Time, ended: Time, cpu_time: Duration) {
        // A serving pod's pause is so large a multiple that a wait for a core would blind it for seconds, and two calls
        // of a monitor between looks pass for a client's. In a stop, looking less often does ease a shortage of CPU.
        let cost = if watch == Watch::Learn { cpu_time } else { ended.saturating_sub(began) };
        // The lesser of two costs counts, because one look may simply have been descheduled.
        let usual_cost = cost.min(self.last_cost);
        self.last_cost = cost;
        let pause = if watch == Watch::Learn {
            usual_cost * SERVING_PAUSE
        } else {
            (usual_cost * STOPPING_PAUSE).max((usual_cost * THRIFTY_PAUSE).min(BRIEF_PAUSE))
        };
        self.next_look = ended + pause.min(LONGEST_PAUSE);
    }

    pub fn is_known_empty(&self, now: Time) -> bool {
        now < self.empty_until
    }

    pub fn note_empty_listing(&mut self, now: Time) {
        self.empty_until = now + LONGEST_PAUSE;
    }

    pub fn may_have_connections(&mut self) {
        self.empty_until = Time::ZERO;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_looks_at_every_tick_unless_looks_are_costly_and_then_pauses_only_briefly() {
        for (cost, pause) in [(2, 50), (10, 250), (50, 350), (200, 800)] {
            let cost = Duration::from_millis(cost);
            let mut pace = Pace::default();
            pace.record_look(Watch::Work, Time::ZERO, cost, cost);
            pace.record_look(Watch::Work, Time::ZERO, cost, cost);
            assert_eq!(pace.next_look - cost, Duration::from_millis(pause));
        }
    }

    #[test]
    fn a_look_can_be_brought_forward_but_not_put_off() {
        let cost = Duration::from_millis(10);
        for (by, due) in [(100, 100), (900, 260)] {
            let mut pace = Pace::default();
            pace.record_look(Watch::Arrivals, Time::ZERO, cost, cost);
            pace.record_look(Watch::Arrivals, Time::ZERO, cost, cost);
            pace.look_by(Time::from_millis(by));
            assert_eq!(pace.next_look, Time::from_millis(due));
        }
    }

    #[test]
    fn a_serving_pod_that_waits_for_a_core_is_looked_at_as_often_as_any() {
        let (took, cpu_time) = (Duration::from_millis(100), Duration::from_millis(1));
        let mut pace = Pace::default();
        pace.record_look(Watch::Learn, Time::ZERO, took, cpu_time);
        pace.record_look(Watch::Learn, Time::ZERO, took, cpu_time);
        assert_eq!(pace.next_look - took, Duration::from_millis(200));
    }
}
