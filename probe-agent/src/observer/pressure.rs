//! Whether the node's tasks wait for a core in a stop.
//!
//! The kernel's pressure also counts a task that waits for its own CPU limit, however idle the node is. So it is
//! believed only while the cores are nearly full.

use crate::{Time, kernel::proc::CpuTicks};
use std::time::Duration;

/// A shorter time has too few of the kernel's ticks, and the default floor still has room for one verdict.
const PERIOD: Duration = Duration::from_secs(1);
const NEARLY_FULL_PERCENT: u64 = 80;

#[derive(Default)]
pub struct Pressure {
    next_reading: Time,
    /// The first reading of this stop.
    first: Option<CpuTicks>,
}

impl Pressure {
    pub fn is_due(&self, now: Time) -> bool {
        now >= self.next_reading
    }

    /// Returns as much of the kernel's `pressure` as is believed. With no `ticks`, that is all of it.
    pub fn believed(&mut self, pressure: f64, ticks: Option<CpuTicks>, now: Time) -> f64 {
        self.next_reading = now + PERIOD;
        let Some(ticks) = ticks else { return pressure };
        let first = *self.first.get_or_insert(ticks);
        let busy = ticks.busy.saturating_sub(first.busy);
        let all = busy.saturating_add(ticks.idle.saturating_sub(first.idle));
        if busy > all.saturating_mul(NEARLY_FULL_PERCENT) / 100 { pressure } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pressure_counts_only_if_the_cores_have_been_nearly_full_since_the_stop_began() {
        let ticks = |busy: u64, idle: u64| Some(CpuTicks { busy: 9000 + busy, idle: 500 + idle });
        for (a_second_later, expected) in
            [(ticks(200, 0), 0.7), (ticks(170, 30), 0.7), (ticks(90, 110), 0.0), (None, 0.7)]
        {
            let mut pressure = Pressure::default();
            assert_eq!(pressure.believed(0.7, ticks(0, 0), Time::ZERO), 0.0);
            assert!(!pressure.is_due(PERIOD / 2) && pressure.is_due(PERIOD));
            assert_eq!(pressure.believed(0.7, a_second_later, PERIOD), expected, "{a_second_later:?}");
        }
    }
}
