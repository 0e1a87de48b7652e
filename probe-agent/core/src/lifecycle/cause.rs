//! Why the app is stopping. The kubelet doesn't tell a hook, so the agent has to gather evidence.
//! The passing of time is no evidence: on a starved node the agent's own hook may be many seconds
//! late, or fail to run at all.

use crate::Time;
use std::{collections::BTreeSet, time::Duration};

/// An unanswered probe from longer ago than this is a socket that the app has leaked.
const RECENT_PROBE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Restart or deletion; not yet known.
    Unknown,
    /// Only the app's container is stopping, as far as the evidence goes. More of it may change that.
    Restart,
    /// The whole pod is ending. This is final.
    Deletion,
}

/// One piece of evidence. They are declared from the strongest to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clue {
    /// The agent's own hook has run, or the agent has had SIGTERM.
    PodEnding,
    /// A helper's hook was held together with the app's. The kubelet restarts containers one at a time.
    HelperStopping,
    /// The app has a probe that can restart it, and was failing its readiness probe before its hook came.
    ReadinessFailed,
    /// The app has still not answered a liveness probe from before its hook came.
    LivenessUnanswered,
    /// The app's hook has gone, so a longer drain would protect nothing.
    AppHookLost,
}

#[derive(Clone, Debug, Default)]
pub struct Clues(BTreeSet<Clue>);

impl Clues {
    pub fn add(&mut self, clue: Clue) {
        self.0.insert(clue);
    }

    pub fn withdraw(&mut self, clue: Clue) {
        self.0.remove(&clue);
    }

    /// An app that was only slow answers in the end, which withdraws this clue.
    pub fn note_unanswered_probe(&mut self, sent: Option<Time>, stop_began: Time) {
        if sent.is_some_and(|sent| sent < stop_began && stop_began <= sent + RECENT_PROBE) {
            self.add(Clue::LivenessUnanswered);
        } else {
            self.withdraw(Clue::LivenessUnanswered);
        }
    }

    /// The strongest clue decides.
    pub fn cause(&self) -> Cause {
        match self.0.first() {
            Some(Clue::PodEnding) => Cause::Deletion,
            Some(Clue::HelperStopping) | None => Cause::Unknown,
            Some(Clue::ReadinessFailed | Clue::LivenessUnanswered | Clue::AppHookLost) => Cause::Restart,
        }
    }
}
