//! Why holding this pod is not harmless, and so which reasons may hold it. `lull_plan::Harm` has the rule.

use super::{data::Stop, state_at_stop::StateAtStop};
use crate::{
    lifecycle::{cause::Cause, pod::Pod},
    traffic::Work,
};
use lull_plan::{Dropped, Harm, HoldReason};

impl Stop {
    /// Of the harms that a hold would do just now, the one that drops the most.
    pub fn find_harm(&self, pod: &Pod) -> Option<Harm> {
        let is_unready = self.state_at_stop != StateAtStop::Ready || self.cause() == Cause::Restart;
        let to_successor = pod.irreplaceable().map(|extent| if is_unready { Harm::Unready } else { extent.harm() });
        let deadline = pod.deadline().map(|_| Harm::Deadline);
        let own_hook = (self.plan.has_urgent_own_hook() && !self.own_hooks_are_due).then_some(Harm::OwnHook);
        [to_successor, deadline, own_hook].into_iter().flatten().min()
    }

    pub(super) fn drops(&self, reason: HoldReason) -> bool {
        self.harm.is_some_and(|harm| harm.drops(reason))
    }

    /// What the wait is for, while some silence has yet to pass.
    pub(super) fn reason_to_wait(&self) -> HoldReason {
        self.traffic_details.doubt.unwrap_or(HoldReason::NewConnections)
    }

    /// The reasons that this work gives to hold the pod, but for those that earlier stops have settled.
    pub(super) fn reasons_of(&self, work: &Work) -> Vec<HoldReason> {
        let longer = work.longer.keys().filter(|&&(port, kind)| self.shortcut_for_work(port, kind).is_none());
        let short = work.has_short_requests().then_some(HoldReason::Requests);
        longer.map(|(_, kind)| kind.reason()).chain(short).collect()
    }

    /// Whether any of this work may hold the pod.
    pub(super) fn is_held_by(&self, work: &Work) -> bool {
        self.reasons_of(work).into_iter().any(|reason| !self.drops(reason))
    }

    /// Enters in the report that the stop has gone on in spite of this reason, if it is one that is dropped.
    pub(super) fn note_dropped(&mut self, reason: HoldReason) {
        if let Some(because) = self.harm.filter(|harm| harm.drops(reason)) {
            self.report.dropped.insert(Dropped { reason, because });
        }
    }
}
