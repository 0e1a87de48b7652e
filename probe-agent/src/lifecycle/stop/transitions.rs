//! When each phase of a stop is over, with one function for each, and the account of the stop.

use super::{
    stage::{Leave, Stage},
    standing::Standing,
};
use crate::{
    Time,
    lifecycle::{
        budget::Budget,
        cause::{Cause, Clue, Evidence},
        messages::Job,
        phase::Phase,
        pod::Pod,
    },
    traffic::{Arrivals, Snapshot, Work},
};
use lull_plan::{Container, DEREGISTRATION_LIMIT, Limits, Plan, Report, WaitEnd};
use std::{sync::Arc, time::Duration};

/// A deleted pod has left its endpoints already, but one whose app restarts must turn unready to
/// leave them. It does so this long after the app's hook, unless it is known to be deleted.
const READY_IN_DOUBT: Duration = Duration::from_secs(2);
/// The proxy closes streams over this long.
const STREAMS_SPREAD: Duration = Duration::from_secs(10);
/// The proxy has closed all streams this long before the drain's limit.
const STREAMS_MARGIN: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Stop {
    plan: Arc<Plan>,
    pub began: Time,
    pub standing: Standing,
    pub evidence: Evidence,
    /// Someone has asked for the waits to be cut short.
    pub hurried: bool,
    /// The process that the stop is for has closed its ports, or has been replaced.
    pub app_has_gone: bool,
    hooks_seen: HooksSeen,
    stage: Stage,
    phase_began: Time,
    /// When Draining last began.
    drain_began: Time,
    report: Report,
}

/// The regular containers whose hook has come during the stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum HooksSeen {
    /// So it stays at the end of a Job, which runs only the agent's own hook.
    None,
    OnlyHelpers,
    App,
}

/// What a transition decides on.
#[derive(Clone, Copy)]
struct Moment<'a> {
    pod: &'a Pod,
    /// Traffic is judged only on a snapshot of this very moment.
    traffic: Option<&'a Snapshot>,
    now: Time,
}

impl Stop {
    pub fn begin(plan: Arc<Plan>, standing: Standing, now: Time) -> Self {
        let first = if standing == Standing::NeverServed { Leave::OwnHooks } else { Leave::Deregistering };
        Self {
            plan,
            began: now,
            standing,
            evidence: Evidence::default(),
            hurried: false,
            app_has_gone: false,
            hooks_seen: HooksSeen::None,
            stage: Stage::Leaving(first),
            phase_began: now,
            drain_began: now,
            report: Report::default(),
        }
    }

    /// Goes through every stage that is over.
    pub fn advance(&mut self, pod: &Pod, traffic: Option<&Snapshot>, now: Time) {
        self.note_hooks(pod);
        if let Some(traffic) = traffic {
            self.note_traffic(traffic);
        }
        let mut moment = Moment { pod, traffic, now };
        while let Some(next) = self.next_stage(moment) {
            if next.phase() != self.phase() {
                self.end_phase(&next, moment);
                // The snapshot was taken for the phase before, which asked something else of the traffic.
                moment.traffic = None;
            }
            self.stage = next;
        }
    }

    fn next_stage(&mut self, moment: Moment) -> Option<Stage> {
        match self.stage {
            Stage::Leaving(leave) => self.leaving(leave, moment),
            Stage::Waiting { wait_began, .. } => self.waiting(wait_began, moment),
            Stage::Draining { wait_began, checking, .. } => self.draining(wait_began, checking, moment),
            Stage::Finishing { action } => self.finishing(action, moment),
            Stage::Released => self.released(moment),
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
                    let problem = pod.registration.problem().unwrap_or("no answer");
                    self.report.failed_steps.add(format!("deregistration: {problem}"));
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
        // If this is a restart, the pod is still in its endpoints and silence means nothing.
        let may_be_routed_to = self.cause() != Cause::Deletion && moment.now < self.began + READY_IN_DOUBT;
        if may_be_routed_to && moment.now < self.began + self.budget().drain_end() {
            return None;
        }
        self.report.wait_ended = Some(self.reason_to_end_wait(wait_began, moment)?);
        let checking = self.standing != Standing::NeverServed && !self.plan.stop_steps.until.is_empty();
        Some(Stage::Draining { wait_began, checking, work: Work::default() })
    }

    fn draining(&self, wait_began: Time, checking: bool, moment: Moment) -> Option<Stage> {
        if self.awaits_own_hooks(moment) {
            return Some(Stage::Leaving(Leave::OwnHooks));
        }
        // Traffic has come back, or the limits have grown.
        if moment.traffic.is_some() && self.reason_to_end_wait(wait_began, moment).is_none() {
            return Some(Stage::Waiting { wait_began, at_limit: WaitEnd::MaxWait });
        }
        let is_drained = !checking && (self.plan.shutdown.app_drains || moment.sees_no_work());
        let is_over = is_drained || self.is_out_of_time(self.budget().drain_end(), moment.now);
        is_over.then(|| Stage::finishing(0, self.plan.stop_steps.before_exit.len()))
    }

    fn finishing(&self, action: Option<usize>, moment: Moment) -> Option<Stage> {
        let Budget { limits, hold } = self.budget();
        let deadline = (self.phase_began + limits.finish).min(self.began + hold);
        (action.is_none() || moment.now >= deadline).then_some(Stage::Released)
    }

    fn released(&self, moment: Moment) -> Option<Stage> {
        let helpers_are_stopping = self.cause() == Cause::Deletion || moment.pod.hooks.holds_a_helper(&self.plan);
        let app_needs_helpers = self.plan.shutdown.app_drains
            && !moment.sees_no_work()
            && !self.is_out_of_time(self.budget().hold, moment.now);
        if helpers_are_stopping && app_needs_helpers { None } else { Some(Stage::Over) }
    }

    /// `None` while the wait must go on.
    fn reason_to_end_wait(&self, wait_began: Time, moment: Moment) -> Option<WaitEnd> {
        let Limits { min_wait, max_wait, .. } = self.budget().limits;
        let waited = moment.now.saturating_sub(wait_began);
        if self.hurried {
            return Some(WaitEnd::Skipped);
        }
        if self.standing == Standing::NeverServed {
            // A container's own sleep may be there for callers that don't wait for readiness.
            let own_sleep = self.plan.containers.iter().map(Container::sleep).max().unwrap_or_default();
            return (waited >= own_sleep.min(min_wait)).then_some(WaitEnd::NeverServed);
        }
        if waited < min_wait {
            return None;
        }
        if min_wait == max_wait {
            return Some(WaitEnd::FixedDelay);
        }
        match (moment.traffic.map(|traffic| &traffic.arrivals), &self.stage) {
            (Some(Arrivals::None), _) => Some(WaitEnd::NoTraffic),
            (Some(Arrivals::Silent(silence)), _) if silence.seen >= silence.needed => Some(WaitEnd::Lull),
            _ if waited < max_wait => None,
            (_, Stage::Waiting { at_limit, .. }) => Some(*at_limit),
            _ => Some(WaitEnd::MaxWait),
        }
    }

    /// Whether work in flight has had its `timeout` in this phase, or the stop has lasted for `longest`.
    fn is_out_of_time(&self, longest: Duration, now: Time) -> bool {
        self.hurried || now >= self.phase_began + self.budget().limits.timeout || now >= self.began + longest
    }

    /// The stopping containers whose own hook comes before the wait.
    fn leading_hooks<'a>(&self, pod: &'a Pod) -> impl Iterator<Item = &'a str> + use<'a> {
        let plan = &pod.plan;
        let all_are_stopping = self.cause() == Cause::Deletion;
        plan.containers
            .iter()
            .filter(|container| plan.shutdown.own_hooks_first && container.runs_own_hook())
            .map(|container| container.name.as_str())
            .filter(move |name| all_are_stopping || *name == plan.app || pod.hooks.holds(name))
    }

    fn awaits_own_hooks(&self, Moment { pod, now, .. }: Moment) -> bool {
        now < self.began + self.budget().limits.leave
            && self.leading_hooks(pod).any(|name| pod.hooks.own_hook_succeeded(name).is_none())
    }

    fn note_hooks(&mut self, pod: &Pod) {
        if pod.hooks.holds_a_helper(&self.plan) {
            self.hooks_seen = self.hooks_seen.max(HooksSeen::OnlyHelpers);
            self.evidence.add(Clue::HelperStopping);
        }
        if pod.hooks.holds(&self.plan.app) {
            self.hooks_seen = HooksSeen::App;
            self.evidence.withdraw(Clue::AppHookLost);
        }
    }

    fn note_traffic(&mut self, traffic: &Snapshot) {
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
    fn end_phase(&mut self, next: &Stage, Moment { pod, now, .. }: Moment) {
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

    pub fn cause(&self) -> Cause {
        self.evidence.cause()
    }

    fn budget(&self) -> Budget {
        Budget::of(self.cause(), &self.plan)
    }

    pub fn phase(&self) -> Phase {
        self.stage.phase()
    }

    pub fn job(&self) -> Option<Job> {
        self.stage.job()
    }

    /// Whether every container may have SIGTERM.
    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Over)
    }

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

    /// Whether the kubelet should still hear that the pod is ready. A deleted pod is out of its
    /// endpoints already, and kube-proxy falls back to it only while this holds.
    pub fn keeps_serving(&self, now: Time) -> bool {
        // After a lull traffic may yet come back, and a last replica must not have turned it away meanwhile.
        let wait_may_resume = matches!(self.report.wait_ended, Some(WaitEnd::Lull | WaitEnd::NoTraffic));
        let takes_traffic = self.phase() <= Phase::Waiting || (self.phase() == Phase::Draining && wait_may_resume);
        let may_be_deletion = self.cause() == Cause::Deletion || now < self.began + READY_IN_DOUBT;
        self.plan.shutdown.keep_serving
            && self.standing == Standing::Ready
            && !self.app_has_gone
            && takes_traffic
            && may_be_deletion
    }

    /// The times between which the proxy closes streams. `None` for an app that closes its own.
    pub fn time_to_close_streams(&self) -> Option<(Time, Time)> {
        if self.plan.shutdown.app_drains {
            return None;
        }
        let budget = self.budget();
        let end = (self.began + budget.drain_end()).min(self.drain_began + budget.limits.timeout);
        let third = end.saturating_sub(self.drain_began) / 3;
        let last = end - STREAMS_MARGIN.min(third);
        Some((last - STREAMS_SPREAD.min(third), last))
    }

    /// Why the stop has not moved on, for the log.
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

impl Moment<'_> {
    fn sees_no_work(&self) -> bool {
        self.traffic.and_then(|traffic| traffic.work.as_ref()).is_some_and(|work| work.in_flight.is_empty())
    }
}
