//! One start of the app, from Checking to Serving.

use super::{Job, Phase};
use lull_plan::Plan;
use serde::{Deserialize, Serialize};

/// Saved as it goes, so that an agent that restarts repeats no step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Start {
    /// The app's postStart hook has come. Only a plan with steps in the container waits for it.
    pub announced: bool,
    pub jobs_done: usize,
    /// The next job has begun. It goes on even if the app falters under it.
    pub working: bool,
    pub serving: bool,
    /// Of a warm-up that ended at its limit.
    pub warning: Option<String>,
}

impl Start {
    pub fn next_job(&self, plan: &Plan) -> Option<Job> {
        let startup = &plan.startup;
        let stages = (0..startup.stages.len()).map(Job::Stage);
        stages
            .chain(startup.warmup.iter().map(|_| Job::Warmup))
            .chain((0..startup.on_ready.len()).map(Job::OnReady))
            .nth(self.jobs_done)
    }

    /// `healthy` is whether the app listens and passes its probes, and `listed` whether the pod is
    /// in service and in any registry that it has.
    pub fn advance(&mut self, plan: &Plan, healthy: bool, listed: bool) {
        let may_work = healthy && (self.announced || !plan.startup.runs_in_container());
        match self.next_job(plan) {
            Some(_) => self.working |= may_work,
            None => self.serving |= healthy && listed,
        }
    }

    pub fn end_job(&mut self, warning: Option<String>) {
        (self.jobs_done, self.working) = (self.jobs_done + 1, false);
        self.warning = warning.or(self.warning.take());
    }

    pub fn phase(&self, plan: &Plan, wants_listing: bool) -> Phase {
        match self.next_job(plan) {
            _ if self.serving => Phase::Serving,
            Some(Job::Warmup) if self.working => Phase::Warming,
            Some(Job::OnReady(_)) if self.working => Phase::Registering,
            None if wants_listing => Phase::Registering,
            _ => Phase::Checking,
        }
    }
}
