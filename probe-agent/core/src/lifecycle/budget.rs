//! How long each phase of a stop may take, given its cause and its deadline.

use super::cause::Cause;
use lull_crds::MARGIN;
use lull_plan::{Limits, Plan};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    pub limits: Limits,
    /// The longest that SIGTERM is held back. It may be less than the sum of `limits`.
    pub hold: Duration,
    /// Under a short deadline, the wait is over this long after the start of the stop at the latest.
    pub wait_end: Option<Duration>,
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

    /// Fits the stop into a deletion's short grace period, and leaves the app time to save its state. The hold gets what
    /// the app's exit is known not to need, or else half. `least` is the wait that someone has asked for.
    pub fn within(self, grace: Duration, least: Duration, plan: &Plan) -> Self {
        let known_exit = plan.shutdown.known_exit.filter(|&exit| exit < grace);
        let share = known_exit.map_or(grace / 2, |exit| grace - exit);
        let Limits { leave, finish, .. } = self.limits;
        let limits = Limits { leave: leave.min(share / 2), finish: finish.min(share / 4), ..self.limits };
        // The requests of the wait's last moment need a little time too.
        let wait_end = (share - limits.finish - share / 8).max(least);
        Self { limits, hold: self.hold.min(share.max(wait_end + limits.finish)), wait_end: Some(wait_end) }
    }

    /// When the drain must be over, counted from the start of the stop, for the last steps to fit.
    pub fn drain_end(&self) -> Duration {
        self.hold.saturating_sub(self.limits.finish)
    }

    fn whole(limits: Limits) -> Self {
        Self { limits, hold: limits.hold(), wait_end: None }
    }

    /// The wait gives way first, so that work in flight always has `least_drain`.
    fn capped(self, hold: Duration, least_drain: Duration) -> Self {
        let room_to_wait = hold.saturating_sub(self.limits.leave + least_drain + self.limits.finish);
        let limits = Limits {
            min_wait: self.limits.min_wait.min(room_to_wait),
            max_wait: self.limits.max_wait.min(room_to_wait),
            ..self.limits
        };
        Self { limits, hold, ..self }
    }
}
