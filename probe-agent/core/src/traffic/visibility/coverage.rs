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
    /// Since when every close has been heard, if that holds now. The proxy needs no close feed.
    pub feed_open_since: Option<Time>,
}

impl Coverage {
    pub fn note_close_feed(&mut self, is_open: bool, now: Time) {
        self.feed_open_since = is_open.then(|| self.feed_open_since.unwrap_or(now));
    }

    pub fn note_lost_closes(&mut self, now: Time) {
        if self.feed_open_since.is_some() {
            self.feed_open_since = Some(now);
        }
        self.lost_at = Some(now);
    }

    pub fn has_recent_loss(&self) -> bool {
        self.lost_at.is_some_and(|at| self.until < at + MEMORY)
    }

    /// Whether no arrival since `last` can have gone unnoticed. A `brief` caller shows only in the close feed.
    pub fn has_watched_since(&self, last: Time, brief: bool) -> bool {
        !brief || self.feed_open_since.is_some_and(|since| since <= last)
    }

    /// For how long a caller that was last seen at `last` is known to have been silent.
    pub fn silence_seen(&self, last: Time, brief: bool) -> Duration {
        let watched_since = if brief { self.feed_open_since.unwrap_or(self.until) } else { Time::ZERO };
        self.until.saturating_sub(last.max(watched_since).max(self.lost_at.unwrap_or_default()))
    }
}
