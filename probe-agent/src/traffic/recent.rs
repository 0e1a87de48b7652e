use crate::Time;
use std::time::Duration;

/// How long traffic is remembered: two sampling periods.
pub const MEMORY: Duration = Duration::from_secs(600);

/// The two longest durations of the last one to two `MEMORY`s, in constant space.
#[derive(Clone, Debug, Default)]
pub struct Longest {
    began: Time,
    current: [Duration; 2],
    previous: [Duration; 2],
}

impl Longest {
    pub fn record(&mut self, duration: Duration, now: Time) {
        if now >= self.began + MEMORY {
            *self = Self { began: now, current: Default::default(), previous: self.current };
        }
        let [first, second] = self.current;
        self.current = [first.max(duration), second.max(first.min(duration))];
    }

    pub fn first(&self) -> Duration {
        self.current[0].max(self.previous[0])
    }

    pub fn second(&self) -> Duration {
        self.current[0].min(self.previous[0]).max(self.current[1]).max(self.previous[1])
    }
}
