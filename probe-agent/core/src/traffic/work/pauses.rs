//! How long the app pauses inside a response, and so for how long a quiet connection may not be idle.

use crate::{Time, traffic::visibility::recent::Longest};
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

/// The pauses of one port after which the app was seen to send more.
#[derive(Debug, Default)]
pub struct Pauses {
    longest: Longest,
    furthest: Progress,
}

impl Pauses {
    pub fn note(&mut self, pause: Pause, now: Time) {
        self.longest.record(pause.length, now);
        self.furthest.bytes = self.furthest.bytes.max(pause.after.bytes);
        self.furthest.pauses = self.furthest.pauses.max(pause.after.pauses);
    }

    /// For how long a response that has got this far may yet go on. It is over once it is past the furthest point at
    /// which any has paused.
    pub fn time_to_allow(&self, progress: Progress) -> Duration {
        let may_pause = progress.bytes <= 2 * self.furthest.bytes && progress.pauses <= self.furthest.pauses;
        if may_pause { 2 * self.longest.get() } else { Duration::ZERO }
    }
}
