//! The longest durations of the recent past.

use crate::Time;
use std::time::Duration;

/// How long traffic is remembered: two sampling periods.
pub const MEMORY: Duration = Duration::from_secs(600);

/// The two longest durations of the last one to two `MEMORY`s, in constant space.
#[derive(Clone, Debug, Default)]
pub struct Longest {
    current_began: Time,
    /// Each pair has the longest first.
    current: [Duration; 2],
    previous: [Duration; 2],
}

impl Longest {
    pub fn record(&mut self, duration: Duration, now: Time) {
        if now >= self.current_began + MEMORY {
            self.previous = std::mem::take(&mut self.current);
            self.current_began = now;
        }
        let [first, second] = self.current;
        if duration > first {
            self.current = [duration, first];
        } else if duration > second {
            self.current = [first, duration];
        }
    }

    pub fn first(&self) -> Duration {
        self.current[0].max(self.previous[0])
    }

    pub fn second(&self) -> Duration {
        let lesser_first = self.current[0].min(self.previous[0]);
        lesser_first.max(self.current[1]).max(self.previous[1])
    }
}
