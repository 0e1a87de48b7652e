//! How the workload's earlier stops bear on this one, and what this one leaves for the next.

use super::data::Stop;
use crate::{
    Time,
    traffic::{Awaited, RequestKind, SILENCE_IN_MEAN_GAPS, Work},
};
use lull_plan::{HoldReason, PortTraffic};
use std::{collections::BTreeSet, time::Duration};

/// A caller whose end takes a longer silence than this to prove is worth remembering.
const QUICK_PROOF: Duration = Duration::from_secs(4);

impl Stop {
    /// How long into the stop callers may yet come that this pod has not seen. It is zero once it has seen its own
    /// callers go on for about as long as earlier pods did.
    pub(super) fn earlier_lag(&self) -> Duration {
        let last_request = self.traffic_details.last_request.unwrap_or_default().saturating_sub(self.began);
        if self.lessons.is_about_the_lag(last_request) || self.drops(HoldReason::NewConnections) {
            return Duration::ZERO;
        }
        self.lessons.lag_with_margin()
    }

    /// The shortcuts that together cover every silence that has yet to pass. `None` if one must still be waited for.
    pub(super) fn shortcuts_for_wait(&self, now: Time) -> Option<BTreeSet<PortTraffic>> {
        let awaited = &self.traffic_details.awaited;
        let shortcuts: BTreeSet<_> = awaited.iter().map(|it| self.shortcut_for(it, now)).collect::<Option<_>>()?;
        (!shortcuts.is_empty()).then_some(shortcuts)
    }

    /// Whether earlier stops have shown that this caller never leaves. An infrequent client is not one of those that
    /// they saw, though it may share a port with them.
    pub(super) fn is_settled(&self, awaited: &Awaited) -> bool {
        let is_like_those = awaited.traffic.reason == HoldReason::RegularCallers || awaited.is_busy();
        is_like_those && self.lessons.never_ends.contains(&awaited.traffic)
    }

    pub(super) fn knows_sparse_callers(&self) -> bool {
        self.traffic_details.awaited.iter().any(|it| self.lessons.silent_stops.contains_key(&it.traffic.port))
    }

    fn shortcut_for(&self, awaited: &Awaited, now: Time) -> Option<PortTraffic> {
        let lag_ends = self.began.saturating_add(self.lessons.lag_with_margin());
        if self.is_settled(awaited) {
            return (now >= lag_ends).then_some(awaited.traffic);
        }
        // Each stop that heard nothing after the lag has seen a share of the silence that one stop alone would need.
        let port = awaited.traffic.port;
        let stops = f64::from(*self.lessons.silent_stops.get(&port)?) + 1.0;
        let share = awaited.mean_gap.mul_f64(SILENCE_IN_MEAN_GAPS / stops).max(awaited.pause);
        let end = lag_ends.saturating_add(share);
        let is_as_before = awaited.last_call <= lag_ends;
        let has_passed = now >= end && awaited.last_call.max(self.began) + awaited.seen >= end;
        (is_as_before && has_passed).then_some(PortTraffic { port, reason: HoldReason::SparseCallers })
    }

    /// The lesson by which work of this kind is left to the app, if there is one. Where a pool has been passed over,
    /// a connection that only may be busy is one of theirs.
    pub(super) fn shortcut_for_work(&self, port: u16, kind: RequestKind) -> Option<PortTraffic> {
        let [long_work, pool] =
            [HoldReason::LongWork, HoldReason::OldConnections].map(|reason| PortTraffic { port, reason });
        if self.lessons.never_ends.contains(&long_work) && !self.plan.shutdown.waits_for_subscriptions {
            return Some(long_work);
        }
        (kind == RequestKind::Unclear && self.report.shortcuts.contains(&pool)).then_some(pool)
    }

    /// Enters in the report the callers that now hold the wait past its floor only because they call seldom.
    pub(super) fn note_sparse_callers(&mut self) {
        let is_sparse = |it: &&Awaited| it.needed > QUICK_PROOF && it.goes_on == Some(false);
        let ports = self.traffic_details.awaited.iter().filter(is_sparse).map(|awaited| awaited.traffic.port);
        self.report.waited_in_vain_for =
            ports.map(|port| PortTraffic { port, reason: HoldReason::SparseCallers }).collect();
    }

    /// Enters in the report the traffic that has outlasted a full wait. One caller that may have left spoils its kind.
    pub(super) fn note_outlasting_callers(&mut self) {
        let awaited = &self.traffic_details.awaited;
        let is_unknown =
            |traffic: &PortTraffic| awaited.iter().any(|it| it.traffic == *traffic && it.goes_on.is_none());
        let going_on = awaited.iter().filter(|it| it.goes_on == Some(true)).map(|it| it.traffic);
        self.report.waited_in_vain_for.extend(going_on.filter(|traffic| !is_unknown(traffic)));
    }

    /// Enters in the report the work that the drain leaves to the app.
    pub(super) fn note_work_left(&mut self, work: &Work, now: Time) {
        let has_had_timeout = now >= self.phase_began + self.plan.shutdown.limits.timeout;
        for &(port, kind) in work.longer.keys() {
            match self.shortcut_for_work(port, kind) {
                Some(shortcut) => _ = self.report.shortcuts.insert(shortcut),
                None if has_had_timeout && !work.streams.app_ends_some => {
                    self.report.waited_in_vain_for.insert(PortTraffic { port, reason: HoldReason::LongWork });
                }
                None => {}
            }
        }
    }
}
