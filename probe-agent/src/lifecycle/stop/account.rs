//! Keeps the account of a stop, from which its report is made.

use super::{
    data::{HooksSeen, Stop},
    stage::{Leave, Stage},
};
use crate::{
    Time,
    lifecycle::{
        budget::Budget,
        cause::{Cause, Clue},
        phase::Phase,
        pod::Pod,
    },
    traffic::{Arrivals, Snapshot},
};
use lull_plan::{Report, WaitEnd};

impl Stop {
    /// The account so far. `None` if no container has been held, as at the end of a Job.
    pub fn report(&self) -> Option<Report> {
        let unheld = match self.hooks_seen {
            HooksSeen::None => return None,
            HooksSeen::OnlyHelpers => Some(self.plan.app.clone()),
            HooksSeen::App => None,
        };
        let restart = self.cause() == Cause::Restart;
        let finished = self.phase() == Phase::Released;
        Some(Report { restart, finished, unheld, ..self.report.clone() })
    }

    pub(super) fn note_hooks(&mut self, pod: &Pod) {
        if pod.hooks.holds_a_helper(&self.plan) {
            self.hooks_seen = self.hooks_seen.max(HooksSeen::OnlyHelpers);
            self.evidence.add(Clue::HelperStopping);
        }
        if pod.hooks.holds(&self.plan.app) {
            self.hooks_seen = HooksSeen::App;
            self.evidence.withdraw(Clue::AppHookLost);
        }
    }

    pub(super) fn note_traffic(&mut self, traffic: &Snapshot) {
        match (&mut self.stage, &traffic.work) {
            (Stage::Waiting { at_limit, .. }, _) => {
                *at_limit = match traffic.arrivals {
                    Arrivals::Unseen(reason) => reason,
                    Arrivals::None | Arrivals::Silent(_) => WaitEnd::MaxWait,
                };
                self.report.silence = match &traffic.arrivals {
                    Arrivals::Silent(silence) => Some(silence.clone()),
                    Arrivals::None | Arrivals::Unseen(_) => None,
                };
            }
            (Stage::Draining { work, .. }, Some(seen)) => work.clone_from(seen),
            _ => {}
        }
    }

    /// Enters in the report how long the phase took, and what it leaves undone.
    pub(super) fn end_phase(&mut self, next: &Stage, pod: &Pod, now: Time) {
        if let Some(job) = self.job()
            && next.phase() > self.phase()
        {
            let problem = pod.job.problem_of(job).unwrap_or("it ran out of time");
            self.report.failed_steps.add(job.describe(&self.plan, Some(problem)));
        }
        let spent = now.saturating_sub(self.phase_began);
        match self.stage {
            Stage::Leaving(_) => self.report.leaving += spent,
            Stage::Waiting { .. } => self.report.waiting += spent,
            Stage::Draining { .. } => self.report.draining += spent,
            Stage::Finishing { .. } => self.report.finishing += spent,
            Stage::Released | Stage::Over => {}
        }
        if let (Stage::Draining { work, .. }, Stage::Finishing { .. }) = (&self.stage, next) {
            self.report.shortened = self.budget() != Budget::of(Cause::Deletion, &self.plan);
            // The work of an app that drains itself is its own affair.
            if !self.plan.shutdown.app_drains {
                self.report.cut_off = work.in_flight.clone();
                self.report.stayed_busy = work.stayed_busy.clone();
            }
        }
        if next.phase() == Phase::Draining {
            self.drain_began = now;
        }
        self.phase_began = now;
    }

    /// A step that fails is reported, and the stop goes on.
    pub fn end_job(&mut self, problem: Option<&str>) {
        if let Some(job) = self.job()
            && problem.is_some()
        {
            self.report.failed_steps.add(job.describe(&self.plan, problem));
        }
        let steps = &self.plan.stop_steps;
        match &mut self.stage {
            Stage::Leaving(Leave::OnStop(place)) => {
                self.stage = Stage::Leaving(Leave::on_stop(*place + 1, steps.on_stop.len()));
            }
            Stage::Draining { checking, .. } => *checking = false,
            Stage::Finishing { action: Some(place) } => {
                self.stage = Stage::finishing(*place + 1, steps.before_exit.len());
            }
            _ => {}
        }
    }
}
