//! The longest durations of the recent past.

use crate::Time;
use std::time::Duration;

/// How long traffic is remembered: two sampling periods.
pub const MEMORY: Duration = Duration::from_secs(1200);

/// The longest duration of the last one to two `MEMORY`s, in constant space.
#[derive(Clone, Debug, Default)]
pub struct Longest {
    current_began: Time,
    current: Duration,
    previous: Duration,
}

impl Longest {
    pub fn record(&mut self, duration: Duration, now: Time) {
        if now >= self.current_began + MEMORY {
            self.previous = std::mem::take(&mut self.current);
            self.current_began = now;
        }
        self.current = self.current.max(duration);
    }

    pub fn get(&self) -> Duration {
        self.current.max(self.previous)
    }
}
