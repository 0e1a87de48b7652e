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
        messages::Job,
        phase::Phase,
        pod::Pod,
    },
    traffic::{Arrivals, Holder, Snapshot},
};
use lull_plan::{FailedStep, HoldReason, Report, StepFailure, ThinEvidence, Verdict, WaitEnd};
use std::time::Duration;

/// A client that was last heard longer than this before a stop says nothing of its balancer's lag.
const MAX_SILENCE_BEFORE_STOP: Duration = Duration::from_secs(2);

impl Stop {
    /// The account so far. `None` if no container has been held, as at the end of a Job.
    pub fn report(&self) -> Option<Report> {
        let unheld = match self.hooks_seen {
            _ if self.plan.observes => None,
            HooksSeen::None => return None,
            HooksSeen::OnlyHelpers => Some(self.plan.app.clone()),
            HooksSeen::App => None,
        };
        let restart = self.cause() == Cause::Restart;
        let finished = self.phase() == Phase::Released;
        Some(Report { restart, finished, unheld, no_successor: self.delays_successor(), ..self.report.clone() })
    }

    pub(super) fn note_hooks(&mut self, pod: &Pod) {
        if pod.hooks.holds_a_helper(&self.plan) {
            self.hooks_seen = self.hooks_seen.max(HooksSeen::OnlyHelpers);
            self.clues.add(Clue::HelperStopping);
        }
        if pod.hooks.holds(&self.plan.app) {
            self.hooks_seen = HooksSeen::App;
            self.clues.withdraw(Clue::AppHookLost);
        }
    }

    pub(super) fn note_traffic(&mut self, traffic: &Snapshot) {
        self.report.coarse = self.traffic_details.is_coarse;
        if matches!(self.phase(), Phase::Waiting | Phase::Draining) {
            let drops_a_doubt = self.traffic_details.doubt.is_some_and(|doubt| self.drops(doubt));
            self.has_settled_callers |= self.traffic_details.awaited.iter().any(|it| self.is_settled(it));
            let passed_over = (drops_a_doubt || self.has_settled_callers || self.knows_sparse_callers())
                .then_some(ThinEvidence::CallerPassedOver);
            self.thin_evidence = self.thin_evidence.or(self.traffic_details.thin_evidence).or(passed_over);
        }
        match (&mut self.stage, &traffic.work) {
            (Stage::Waiting { at_limit, .. }, _) => {
                *at_limit = match &traffic.arrivals {
                    Arrivals::Unseen(reason) => *reason,
                    // The floor may be as long as the limit.
                    Arrivals::None => WaitEnd::NoTraffic,
                    Arrivals::Silent(silence) if silence.seen >= silence.needed => WaitEnd::Lull,
                    Arrivals::Silent(_) => WaitEnd::MaxWait,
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

    /// Enters in the report what the wait is awaiting the silence of.
    pub(super) fn note_holder(&mut self) {
        self.report.held_by = None;
        self.report.backlog = None;
        match self.traffic_details.holder {
            Some(Holder::Caller(caller)) => self.report.held_by = Some(caller),
            Some(Holder::Backlog(port)) => self.report.backlog = Some(port),
            None => {}
        }
    }

    /// Enters in the report why the wait ended, and how much of it helped nobody.
    pub(super) fn end_wait(&mut self, reason: WaitEnd, wait_began: Time, now: Time) {
        let floor = self.floor(wait_began);
        let is_quiet = matches!(reason, WaitEnd::Lull | WaitEnd::NoTraffic);
        self.report.wait_ended = Some(reason);
        self.report.thin_evidence = if is_quiet && !self.outlasted_floor { floor.thin_evidence } else { None };
        self.report.passed_over = self.traffic_details.passed_over.widen();
        let was_cut_off = matches!(reason, WaitEnd::MaxWait | WaitEnd::Dropped | WaitEnd::Deadline | WaitEnd::History);
        if was_cut_off {
            self.note_holder();
        }
        if reason == WaitEnd::Dropped {
            self.note_dropped(self.reason_to_wait());
        }
        // An agent that could not see the traffic can't say that none came.
        let needed_until = if is_quiet || was_cut_off {
            (wait_began + floor.length).max(self.traffic_details.last_request.unwrap_or_default())
        } else {
            now
        };
        self.report.in_vain = now.saturating_sub(needed_until);
        self.note_what_the_wait_showed(reason, now);
    }

    fn note_what_the_wait_showed(&mut self, reason: WaitEnd, now: Time) {
        self.report.shortcuts = self.shortcuts_for_wait(now).filter(|_| reason == WaitEnd::History).unwrap_or_default();
        // A wait that traffic has made begin again may have noted others.
        self.report.waited_in_vain_for.retain(|traffic| traffic.reason == HoldReason::SparseCallers);
        let had_full_limits = self.budget() == Budget::of(Cause::Deletion, &self.plan);
        match reason {
            WaitEnd::MaxWait if had_full_limits => self.note_outlasting_callers(),
            WaitEnd::Lull | WaitEnd::NoTraffic | WaitEnd::History => {}
            _ => self.report.waited_in_vain_for.clear(),
        }

        // A caller that never leaves calls for as long as any wait lasts, which is no balancer's lag.
        let details = &self.traffic_details;
        let connecting = details.awaited.iter().filter(|it| it.traffic.reason == HoldReason::NewConnections);
        let connecting = connecting.filter(|it| it.goes_on == Some(true) && reason != WaitEnd::History);
        let last_request = connecting.map(|it| it.last_call).max().max(details.last_departure);
        let last_request =
            last_request.filter(|&at| reason != WaitEnd::Dropped && at + MAX_SILENCE_BEFORE_STOP >= self.began);
        self.report.lag = last_request.map(|at| at.saturating_sub(self.began));
    }

    /// Enters in the report how long the phase took, and what it leaves undone.
    pub(super) fn end_phase(&mut self, next: &Stage, pod: &Pod, now: Time) {
        if let Some(job) = self.job()
            && let Some(step) = job.stop_step()
            && next.phase() > self.phase()
            && !self.is_only_observed()
        {
            let reason =
                pod.job.problem_of(job).map_or(StepFailure::OutOfTime, |error| StepFailure::Error(error.into()));
            self.report.failed_steps.add(FailedStep::new(step, reason));
        }
        let spent = now.saturating_sub(self.phase_began);
        match self.stage {
            Stage::Leaving(_) => self.report.leaving += spent,
            Stage::Waiting { .. } => self.report.waiting += spent,
            Stage::Draining { .. } => self.report.draining += spent,
            Stage::Finishing { .. } => self.report.finishing += spent,
            Stage::Released | Stage::Exiting { .. } | Stage::Over => {}
        }
        if let (Stage::Draining { work, .. }, Stage::Finishing { .. }) = (&self.stage, next) {
            let work = work.clone();
            self.report.unused_ports = pod.readiness.ports_never_opened(&self.plan, now);
            self.report.shortened = Budget::of(self.cause(), &self.plan) != Budget::of(Cause::Deletion, &self.plan);
            // Subscriptions that the proxy has closed were entered while they were open.
            if self.closing.is_none() {
                self.report.handed_over = self.traffic_details.handed_over.widen();
            }
            // The work of an app that drains itself is its own affair, and so is what it did with its own hook.
            if !self.plan.shutdown.app_drains && !self.app_has_ended(pod) {
                self.report.cut_off = work.in_flight.widen();
                self.report.stayed_busy = work.stayed_busy.widen();
                self.report.taken_for_idle = self.traffic_details.taken_for_idle.widen();
                self.note_work_left(&work, now);
            }
        }
        if next.phase() <= Phase::Draining {
            self.closing = None;
        }
        self.phase_began = now;
    }

    pub fn note_exit(&mut self, now: Time) {
        self.exited_at.get_or_insert(now);
    }

    pub fn note_verdict(&mut self, verdict: Verdict, port_closed: Option<Time>, now: Time) {
        let since_sigterm = |time: Time| time.saturating_sub(self.released_at.unwrap_or(now));
        let exit = since_sigterm(self.exited_at.unwrap_or(now));
        let listened = port_closed.map_or(exit, since_sigterm).min(exit);
        let cut_streams = if self.may_have_cut_answers { verdict.cut_streams } else { 0 };
        self.report.verdict = Some(Verdict { listened, exit, cut_streams, ..verdict });
    }

    pub fn note_kill(&mut self, container: String) {
        self.report.killed.add(container);
    }

    /// A step that fails is reported, and the stop goes on.
    pub fn end_job(&mut self, problem: Option<&str>) {
        if let Some(step) = self.job().and_then(Job::stop_step)
            && let Some(error) = problem
        {
            self.report.failed_steps.add(FailedStep::new(step, StepFailure::Error(error.into())));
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
