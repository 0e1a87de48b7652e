//! Whether the node's tasks wait for a core in a stop.
//!
//! The kernel's pressure also counts a task that waits for its own CPU limit, however idle the node is. So it is
//! believed only while the cores are nearly full.

use crate::{Time, kernel::proc::CpuTicks};
use std::{collections::VecDeque, time::Duration};

/// A shorter time has too few of the kernel's ticks, and the default floor still has room for one verdict.
const PERIOD: Duration = Duration::from_secs(1);
/// A verdict covers up to this many periods, so that one pod's start doesn't fill it.
const READINGS_KEPT: usize = 3;
const NEARLY_FULL_PERCENT: u64 = 80;

#[derive(Default)]
pub struct Pressure {
    next_reading: Time,
    readings: VecDeque<CpuTicks>,
}

impl Pressure {
    /// For a stop that begins `now`.
    pub fn starting(ticks: Option<CpuTicks>, now: Time) -> Self {
        Self { next_reading: now + PERIOD, readings: ticks.into_iter().collect() }
    }

    pub fn is_due(&self, now: Time) -> bool {
        now >= self.next_reading
    }

    /// Returns as much of the kernel's `pressure` as is believed. With no `ticks` to compare, that is all of it.
    pub fn discount_idle_cores(&mut self, pressure: f64, ticks: Option<CpuTicks>, now: Time) -> f64 {
        self.next_reading = now + PERIOD;
        let Some((ticks, &oldest)) = ticks.zip(self.readings.front()) else { return pressure };
        self.readings.push_back(ticks);
        if self.readings.len() > READINGS_KEPT {
            self.readings.pop_front();
        }
        let busy = ticks.busy.saturating_sub(oldest.busy);
        let all = busy.saturating_add(ticks.idle.saturating_sub(oldest.idle));
        if busy > all.saturating_mul(NEARLY_FULL_PERCENT) / 100 { pressure } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(busy: u64, idle: u64) -> Option<CpuTicks> {
        Some(CpuTicks { busy: 9000 + busy, idle: 500 + idle })
    }

    #[test]
    fn pressure_counts_unless_the_cores_are_seen_to_have_room() {
        for (a_second_later, expected) in
            [(ticks(200, 0), 0.7), (ticks(170, 30), 0.7), (ticks(90, 110), 0.0), (None, 0.7)]
        {
            let mut pressure = Pressure::starting(ticks(0, 0), Time::ZERO);
            assert!(!pressure.is_due(PERIOD / 2) && pressure.is_due(PERIOD));
            assert_eq!(pressure.discount_idle_cores(0.7, a_second_later, PERIOD), expected, "{a_second_later:?}");
        }
    }

    #[test]
    fn cores_that_fill_late_in_a_stop_are_noticed_within_three_seconds() {
        let mut pressure = Pressure::starting(ticks(0, 0), Time::ZERO);
        for second in 1..=13_u64 {
            let ticks = ticks(200 * second.saturating_sub(10), 200 * second.min(10));
            assert_eq!(
                pressure.discount_idle_cores(0.7, ticks, Time::from_secs(second)) > 0.0,
                second == 13,
                "at {second} s"
            );
        }
    }
}
