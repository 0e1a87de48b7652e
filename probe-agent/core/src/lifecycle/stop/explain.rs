//! Says why a stop has not moved on, for /status and the debug log.

use super::{
    data::Stop,
    floor::Floor,
    stage::{Leave, Stage},
};
use crate::{
    Time,
    lifecycle::{cause::Cause, pod::Pod},
    traffic::Holder,
};
use lull_plan::WaitEnd;

impl Stop {
    pub fn waiting_for(&self, pod: &Pod, now: Time) -> Vec<String> {
        if self.is_only_observed() {
            return Vec::new();
        }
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
                reasons.push(self.describe_wait(*wait_began, *at_limit, now));
            }
            Stage::Draining { work, .. } if !work.in_flight.is_empty() => {
                reasons.push(format!("work in flight on {}", work.in_flight));
            }
            Stage::Released => reasons.push("the app drains itself, and its helpers stay for that".into()),
            Stage::Exiting { .. } if pod.app_process.is_exiting(now) => {
                reasons.push("the app's exit, which its helpers stay for".into());
            }
            Stage::Exiting { .. } => reasons.push("the floor of the wait, which only the helpers stay for".into()),
            Stage::Leaving(Leave::OnStop(_)) | Stage::Draining { .. } | Stage::Finishing { .. } | Stage::Over => {}
        }
        if !self.is_over() && self.cause() != Cause::Deletion {
            let hold = self.budget().hold;
            reasons.push(format!("the agent's own hook has not come (cause: {:?}, limit: {hold:?})", self.cause()));
        }
        reasons
    }

    fn describe_wait(&self, wait_began: Time, at_limit: WaitEnd, now: Time) -> String {
        let waited = now.saturating_sub(wait_began);
        let Floor { length, thin_evidence } = self.floor(wait_began);
        if waited < length {
            let floor = match thin_evidence {
                Some(reason) => format!("the longer minimum wait ({reason:?})"),
                None => "minWait".into(),
            };
            return format!("{floor}: {waited:.1?} of {length:?} have passed");
        }
        let Some(silence) = &self.report.silence else {
            let max_wait = self.budget().limits.max_wait;
            return format!("maxWait ({at_limit:?}): {waited:.1?} of {max_wait:?} have passed");
        };
        let awaited = match (self.traffic_details.holder, &silence.caller) {
            (Some(Holder::Backlog(port)), _) => format!("the backlog of port {port}"),
            (Some(Holder::Caller(caller)), Some(_)) => format!("traffic from {caller}"),
            (Some(Holder::Caller(caller)), None) => format!("traffic from all callers, last from {caller}"),
            (None, Some(caller)) => format!("traffic from {caller}"),
            (None, None) => "traffic from all callers".into(),
        };
        let [seen, needed] = [silence.seen, silence.needed].map(|time| time.as_secs_f64());
        format!("{awaited}: silent for {seen:.1}s of the {needed:.1}s needed")
    }
}
