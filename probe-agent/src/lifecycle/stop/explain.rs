//! Says why a stop has not moved on, for the debug log.

use super::{
    data::Stop,
    stage::{Leave, Stage},
};
use crate::{
    Time,
    lifecycle::{cause::Cause, pod::Pod},
};
use lull_plan::{Limits, WaitEnd};
use std::time::Duration;

impl Stop {
    pub fn waiting_for(&self, pod: &Pod, now: Time) -> Vec<String> {
        let mut reasons = Vec::new();
        if let Some(job) = self.job() {
            reasons.push(job.describe(&self.plan, pod.job.problem_of(job)));
        }
        match &self.stage {
            Stage::Leaving(Leave::Deregistering) => {
                reasons.push(format!("deregistration: {}", pod.registration.problem().unwrap_or("no answer yet")));
            }
            Stage::Leaving(Leave::OwnHooks) => {
                let running = self.leading_hooks(pod).filter(|name| pod.hooks.own_hook_succeeded(name).is_none());
                reasons.extend(running.map(|name| format!("the own preStop hook of container {name}")));
            }
            Stage::Waiting { wait_began, at_limit } => {
                reasons.push(self.describe_wait(now.saturating_sub(*wait_began), *at_limit));
            }
            Stage::Draining { work, .. } if !work.in_flight.is_empty() => {
                reasons.push(format!("work in flight on {}", work.in_flight));
            }
            Stage::Released => reasons.push("the app drains itself, and its helpers stay for that".into()),
            Stage::Leaving(Leave::OnStop(_)) | Stage::Draining { .. } | Stage::Finishing { .. } | Stage::Over => {}
        }
        if !self.is_over() && self.cause() != Cause::Deletion {
            let hold = self.budget().hold;
            reasons.push(format!("the agent's own hook has not come (cause: {:?}, limit: {hold:?})", self.cause()));
        }
        reasons
    }

    fn describe_wait(&self, waited: Duration, at_limit: WaitEnd) -> String {
        let Limits { min_wait, max_wait, .. } = self.budget().limits;
        match &self.report.silence {
            _ if waited < min_wait => format!("minWait: {waited:.1?} of {min_wait:?} have passed"),
            Some(silence) => format!(
                "traffic from {}: silent for {:.1}s of the {:.1}s needed",
                silence.caller.as_deref().unwrap_or("all callers"),
                silence.seen.as_secs_f64(),
                silence.needed.as_secs_f64()
            ),
            None => format!("maxWait ({at_limit:?}): {waited:.1?} of {max_wait:?} have passed"),
        }
    }
}
