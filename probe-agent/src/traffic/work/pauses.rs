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

/// The pauses of one port.
#[derive(Debug, Default)]
pub struct Pauses {
    /// The pauses after which the app was seen to send more.
    seen: PauseHistory,
    /// The quiet times after which a connection vanished, although its caller never keeps an idle one.
    suspected: PauseHistory,
    /// A quiet connection was heard to close with nothing more said, so one that goes unheard proves nothing.
    closes_idle: bool,
}

#[derive(Debug, Default)]
struct PauseHistory {
    longest: Longest,
    furthest: Progress,
}

impl Pauses {
    pub fn note(&mut self, pause: Pause, now: Time) {
        self.seen.record(pause, now);
    }

    pub fn note_suspected(&mut self, pause: Pause, now: Time) {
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
    pub fn time_to_allow(&self, progress: Progress) -> Duration {
        let suspected = if self.closes_idle { Duration::ZERO } else { self.suspected.time_to_allow(progress) };
        self.seen.time_to_allow(progress).max(suspected)
    }
}

impl PauseHistory {
    fn record(&mut self, pause: Pause, now: Time) {
        self.longest.record(pause.length, now);
        self.furthest.bytes = self.furthest.bytes.max(pause.after.bytes);
        self.furthest.pauses = self.furthest.pauses.max(pause.after.pauses);
    }

    /// A response that is past the furthest point at which any has paused is over.
    fn time_to_allow(&self, progress: Progress) -> Duration {
        let may_pause = progress.bytes <= 2 * self.furthest.bytes && progress.pauses <= self.furthest.pauses;
        if may_pause { 2 * self.longest.get() } else { Duration::ZERO }
    }
}
