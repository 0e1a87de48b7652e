//! How much of a tick's lateness the agent's own CPU limit explains.
//!
//! The runtime starts the agent's preStop hook within that limit. With a small one, that can use a whole second's quota.

use crate::Time;
use std::{collections::VecDeque, time::Duration};

/// The kubelet's default period for a CPU limit.
const PERIOD: Duration = Duration::from_millis(100);

pub struct Throttling {
    /// When the count of throttled periods was read, and what it was.
    readings: VecDeque<(Time, u64)>,
}

impl Throttling {
    /// `periods` is the cgroup's count at the agent's start.
    pub fn new(periods: u64) -> Self {
        Self { readings: [(Time::ZERO, periods)].into() }
    }

    /// The throttled time since the last reading before `due`. `periods` is the cgroup's count at `now`.
    pub fn since(&mut self, due: Time, now: Time, periods: u64) -> Duration {
        self.readings.push_back((now, periods));
        while self.readings.get(1).is_some_and(|&(read, _)| read <= due) {
            self.readings.pop_front();
        }
        let before = self.readings.front().map_or(periods, |&(_, periods)| periods);
        PERIOD.saturating_mul(periods.saturating_sub(before).try_into().unwrap_or(u32::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn throttling_explains_each_tick_that_it_made_late_and_no_later_one() {
        let mut throttling = Throttling::new(40);
        // The second look is throttled for 600 ms, so the third tick is late too. The last is late for another reason.
        for (due, now, periods, explained) in
            [(0, 1, 40, 0), (100, 700, 46, 600), (200, 701, 46, 600), (801, 802, 46, 0), (902, 1900, 46, 0)]
        {
            let [due, now, explained] = [due, now, explained].map(Duration::from_millis);
            assert_eq!(throttling.since(due, now, periods), explained, "at {now:?}");
        }
    }
}
