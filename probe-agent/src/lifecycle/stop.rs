//! One stop, from Leaving to Released: its steps, when each phase is over, and the account of it.

use super::{Job, Phase};
use crate::{
    Time,
    traffic::{Arrivals, Outlook, Work},
};
use lull_plan::{Container, DEREGISTRATION_LIMIT, Limits, Plan, Report, WaitEnd};
use std::{sync::Arc, time::Duration};

/// The kubelet starts a pod's hooks together, but they reach the agent in any order. If the
/// agent's own has not come this long after the app's, only the app is stopping.
const CAUSE_WINDOW: Duration = Duration::from_secs(2);
/// The proxy closes streams over this long, and is done this long before the drain's limit.
const STREAMS_SPREAD: Duration = Duration::from_secs(10);
const STREAMS_MARGIN: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Stop {
    plan: Arc<Plan>,
    pub phase: Phase,
    pub pod_ending: bool,
    pub hurried: bool,
    /// The pod has been ready or registered at some time, so callers may know it.
    served: bool,
    /// It was ready when the stop began.
    pub was_ready: bool,
    /// The process that the stop was for has gone already.
    pub app_died: bool,
    /// A regular container's hook has come. The end of a Job runs only the agent's.
    pub has_held: bool,
    /// Helper containers may go too. They outlast an app that drains itself, which may still call them.
    pub over: bool,
    deregistering: bool,
    on_stop_done: usize,
    until_passed: bool,
    before_exit_done: usize,
    began: Time,
    wait_began: Time,
    drain_began: Time,
    phase_began: Time,
    /// What to report if the wait runs to its limit.
    at_max_wait: WaitEnd,
    last_work: Work,
    pub report: Report,
}

impl Stop {
    pub fn new(plan: Arc<Plan>, served: bool, was_ready: bool, now: Time) -> Self {
        Self {
            phase: Phase::Leaving,
            pod_ending: false,
            hurried: false,
            served,
            was_ready,
            app_died: false,
            has_held: false,
            over: false,
            // A pod that never served has nothing to undo and nothing to wait for.
            deregistering: served && plan.registry.is_some(),
            on_stop_done: if served { 0 } else { plan.stop_steps.on_stop.len() },
            until_passed: !served || plan.stop_steps.until.is_empty(),
            before_exit_done: 0,
            began: now,
            wait_began: now,
            drain_began: now,
            phase_began: now,
            at_max_wait: WaitEnd::MaxWait,
            last_work: Work::default(),
            report: Report::default(),
            plan,
        }
    }

    pub fn may_be_deletion(&self, now: Time) -> bool {
        self.pod_ending || now < self.began + CAUSE_WINDOW
    }

    /// After a lull traffic may yet come back, and a last replica must not have turned it away meanwhile.
    pub fn takes_traffic(&self) -> bool {
        let by_lull = matches!(self.report.wait_ended, Some(WaitEnd::Lull | WaitEnd::NoTraffic));
        self.phase <= Phase::Waiting || self.phase == Phase::Draining && by_lull
    }

    /// An app that drains itself closes its own.
    pub fn time_to_close_streams(&self) -> Option<(Time, Time)> {
        let limits = self.limits();
        let end = (self.began + limits.hold() - limits.finish).min(self.drain_began + limits.timeout);
        let length = end.saturating_sub(self.drain_began);
        let last = end - STREAMS_MARGIN.min(length / 3);
        (!self.plan.shutdown.app_drains).then(|| (last - STREAMS_SPREAD.min(length / 3), last))
    }

    /// Deregistration comes before every other step. `out` is whether it has been read back.
    pub fn deregister(&mut self, out: bool, problem: Option<&str>, now: Time) {
        if self.deregistering && (out || now >= self.began + DEREGISTRATION_LIMIT.min(self.limits().leave)) {
            self.deregistering = false;
            if !out {
                self.report.failed_steps.add(format!("deregistration: {}", problem.unwrap_or("no answer")));
            }
        }
    }

    pub fn job(&self) -> Option<Job> {
        let steps = &self.plan.stop_steps;
        match self.phase {
            Phase::Leaving if !self.deregistering && self.on_stop_done < steps.on_stop.len() => {
                Some(Job::OnStop(self.on_stop_done))
            }
            Phase::Draining if !self.until_passed => Some(Job::Until),
            Phase::Finishing if self.before_exit_done < steps.before_exit.len() => {
                Some(Job::BeforeExit(self.before_exit_done))
            }
            _ => None,
        }
    }

    /// A step that fails is reported, and the stop goes on.
    pub fn end_job(&mut self, job: Job, problem: Option<&str>) {
        match job {
            Job::OnStop(index) => self.on_stop_done = index + 1,
            Job::BeforeExit(index) => self.before_exit_done = index + 1,
            _ => self.until_passed = true,
        }
        if problem.is_some() {
            self.report.failed_steps.add(job.describe(&self.plan, problem));
        }
    }

    /// The phase to go to now, if any. Traffic is judged only on an outlook of this very moment.
    pub fn next(&mut self, own_hooks_done: bool, outlook: Option<&Outlook>, now: Time) -> Option<Phase> {
        if let Some(outlook) = outlook {
            self.note(outlook);
        }
        let (limits, app_drains) = (self.limits(), self.plan.shutdown.app_drains);
        let end = self.began + limits.hold();
        let may_leave = now < self.began + limits.leave;
        let work_done = outlook.and_then(|outlook| outlook.work.as_ref()).is_some_and(|work| work.in_flight.is_empty());
        let cause_unknown = !self.pod_ending && self.may_be_deletion(now) && now < end - limits.finish;
        let timed_out = |end: Time| self.hurried || now >= end.min(self.phase_began + limits.timeout);

        match self.phase {
            Phase::Leaving if may_leave && (self.deregistering || self.job().is_some() || !own_hooks_done) => None,
            Phase::Leaving => Some(Phase::Waiting),
            // A restart turned out to be a deletion, which has more containers' hooks to wait for.
            Phase::Waiting | Phase::Draining if may_leave && !own_hooks_done => Some(Phase::Leaving),
            Phase::Waiting if !cause_unknown => {
                self.report.wait_ended = Some(self.wait_end(outlook, now)?);
                Some(Phase::Draining)
            }
            // Traffic has come back, or the limits have grown.
            Phase::Draining if outlook.is_some() && self.wait_end(outlook, now).is_none() => Some(Phase::Waiting),
            Phase::Draining if timed_out(end - limits.finish) || self.until_passed && (work_done || app_drains) => {
                Some(Phase::Finishing)
            }
            Phase::Finishing if self.job().is_none() || now >= end.min(self.phase_began + limits.finish) => {
                Some(Phase::Released)
            }
            Phase::Released => {
                self.over |= !app_drains || !self.pod_ending || work_done || timed_out(end);
                None
            }
            _ => None,
        }
    }

    /// `problem` is the last word of a job that this cuts off.
    pub fn enter(&mut self, phase: Phase, problem: Option<&str>, now: Time) {
        if let Some(job) = self.job().filter(|_| phase > self.phase) {
            self.end_job(job, problem.or(Some("it ran out of time")));
        }
        let spent = now.saturating_sub(self.phase_began);
        match self.phase {
            Phase::Leaving => (self.report.leaving, self.wait_began) = (self.report.leaving + spent, now),
            Phase::Waiting => self.report.waiting += spent,
            Phase::Draining => self.report.draining += spent,
            _ => self.report.finishing += spent,
        }
        let work = std::mem::take(&mut self.last_work);
        // The work of an app that drains itself is its own affair.
        if phase == Phase::Finishing && !self.plan.shutdown.app_drains {
            (self.report.cut_off, self.report.stayed_busy) = (work.in_flight, work.stayed_busy);
        }
        if phase == Phase::Waiting {
            self.until_passed = !self.served || self.plan.stop_steps.until.is_empty();
        }
        if phase == Phase::Draining {
            self.drain_began = now;
        }
        (self.phase, self.phase_began) = (phase, now);
    }

    fn note(&mut self, outlook: &Outlook) {
        if let Some(work) = &outlook.work {
            self.last_work.clone_from(work);
        }
        if self.phase == Phase::Waiting {
            (self.report.silence, self.at_max_wait) = match &outlook.arrivals {
                Arrivals::None => (None, WaitEnd::MaxWait),
                Arrivals::Silent(silence) => (Some(silence.clone()), WaitEnd::MaxWait),
                Arrivals::Unseen(reason) => (None, *reason),
            };
        }
    }

    fn limits(&self) -> Limits {
        if self.pod_ending { self.plan.shutdown.limits } else { self.plan.shutdown.restart_limits }
    }

    fn wait_end(&self, outlook: Option<&Outlook>, now: Time) -> Option<WaitEnd> {
        let Limits { leave, min_wait, max_wait, .. } = self.limits();
        let waited = now.saturating_sub(self.wait_began.min(self.began + leave));
        if self.hurried {
            return Some(WaitEnd::Skipped);
        }
        if !self.served {
            // A sleep of its own may be there for callers that don't wait for readiness.
            let floor = self.plan.containers.iter().map(Container::sleep).max().unwrap_or_default();
            return (waited >= floor.min(min_wait)).then_some(WaitEnd::NeverServed);
        }
        if waited < min_wait {
            return None;
        }
        if min_wait == max_wait {
            return Some(WaitEnd::FixedDelay);
        }
        match outlook.map(|outlook| &outlook.arrivals) {
            Some(Arrivals::None) => Some(WaitEnd::NoTraffic),
            Some(Arrivals::Silent(silence)) if silence.seen >= silence.needed => Some(WaitEnd::Lull),
            _ => (waited >= max_wait).then_some(self.at_max_wait),
        }
    }
}
