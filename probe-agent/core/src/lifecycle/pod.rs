//! What the lifecycle knows of the pod in every state.

use super::{
    app_process::AppProcess, current_job::CurrentJob, held_hooks::HeldHooks, ramp::Ramp, readiness::Readiness,
    registration::Registration,
};
use crate::Time;
use lull_plan::{Brief, Irreplaceable, Lessons, Plan, WarmupResult};
use std::{sync::Arc, time::Duration};

#[derive(Clone, Debug)]
pub struct Pod {
    pub plan: Arc<Plan>,
    pub readiness: Readiness,
    pub registration: Registration,
    pub hooks: HeldHooks,
    pub app_process: AppProcess,
    pub job: CurrentJob,
    /// The pod has been ready or registered at some time, so callers may know of it.
    pub served: bool,
    /// The pod has the annotation `lull.dev/out-of-service`.
    pub out_of_service: bool,
    /// The process that runs the start's steps in the app's container has come and not been dismissed.
    pub step_runner_waits: bool,
    /// A step of the app's latest start that ended badly but keeps no traffic away.
    pub start_warning: Option<String>,
    /// How the warm-up of the app's latest start went, once it has ended.
    pub warmup: Option<WarmupResult>,
    pub ramp: Ramp,
    /// The last brief says that Lull is switched off.
    pub is_off: bool,
    /// As the last brief has it.
    pub briefed_irreplaceable: Option<Irreplaceable>,
    /// The deletion's grace period, if that is shorter than the pod's.
    pub short_grace: Option<Duration>,
    /// What the last brief says of the workload's earlier stops, unless the policy ignores that.
    pub lessons: Lessons,
}

impl Pod {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self {
            readiness: Readiness::new(&plan),
            registration: Registration::new(&plan),
            hooks: HeldHooks::default(),
            app_process: AppProcess::default(),
            job: CurrentJob::default(),
            served: false,
            out_of_service: false,
            step_runner_waits: false,
            start_warning: None,
            warmup: None,
            ramp: Ramp::BEGINNING,
            is_off: false,
            briefed_irreplaceable: None,
            short_grace: None,
            lessons: Lessons::default(),
            plan,
        }
    }

    /// A deadline can only come nearer, so an old brief that arrives late can't put it off.
    pub fn note_brief(&mut self, brief: &Brief, now: Time) {
        self.is_off = brief.off;
        self.briefed_irreplaceable = brief.irreplaceable;
        self.short_grace = self.short_grace.into_iter().chain(brief.grace).min();
        if !self.plan.shutdown.ignores_history {
            self.lessons.clone_from(&brief.history);
            self.readiness.unused_ports.clone_from(&brief.history.unused_ports);
        }
        if let Some(ready) = &brief.ready {
            self.readiness.note_verdicts(ready, now);
        }
    }

    /// Whether the pod must start and stop as it would without Lull.
    pub fn is_only_observed(&self) -> bool {
        self.plan.observes || self.is_off
    }

    /// The grace period, if that is too short for the plan's limits.
    pub fn deadline(&self) -> Option<Duration> {
        self.short_grace.into_iter().chain(self.plan.shutdown.short_grace).min()
    }

    /// `None` too if the policy says to hold the pod like any other.
    pub fn irreplaceable(&self) -> Option<Irreplaceable> {
        let by_plan = self.plan.shutdown.no_successor.then_some(Irreplaceable::ForSomeServices);
        self.briefed_irreplaceable.or(by_plan).filter(|_| !self.plan.shutdown.waits_if_irreplaceable)
    }

    /// How many hundredths of its full weight the pod's entry should have, if the plan has a ramp.
    pub fn weight_percent(&self) -> Option<u8> {
        (!self.plan.ramp().is_zero()).then(|| self.ramp.percent())
    }

    /// Whether the pod's ports listen and its containers pass their probes.
    pub fn is_healthy(&self, now: Time) -> bool {
        self.readiness.blockers(&self.plan, now).is_empty()
    }
}
