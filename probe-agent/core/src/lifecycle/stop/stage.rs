//! The phases of a stop, each with what only it needs.

use crate::{
    Time,
    lifecycle::{messages::Job, phase::Phase},
    traffic::Work,
};
use lull_plan::WaitEnd;

#[derive(Clone, Debug)]
pub enum Stage {
    Leaving(Leave),
    Waiting {
        /// When the wait first began. It is kept through a drain that traffic undoes.
        wait_began: Time,
        /// The reason to report if the wait runs to `maxWait`.
        at_limit: WaitEnd,
    },
    Draining {
        wait_began: Time,
        /// Whether the checks of `until` have yet to pass.
        checking: bool,
        /// The work in flight when it was last seen.
        work: Work,
    },
    Finishing {
        /// The place of the `beforeExit` action that runs. `None` once all are done.
        action: Option<usize>,
    },
    /// The app may have SIGTERM. If it drains itself it may still call its helpers, so they stay.
    Released,
    /// The containers that outlive the app wait for its exit.
    Exiting {
        /// The helpers that need not wait for the app's exit.
        free_helpers: Vec<String>,
    },
    /// The helpers may have SIGTERM too.
    Over,
}

/// The parts of Leaving, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leave {
    Deregistering,
    OnStop(usize),
    /// Containers' own hooks run beside the other parts, and are waited for last.
    OwnHooks,
}

impl Leave {
    /// The `onStop` action at this place, or what follows the last of `count`.
    pub fn on_stop(place: usize, count: usize) -> Self {
        if place < count { Self::OnStop(place) } else { Self::OwnHooks }
    }
}

impl Stage {
    /// The `beforeExit` action at this place, or the end of the last of `count`.
    pub fn finishing(place: usize, count: usize) -> Self {
        Self::Finishing { action: (place < count).then_some(place) }
    }

    pub fn phase(&self) -> Phase {
        match self {
            Self::Leaving(_) => Phase::Leaving,
            Self::Waiting { .. } => Phase::Waiting,
            Self::Draining { .. } => Phase::Draining,
            Self::Finishing { .. } => Phase::Finishing,
            Self::Released | Self::Exiting { .. } | Self::Over => Phase::Released,
        }
    }

    pub fn job(&self) -> Option<Job> {
        match *self {
            Self::Leaving(Leave::OnStop(place)) => Some(Job::OnStop(place)),
            Self::Draining { checking: true, .. } => Some(Job::Until),
            Self::Finishing { action } => action.map(Job::BeforeExit),
            Self::Leaving(_)
            | Self::Waiting { .. }
            | Self::Draining { .. }
            | Self::Released
            | Self::Exiting { .. }
            | Self::Over => None,
        }
    }
}
