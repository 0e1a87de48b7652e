//! How long the app pauses inside a response, and so for how long a quiet connection may not be idle.

use super::recent::Longest;
use crate::Time;
use std::time::Duration;

/// A quiet time in one response, after the app had sent this many bytes of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pause {
    pub length: Duration,
    pub sent_before: u64,
}

/// The pauses of one port.
#[derive(Debug, Default)]
pub struct Pauses {
    /// The app was seen to go on after these.
    seen: Known,
    /// After these the connection went unheard, and its caller is one that never keeps a connection.
    suspected: Known,
    /// A quiet connection was heard to close with nothing more said, so one that goes unheard proves nothing.
    closes_idle: bool,
}

#[derive(Debug, Default)]
struct Known {
    longest: Longest,
    most_sent_before: u64,
}

impl Pauses {
    pub fn note(&mut self, pause: Pause, now: Time) {
        self.seen.record(pause, now);
    }

    pub fn suspect(&mut self, pause: Pause, now: Time) {
        self.suspected.record(pause, now);
    }

    pub fn note_idle_close(&mut self) {
        self.closes_idle = true;
    }

    /// Whether hearing the next close of a quiet connection would settle a suspicion.
    pub fn wants_to_hear_a_close(&self) -> bool {
        !self.closes_idle && self.seen.longest.get().is_zero() && !self.suspected.longest.get().is_zero()
    }

    /// For how long a response that has sent this much may yet go on.
    pub fn doubt(&self, sent: u64) -> Duration {
        let suspected = if self.closes_idle { Duration::ZERO } else { self.suspected.doubt(sent) };
        self.seen.doubt(sent).max(suspected)
    }
}

impl Known {
    fn record(&mut self, pause: Pause, now: Time) {
        self.longest.record(pause.length, now);
        self.most_sent_before = self.most_sent_before.max(pause.sent_before);
    }

    /// A response that is well past the point at which any has paused is over.
    fn doubt(&self, sent: u64) -> Duration {
        if sent <= 2 * self.most_sent_before { 2 * self.longest.get() } else { Duration::ZERO }
    }
}
