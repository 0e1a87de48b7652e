//! How much of its full weight the pod's registry entry has, since the app's latest start.

use crate::Time;
use std::time::Duration;

/// The first weight, in hundredths. Callers take an entry with no weight for one of 1, so a new pod never
/// begins above its elders.
const FIRST: u8 = 1;
const FULL: u8 = 100;
/// Each change is a write that the registry passes on to every caller.
const STEP: u8 = 5;

#[derive(Clone, Copy, Debug)]
pub struct Ramp {
    percent: u8,
    /// When the weight began to rise under this agent, and from what.
    rising_since: Option<(Time, u8)>,
}

impl Ramp {
    pub const BEGINNING: Self = Self { percent: FIRST, rising_since: None };

    /// Goes on from where an earlier agent of the pod had come.
    pub fn resume(percent: u8) -> Self {
        Self { percent: percent.clamp(FIRST, FULL), rising_since: None }
    }

    pub fn percent(self) -> u8 {
        self.percent
    }

    /// The time counts from the moment that the pod is first listed.
    pub fn advance(&mut self, length: Duration, is_listed: bool, now: Time) {
        if is_listed && self.rising_since.is_none() {
            self.rising_since = Some((now, self.percent - self.percent % STEP));
        }
        let Some((since, from)) = self.rising_since else { return };
        let risen = (now.saturating_sub(since).as_millis() * u128::from(FULL)).checked_div(length.as_millis());
        let reached = risen.and_then(|risen| u8::try_from(risen).ok()).map_or(FULL, |risen| from.saturating_add(risen));
        self.percent = (reached - reached % STEP).clamp(self.percent, FULL);
    }
}
