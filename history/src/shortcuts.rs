//! Which waits a workload's stops have shown to be needless, and which of those findings a loss has voided.

use crate::stops::waited_for_a_successor;
use lull_crds::StopRecord;
use lull_plan::{HoldReason, PortTraffic, Verdict};
use std::collections::BTreeMap;

/// A shortcut that has caused this many losses is not tried again until the first has left the record.
const MOST_LOSSES: u8 = 2;

/// What is known of the wait for one port's traffic of one kind.
#[derive(Default)]
struct Trial {
    /// The stops that have shown it to be needless, since it was last in doubt.
    stops: u8,
    /// The last stop that waited in full lost nothing.
    full_wait_was_clean: bool,
    losses: u8,
}

/// The traffic that need not be waited for in full, each with the number of stops that have shown that.
pub fn needless_waits(stops: &[StopRecord]) -> BTreeMap<PortTraffic, u8> {
    let mut trials = BTreeMap::<PortTraffic, Trial>::new();
    for stop in stops {
        // Without a verdict a stop shows neither that a wait was needless nor that it was needed.
        let Some(verdict) = &stop.verdict else { continue };
        for &traffic in &stop.shortcuts {
            trials.entry(traffic).or_default().note_shortcut(traffic.reason, verdict);
        }
        let was_full_wait = |traffic: &&PortTraffic| !stop.shortcuts.contains(traffic) && !waited_for_a_successor(stop);
        for &traffic in stop.waited_in_vain_for.iter().filter(was_full_wait) {
            trials.entry(traffic).or_default().note_full_wait(traffic.reason, verdict);
        }
    }
    let stands = |trial: &Trial| trial.stops > 0 && trial.losses < MOST_LOSSES;
    trials.into_iter().filter(|(_, trial)| stands(trial)).map(|(traffic, trial)| (traffic, trial.stops)).collect()
}

impl Trial {
    fn note_full_wait(&mut self, reason: HoldReason, verdict: &Verdict) {
        self.full_wait_was_clean = verdict.exit_was_clean();
        self.stops = if may_be_helped_by_waiting(reason, verdict) { 0 } else { self.stops + 1 };
    }

    fn note_shortcut(&mut self, reason: HoldReason, verdict: &Verdict) {
        let cut_its_streams = reason == HoldReason::LongWork && verdict.cut_streams > 0;
        let is_to_blame = may_be_helped_by_waiting(reason, verdict)
            || (self.full_wait_was_clean && (cut_its_streams || !verdict.exit_was_clean()));
        self.stops = if is_to_blame { 0 } else { self.stops + 1 };
        self.losses += u8::from(is_to_blame);
    }
}

/// A request that is cut on a connection that never leaves would be cut after any wait. A caller that comes back and is
/// refused has a balancer that lags, however much it looked like one that stays.
fn may_be_helped_by_waiting(reason: HoldReason, verdict: &Verdict) -> bool {
    match reason {
        HoldReason::OldConnections | HoldReason::RegularCallers | HoldReason::SparseCallers => verdict.came_too_soon(),
        // An app that closed its port at once lost none only because its callers had just left.
        HoldReason::NewConnections => !verdict.exit_was_clean() || !verdict.served_on(),
        // Event streams that the proxy cut at the limit are the very work that has been shown not to end.
        HoldReason::LongWork => !verdict.exit_was_clean(),
        HoldReason::Requests | HoldReason::Other => true,
    }
}
