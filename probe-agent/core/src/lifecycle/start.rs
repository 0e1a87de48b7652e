//! One start of the app: its jobs in order, from Checking to Registering.

use super::{messages::Job, phase::Phase, pod::Pod};
use crate::Time;
use lull_plan::Plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// The job at this place in the plan, or else service, comes next once the app is healthy.
    Checking { next: usize },
    /// The job at this place runs. It goes on even if the app falters under it.
    Working { current: usize },
}

impl Start {
    pub const BEGINNING: Self = Self::Checking { next: 0 };

    pub fn jobs_done(self) -> usize {
        match self {
            Self::Checking { next } => next,
            Self::Working { current } => current,
        }
    }

    /// The job that runs or comes next. `None` once all are done.
    pub fn pending_job(self, plan: &Plan) -> Option<Job> {
        jobs(plan).nth(self.jobs_done())
    }

    pub fn running_job(self, plan: &Plan) -> Option<Job> {
        match self {
            Self::Checking { .. } => None,
            Self::Working { .. } => self.pending_job(plan),
        }
    }

    pub fn end_job(&mut self) {
        *self = Self::Checking { next: self.jobs_done() + 1 };
    }

    /// Begins the next job if it may. Returns whether the start is complete.
    pub fn advance(&mut self, pod: &Pod, now: Time) -> bool {
        if !pod.is_healthy(now) {
            return false;
        }
        if self.pending_job(&pod.plan).is_none() {
            return pod.registration.is_confirmed_in() && !pod.out_of_service;
        }
        if pod.step_runner_waits || !pod.plan.startup.runs_in_container() {
            *self = Self::Working { current: self.jobs_done() };
        }
        false
    }

    pub fn phase(self, pod: &Pod) -> Phase {
        match self.running_job(&pod.plan) {
            Some(Job::Warmup) => Phase::Warming,
            Some(Job::OnReady(_)) => Phase::Registering,
            None if pod.registration.is_asked_in() => Phase::Registering,
            _ => Phase::Checking,
        }
    }

    /// The step that keeps the pod from being ready. One that has not begun is named only if
    /// the app is healthy, since otherwise the app is what blocks.
    pub fn blocker(self, pod: &Pod, now: Time) -> Option<String> {
        let is_working = matches!(self, Self::Working { .. });
        match self.pending_job(&pod.plan) {
            Some(job) if is_working || pod.is_healthy(now) => Some(job.describe(&pod.plan, pod.job.problem_of(job))),
            None if pod.registration.is_asked_in() => {
                Some(pod.registration.problem().unwrap_or("the registry has yet to answer").into())
            }
            _ => None,
        }
    }
}

/// Every job of a start, in order.
pub fn jobs(plan: &Plan) -> impl Iterator<Item = Job> {
    let stages = (0..plan.startup.stages.len()).map(Job::Stage);
    let warmup = plan.startup.warmup.is_some().then_some(Job::Warmup);
    let on_ready = (0..plan.startup.on_ready.len()).map(Job::OnReady);
    stages.chain(warmup).chain(on_ready)
}
