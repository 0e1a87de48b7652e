//! When each phase of a stop is over, with one function for each.

use super::{
    data::{HooksSeen, Stop},
    stage::{Leave, Stage},
    state_at_stop::StateAtStop,
};
use crate::{
    Time,
    lifecycle::{budget::Budget, phase::Phase, pod::Pod},
    traffic::{Arrivals, Snapshot, Work},
};
use lull_plan::{DEREGISTRATION_LIMIT, FailedStep, Harm, Limits, StepFailure, StopStep, WaitEnd};
use std::time::Duration;

/// What a transition decides on.
#[derive(Clone, Copy)]
struct Moment<'a> {
    pod: &'a Pod,
    /// Traffic is judged only on a snapshot of this very moment.
    traffic: Option<&'a Snapshot>,
    now: Time,
}

impl Stop {
    /// Goes through every stage that is over.
    pub fn advance(&mut self, pod: &mut Pod, traffic: Option<&Snapshot>, now: Time) {
        self.note_hooks(pod);
        self.note_switch(pod, now);
        self.short_grace = pod.deadline();
        self.report.short_grace = pod.short_grace.is_some();
        self.lessons.clone_from(&pod.lessons);
        self.harm = self.find_harm(pod);
        if let Some(traffic) = traffic {
            self.note_traffic(traffic);
        }
        let mut traffic = traffic;
        loop {
            if self.phase() == Phase::Released {
                self.own_hooks_are_due = true;
                self.released_at.get_or_insert(now);
                pod.app_process.note_release(now + self.plan.shutdown.exit_timeout);
            }
            let Some(next) = self.next_stage(Moment { pod, traffic, now }) else { return };
            if next.phase() != self.phase() {
                self.end_phase(&next, pod, now);
                // The snapshot was taken for the phase before, which asked something else of the traffic.
                traffic = None;
            }
            self.stage = next;
        }
    }

    fn next_stage(&mut self, moment: Moment) -> Option<Stage> {
        match self.stage {
            // An entry that the agent has made would outlive the pod, so even a stop that holds nothing removes it.
            Stage::Leaving(leave @ Leave::Deregistering) => self.leaving(leave, moment),
            _ if self.is_only_observed() => self.next_observed_stage(moment.pod, moment.now),
            Stage::Leaving(leave) => self.leaving(leave, moment),
            Stage::Waiting { wait_began, .. } => self.waiting(wait_began, moment),
            Stage::Draining { wait_began, checking, .. } => self.draining(wait_began, checking, moment),
            Stage::Finishing { action } => self.finishing(action, moment),
            Stage::Released => self.released(moment),
            Stage::Exiting { .. } => self.exiting(moment),
            Stage::Over => None,
        }
    }

    fn leaving(&mut self, leave: Leave, moment: Moment) -> Option<Stage> {
        let Moment { pod, now, .. } = moment;
        let limit = self.budget().limits.leave;
        match leave {
            Leave::Deregistering => {
                if !pod.registration.is_confirmed_out() {
                    if now < self.began + limit.min(DEREGISTRATION_LIMIT) {
                        return None;
                    }
                    let error = pod.registration.problem();
                    let reason = error.map_or(StepFailure::NoAnswer, |error| StepFailure::Error(error.into()));
                    self.report.failed_steps.add(FailedStep::new(StopStep::Deregistration, reason));
                }
                Some(Stage::Leaving(Leave::on_stop(0, self.plan.stop_steps.on_stop.len())))
            }
            Leave::OnStop(_) if now < self.began + limit => None,
            Leave::OwnHooks if self.awaits_own_hooks(moment) => None,
            Leave::OnStop(_) | Leave::OwnHooks => {
                let failed = self.leading_hooks(pod).filter(|name| pod.hooks.own_hook_succeeded(name) != Some(true));
                self.report.failed_hooks = failed.collect();
                Some(Stage::Waiting { wait_began: now.min(self.began + limit), at_limit: WaitEnd::MaxWait })
            }
        }
    }

    fn waiting(&mut self, wait_began: Time, moment: Moment) -> Option<Stage> {
        // The stop has turned out to be a deletion, which has more containers' hooks to wait for.
        if self.awaits_own_hooks(moment) {
            return Some(Stage::Leaving(Leave::OwnHooks));
        }
        let reason = self.reason_to_end_wait(wait_began, moment);
        if let Some(traffic) = moment.traffic
            && reason.is_none()
            && moment.now >= wait_began + self.floor(wait_began).length
        {
            self.outlasted_floor = true;
            if matches!(traffic.arrivals, Arrivals::Silent(_)) {
                self.note_holder();
                self.note_sparse_callers();
            }
        }
        // If this is a restart, the pod is still in its endpoints and silence means nothing.
        if self.is_ready_in_doubt(moment.now) && moment.now < self.began + self.budget().drain_end() {
            return None;
        }
        self.end_wait(reason?, wait_began, moment.now);
        self.helpers_held_until = wait_began + self.pod_floor(wait_began).length;
        let checking = self.state_at_stop != StateAtStop::NeverServed && !self.plan.stop_steps.until.is_empty();
        Some(Stage::Draining { wait_began, checking, work: Work::default() })
    }

    fn draining(&mut self, wait_began: Time, checking: bool, moment: Moment) -> Option<Stage> {
        if self.awaits_own_hooks(moment) {
            return Some(Stage::Leaving(Leave::OwnHooks));
        }
        // Traffic has come back, or the limits have grown.
        if moment.traffic.is_some() && self.reason_to_end_wait(wait_began, moment).is_none() {
            return Some(Stage::Waiting { wait_began, at_limit: WaitEnd::MaxWait });
        }
        let work = moment.work().filter(|_| !self.plan.shutdown.app_drains);
        let is_drained =
            !checking && (self.plan.shutdown.app_drains || work.is_some_and(|work| !self.is_held_by(work)));
        if is_drained {
            let reasons = work.map(|work| self.reasons_of(work)).unwrap_or_default();
            reasons.into_iter().for_each(|reason| self.note_dropped(reason));
        }
        let steps = self.plan.stop_steps.before_exit.len();
        // The sure reasons are over. Doubts may hold SIGTERM once the own hooks run, unless steps must come before those.
        if is_drained && self.harm == Some(Harm::OwnHook) && steps == 0 && !self.report.dropped.is_empty() {
            self.own_hooks_are_due = true;
            self.harm = None;
            return None;
        }
        let is_out_of_time = self.is_out_of_time(self.budget().drain_end(), moment.now);
        let is_over =
            (is_drained || is_out_of_time) && !self.awaits_closing_streams(&self.last_seen_work(), moment.now);
        (is_over || self.app_has_ended(moment.pod)).then(|| Stage::finishing(0, steps))
    }

    fn last_seen_work(&self) -> Work {
        if let Stage::Draining { work, .. } = &self.stage { work.clone() } else { Work::default() }
    }

    fn finishing(&self, action: Option<usize>, moment: Moment) -> Option<Stage> {
        let Budget { limits, hold, .. } = self.budget();
        let deadline = (self.phase_began + limits.finish).min(self.began + hold);
        (action.is_none() || moment.now >= deadline).then_some(Stage::Released)
    }

    fn released(&self, moment: Moment) -> Option<Stage> {
        let app_needs_helpers = self.plan.shutdown.app_drains
            && moment.work().is_none_or(|work| self.is_held_by(work))
            && !self.is_out_of_time(self.budget().hold, moment.now);
        if self.helpers_are_stopping(moment.pod) && app_needs_helpers {
            return None;
        }
        Some(Stage::Exiting { free_helpers: self.helpers_free_to_stop(moment.now) })
    }

    fn exiting(&self, moment: Moment) -> Option<Stage> {
        if self.helpers_must_wait(moment.pod, moment.now) { None } else { Some(Stage::Over) }
    }

    /// `None` while the wait must go on.
    fn reason_to_end_wait(&self, wait_began: Time, moment: Moment) -> Option<WaitEnd> {
        let Budget { limits: Limits { max_wait, .. }, wait_end, .. } = self.budget();
        let floor = self.floor(wait_began);
        let waited = moment.now.saturating_sub(wait_began);
        if self.hurried {
            return Some(WaitEnd::Skipped);
        }
        if self.app_has_ended(moment.pod) {
            return Some(WaitEnd::AppEnded);
        }
        let is_at_deadline = wait_end.is_some_and(|end| moment.now >= self.began + end);
        if waited < floor.length {
            return is_at_deadline.then_some(WaitEnd::Deadline);
        }
        if self.state_at_stop == StateAtStop::NeverServed {
            return Some(WaitEnd::NeverServed);
        }
        if floor.length == max_wait && floor.thin_evidence.is_none() {
            return Some(WaitEnd::FixedDelay);
        }
        match (moment.traffic.map(|traffic| &traffic.arrivals), &self.stage) {
            (Some(Arrivals::None), _) => Some(WaitEnd::NoTraffic),
            (Some(Arrivals::Silent(silence)), _) if silence.seen >= silence.needed => Some(WaitEnd::Lull),
            (Some(_), _) if self.drops(self.reason_to_wait()) => Some(WaitEnd::Dropped),
            (Some(Arrivals::Silent(_)), _) if self.shortcuts_for_wait(moment.now).is_some() => Some(WaitEnd::History),
            _ if is_at_deadline => Some(WaitEnd::Deadline),
            _ if waited < max_wait => None,
            (_, Stage::Waiting { at_limit, .. }) => Some(*at_limit),
            _ => Some(WaitEnd::MaxWait),
        }
    }

    /// Whether work in flight has had its `timeout` in this phase, or the stop has lasted for `longest`.
    fn is_out_of_time(&self, longest: Duration, now: Time) -> bool {
        self.hurried || now >= self.phase_began + self.budget().limits.timeout || now >= self.began + longest
    }

    /// Whether the app's container has ended since the own hooks had their cue, so that nothing is left to hold.
    pub(super) fn app_has_ended(&self, pod: &Pod) -> bool {
        self.own_hooks_are_due && self.hooks_seen == HooksSeen::App && !pod.hooks.holds(&self.plan.app)
    }

    fn awaits_own_hooks(&self, Moment { pod, now, .. }: Moment) -> bool {
        now < self.began + self.budget().limits.leave
            && self.leading_hooks(pod).any(|name| pod.hooks.own_hook_succeeded(name).is_none())
    }
}

impl<'a> Moment<'a> {
    fn work(&self) -> Option<&'a Work> {
        self.traffic?.work.as_ref()
    }
}
