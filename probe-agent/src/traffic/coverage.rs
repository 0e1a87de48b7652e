//! How well the arrivals on one route are known, and so how much of a silence has really been seen.

use super::recent::MEMORY;
use crate::Time;
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// Nothing is known of the time after this.
    pub until: Time,
    /// When arrivals were last lost. They may have been any caller's.
    pub lost_at: Option<Time>,
    /// Since when every close has been heard, if that holds now. The proxy needs no subscription.
    pub subscribed_since: Option<Time>,
}

impl Coverage {
    pub fn has_recent_loss(&self) -> bool {
        self.lost_at.is_some_and(|at| self.until < at + MEMORY)
    }

    /// Whether no arrival since `last` can have gone unnoticed. A `brief` caller shows only in a subscription.
    pub fn has_watched_since(&self, last: Time, brief: bool) -> bool {
        !brief || self.subscribed_since.is_some_and(|since| since <= last)
    }

    /// For how long a caller that was last seen at `last` is known to have been silent.
    pub fn silence_seen(&self, last: Time, brief: bool) -> Duration {
        let watched_since = if brief { self.subscribed_since.unwrap_or(self.until) } else { Time::ZERO };
        self.until.saturating_sub(last.max(watched_since).max(self.lost_at.unwrap_or_default()))
    }
}
