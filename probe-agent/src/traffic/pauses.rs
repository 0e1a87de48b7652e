//! How long the app pauses inside a response, and so for how long a quiet connection may not be idle.

use super::recent::Longest;
use crate::Time;
use std::time::Duration;

/// The quiet times in one response.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pause {
    /// The length of the longest.
    pub length: Duration,
    /// How far the response had got when the last began.
    pub after: Progress,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub bytes: u64,
    pub pauses: u32,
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
    furthest: Progress,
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

    /// For how long a response that has got this far may yet go on.
    pub fn doubt(&self, progress: Progress) -> Duration {
        let suspected = if self.closes_idle { Duration::ZERO } else { self.suspected.doubt(progress) };
        self.seen.doubt(progress).max(suspected)
    }
}

impl Known {
    fn record(&mut self, pause: Pause, now: Time) {
        self.longest.record(pause.length, now);
        self.furthest.bytes = self.furthest.bytes.max(pause.after.bytes);
        self.furthest.pauses = self.furthest.pauses.max(pause.after.pauses);
    }

    /// A response that is past the furthest point at which any has paused is over.
    fn doubt(&self, progress: Progress) -> Duration {
        let may_pause = progress.bytes <= 2 * self.furthest.bytes && progress.pauses <= self.furthest.pauses;
        if may_pause { 2 * self.longest.get() } else { Duration::ZERO }
    }
}
