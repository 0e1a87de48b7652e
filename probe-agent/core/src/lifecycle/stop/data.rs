//! What a stop knows, and what follows from that for the kubelet and the proxy.

use super::{
    closing::Closing,
    stage::{Leave, Stage},
    state_at_stop::StateAtStop,
};
use crate::{
    Time,
    lifecycle::{
        budget::Budget,
        cause::{Cause, Clues},
        messages::Job,
        phase::Phase,
        pod::Pod,
    },
    traffic::TrafficDetails,
};
use lull_plan::{Harm, Lessons, Plan, Report, ThinEvidence, WaitEnd};
use std::{sync::Arc, time::Duration};

/// A deleted pod has left its endpoints already, but one whose app restarts must turn unready to
/// leave them. It does so this long after the app's hook, unless it is known to be deleted.
pub(super) const READY_IN_DOUBT: Duration = Duration::from_secs(2);
/// Nobody calls a deleted pod whose traffic has stopped, so turning it unready would only make a Warning. An app that
/// takes longer than this to exit turns it unready all the same.
const READY_WHILE_EXITING: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct Stop {
    pub(super) plan: Arc<Plan>,
    pub began: Time,
    pub state_at_stop: StateAtStop,
    pub clues: Clues,
    /// Someone has asked for the waits to be cut short.
    pub hurried: bool,
    /// Why holding the pod is not harmless just now.
    pub harm: Option<Harm>,
    /// The grace period, if that is too short for the plan's limits.
    pub(super) short_grace: Option<Duration>,
    pub(super) lessons: Lessons,
    /// When the app had SIGTERM, and when it was seen to have ended.
    pub(super) released_at: Option<Time>,
    pub(super) exited_at: Option<Time>,
    /// The containers' own hooks may run, and nothing need make way for them any more.
    pub own_hooks_are_due: bool,
    /// The process that the stop is for has closed its ports, or has been replaced.
    pub app_has_gone: bool,
    /// The app's hook found no listening socket.
    pub app_listens_on_nothing: bool,
    /// No helper is released before this, even if the app is.
    pub(super) helpers_held_until: Time,
    /// The details of the latest snapshot of the traffic.
    pub traffic_details: TrafficDetails,
    /// The first reason that the wait had to doubt a silence. It stands for the rest of the stop.
    pub(super) thin_evidence: Option<ThinEvidence>,
    /// The stop has seen callers that earlier ones have shown never to leave.
    pub(super) has_settled_callers: bool,
    /// The traffic has kept the wait going after its floor.
    pub(super) outlasted_floor: bool,
    pub(super) hooks_seen: HooksSeen,
    pub(super) stage: Stage,
    pub(super) phase_began: Time,
    /// `None` until the drain is over and has left the proxy streams to close.
    pub(super) closing: Option<Closing>,
    /// Event streams were closed though nothing had shown that they would never have ended.
    pub(super) may_have_cut_answers: bool,
    pub(super) report: Report,
}

/// The regular containers whose hook has come during the stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum HooksSeen {
    /// No regular container's hook has come, as at the end of a Job, which runs only the agent's own.
    None,
    OnlyHelpers,
    App,
}

impl Stop {
    pub fn begin(plan: Arc<Plan>, state_at_stop: StateAtStop, now: Time) -> Self {
        let first = if state_at_stop == StateAtStop::NeverServed { Leave::OwnHooks } else { Leave::Deregistering };
        Self {
            plan,
            began: now,
            state_at_stop,
            clues: Clues::default(),
            hurried: false,
            harm: None,
            short_grace: None,
            lessons: Lessons::default(),
            released_at: None,
            exited_at: None,
            own_hooks_are_due: false,
            app_has_gone: false,
            app_listens_on_nothing: false,
            helpers_held_until: now,
            traffic_details: TrafficDetails::default(),
            thin_evidence: None,
            has_settled_callers: false,
            outlasted_floor: false,
            hooks_seen: HooksSeen::None,
            stage: Stage::Leaving(first),
            phase_began: now,
            closing: None,
            may_have_cut_answers: false,
            report: Report::default(),
        }
    }

    pub fn cause(&self) -> Cause {
        self.clues.cause()
    }

    pub(super) fn budget(&self) -> Budget {
        let budget = Budget::of(self.cause(), &self.plan);
        self.short_grace.map_or(budget, |grace| budget.within(grace, self.requested_wait(), &self.plan))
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

    /// The stopping containers whose own hook comes before the wait.
    pub(super) fn leading_hooks<'a>(&self, pod: &'a Pod) -> impl Iterator<Item = &'a str> + use<'a> {
        let plan = &pod.plan;
        let all_are_stopping = self.cause() == Cause::Deletion;
        plan.containers
            .iter()
            .filter(|container| plan.runs_own_hook_first(container))
            .map(|container| container.name.as_str())
            .filter(move |name| all_are_stopping || *name == plan.app || pod.hooks.holds(name))
    }

    pub(super) fn delays_successor(&self) -> bool {
        self.harm.is_some_and(Harm::delays_successor)
    }

    /// Whether the stop may be a restart that has yet to take the pod out of its endpoints.
    pub(super) fn is_ready_in_doubt(&self, now: Time) -> bool {
        // An irreplaceable pod never turns unready, since its clients have nowhere to move.
        !self.delays_successor() && self.cause() != Cause::Deletion && now < self.began + READY_IN_DOUBT
    }

    /// Whether the kubelet should still hear that the pod is ready. A deleted pod is out of its
    /// endpoints already, and kube-proxy falls back to it only while this holds.
    pub fn keeps_serving(&self, now: Time) -> bool {
        // After a lull traffic may yet come back, and a last replica must not have turned it away meanwhile.
        let wait_may_resume = matches!(
            self.report.wait_ended,
            Some(WaitEnd::Lull | WaitEnd::NoTraffic | WaitEnd::Dropped | WaitEnd::History)
        );
        let takes_traffic = self.phase() <= Phase::Waiting || (self.phase() == Phase::Draining && wait_may_resume);
        let may_be_deletion = self.cause() == Cause::Deletion || self.is_ready_in_doubt(now);
        let is_about_to_go = self.cause() == Cause::Deletion
            && self.phase() == Phase::Released
            && wait_may_resume
            && now < self.phase_began + READY_WHILE_EXITING;
        let stands_in_for_successor = self.delays_successor() && self.phase() < Phase::Released;
        self.plan.shutdown.keep_serving
            && self.state_at_stop == StateAtStop::Ready
            && ((!self.app_has_gone && (stands_in_for_successor || (takes_traffic && may_be_deletion)))
                || is_about_to_go)
    }
}
