//! The least time that a wait lasts, however quiet the traffic is.

use super::{data::Stop, stage::Stage, state_at_stop::StateAtStop};
use crate::Time;
use lull_plan::{Container, Harm, Limits, ThinEvidence};
use std::time::Duration;

/// Earlier stops are evidence too, and the drain that follows a shortcut needs a moment of its own.
const THIN_WAIT_WITH_HISTORY: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
pub(super) struct Floor {
    /// The floor's length, counted from the start of the wait.
    pub length: Duration,
    /// Why the floor is longer than `minWait` and the containers' own sleeps, if it is.
    pub thin_evidence: Option<ThinEvidence>,
}

impl Stop {
    pub fn end_of_floor(&self) -> Option<Time> {
        let Stage::Waiting { wait_began, .. } = self.stage else { return None };
        Some(wait_began + self.floor(wait_began).length)
    }

    /// The floor of the wait, which the app is held for.
    pub(super) fn floor(&self, wait_began: Time) -> Floor {
        match self.app_without_callers() {
            Some(app) => self.floor_with_sleep(app.sleep(), wait_began),
            None => self.pod_floor(wait_began),
        }
    }

    /// The floor for any container that a late request could need. Every helper is held for it.
    pub(super) fn pod_floor(&self, wait_began: Time) -> Floor {
        let floor = self.floor_with_sleep(self.longest_sleep(), wait_began);
        if self.state_at_stop == StateAtStop::NeverServed {
            return floor;
        }
        let thin = self.thin_evidence.map(|reason| (self.thin_wait(), reason));
        let lag = self.began.saturating_add(self.earlier_lag()).saturating_sub(wait_began);
        let lag = (lag.min(self.budget().limits.max_wait), ThinEvidence::EarlierLag);
        let longest = thin.into_iter().chain([lag]).max_by_key(|&(length, _)| length);
        let longer = longest.filter(|&(length, _)| length > floor.length);
        longer.map_or(floor, |(length, reason)| Floor { length, thin_evidence: Some(reason) })
    }

    /// The wait that someone has asked for, with a sleep or with `minWait`. No harm shortens it.
    pub(super) fn requested_wait(&self) -> Duration {
        let shutdown = &self.plan.shutdown;
        let min_wait_is_set = shutdown.thin_wait.is_zero();
        if min_wait_is_set { shutdown.limits.min_wait } else { self.longest_sleep() }
    }

    fn longest_sleep(&self) -> Duration {
        self.plan.containers.iter().map(Container::sleep).max().unwrap_or_default()
    }

    fn thin_wait(&self) -> Duration {
        let most = self.harm.map_or(Duration::MAX, Harm::longest_thin_wait);
        let most = if self.has_settled_callers { most.min(THIN_WAIT_WITH_HISTORY) } else { most };
        let share_of_deadline = self.short_grace.map_or(Duration::MAX, |grace| grace / 4);
        self.plan.shutdown.thin_wait.min(self.budget().limits.max_wait).min(most).min(share_of_deadline)
    }

    /// The app, if no request can reach it, not even through a helper, and it may stop before the helpers do.
    fn app_without_callers(&self) -> Option<&Container> {
        let app = self.plan.container(&self.plan.app)?;
        let goes_first = self.plan.helpers().all(|helper| self.plan.outlives_app(helper));
        (self.app_listens_on_nothing && app.ports.is_empty() && goes_first).then_some(app)
    }

    fn floor_with_sleep(&self, sleep: Duration, wait_began: Time) -> Floor {
        let Limits { min_wait, .. } = self.budget().limits;
        // A sleep counts from the start of the stop, as it did without Lull.
        let mut length = (self.began + sleep).saturating_sub(wait_began);
        // A pod that never served still has its sleep, which may be there for callers that don't wait for readiness.
        if self.state_at_stop != StateAtStop::NeverServed {
            let shutdown = &self.plan.shutdown;
            length = length.max(shutdown.limits.min_wait.saturating_sub(shutdown.raised_by_sleep));
        }
        if self.harm == Some(Harm::Unready) {
            length = length.min(self.requested_wait());
        }
        Floor { length: length.min(min_wait), thin_evidence: None }
    }
}
