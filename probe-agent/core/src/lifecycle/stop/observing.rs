//! A stop that Lull only watches. It follows the app's own sleep, so that the verdict can count from SIGTERM.

use super::{
    data::{READY_IN_DOUBT, Stop},
    stage::Stage,
};
use crate::{
    Time,
    lifecycle::{cause::Cause, phase::Phase, pod::Pod},
};
use lull_plan::{Container, WaitEnd};

impl Stop {
    /// Once true this stays so, since the app may have had SIGTERM.
    pub fn is_only_observed(&self) -> bool {
        self.report.observed
    }

    pub(super) fn note_switch(&mut self, pod: &Pod, now: Time) {
        if pod.is_only_observed() && !self.report.observed && self.phase() < Phase::Released {
            self.report.observed = true;
            self.hurried |= now > self.began;
        }
    }

    pub(super) fn next_observed_stage(&mut self, pod: &Pod, now: Time) -> Option<Stage> {
        let sleep = self.plan.container(&self.plan.app).map(Container::sleep).unwrap_or_default();
        match self.stage {
            Stage::Leaving(_) => Some(Stage::Waiting { wait_began: self.began, at_limit: WaitEnd::FixedDelay }),
            Stage::Waiting { .. } | Stage::Draining { .. } if now < self.began + sleep && self.exited_at.is_none() => {
                None
            }
            Stage::Waiting { wait_began, .. } | Stage::Draining { wait_began, .. } => {
                self.end_wait(if self.hurried { WaitEnd::Skipped } else { WaitEnd::FixedDelay }, wait_began, now);
                self.report.unused_ports = pod.readiness.ports_never_opened(&self.plan, now);
                Some(Stage::Released)
            }
            Stage::Finishing { .. } => Some(Stage::Released),
            // The agent's own hook may come just after the app's, and a deletion must not lose its verdict to that.
            Stage::Released | Stage::Exiting { .. } => {
                let is_settled =
                    self.cause() == Cause::Deletion || now >= self.began + READY_IN_DOUBT.min(self.budget().hold);
                (is_settled && !pod.hooks.holds_any()).then_some(Stage::Over)
            }
            Stage::Over => None,
        }
    }
}
