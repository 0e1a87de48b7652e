//! How long each phase of a stop may take, given its cause.

use super::cause::Cause;
use lull_crds::MARGIN;
use lull_plan::{Limits, Plan};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    pub limits: Limits,
    /// The longest that SIGTERM is held back. It may be less than the sum of `limits`.
    pub hold: Duration,
}

impl Budget {
    pub fn of(cause: Cause, plan: &Plan) -> Self {
        let deletion = Self::whole(plan.shutdown.limits);
        let restart = Self::whole(plan.shutdown.restart_limits);
        // The margin lets the app have SIGTERM before the kubelet kills it.
        let cap = plan.probe_grace(&plan.app).map(|grace| grace.saturating_sub(MARGIN));
        match (cause, cap) {
            (Cause::Restart, _) => restart,
            (Cause::Unknown, Some(cap)) if restart.hold <= cap && cap < deletion.hold => {
                deletion.capped(cap, restart.limits.timeout)
            }
            // The kubelet itself enforces a grace period that is too short for any drain, and only in a restart.
            (Cause::Unknown | Cause::Deletion, _) => deletion,
        }
    }

    /// When the drain must be over, counted from the start of the stop, for the last steps to fit.
    pub fn drain_end(&self) -> Duration {
        self.hold.saturating_sub(self.limits.finish)
    }

    fn whole(limits: Limits) -> Self {
        Self { limits, hold: limits.hold() }
    }

    /// The wait gives way first, so that work in flight always has `least_drain`.
    fn capped(self, hold: Duration, least_drain: Duration) -> Self {
        let room_to_wait = hold.saturating_sub(self.limits.leave + least_drain + self.limits.finish);
        let limits = Limits {
            min_wait: self.limits.min_wait.min(room_to_wait),
            max_wait: self.limits.max_wait.min(room_to_wait),
            ..self.limits
        };
        Self { limits, hold }
    }
}
