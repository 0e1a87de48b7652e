//! Turns a workload's stops into what its next pods are told.

use crate::{
    shortcuts::needless_waits,
    stops::{PROMPT, Stops, waited_for_a_successor},
};
use k8s_openapi::jiff::Timestamp;
use lull_crds::StopRecord;
use lull_plan::{HoldReason, Lessons, PortTraffic, Verdict};
use std::time::Duration;

/// Busy callers show the whole lag at every stop, so only this many of the latest count.
const LAGS_OF_BUSY_CALLERS: usize = 3;
const MOST_VARIATION: f64 = 1.5;
/// Further silent stops would make the wait so short that it could miss a balancer that has begun to lag.
const MOST_SILENT_STOPS: u8 = 3;
/// A brief has room for this many shortcuts.
const MOST_SHORTCUTS: usize = 16;
/// One pod in this many waits in full, to test whether the shortcuts still hold.
const PODS_TO_A_TEST: u32 = 20;
const STOPS_TO_RULE_OUT_LUCK: usize = 3;
const STOPS_BEFORE_A_TEST: usize = 3;

/// The default is that of a workload that has never stopped.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub lessons: Lessons,
    /// At every stop the app went on as if it had no SIGTERM, until it was killed.
    pub ignores_sigterm: bool,
    is_old_enough_to_test: bool,
    /// When all its stops will be too old.
    expiry: Option<Timestamp>,
}

impl History {
    pub fn of(stops: &Stops) -> Self {
        let Some(last) = stops.all().last() else { return Self::default() };
        // A stop with no verdict, such as that of an earlier release's pod, shows nothing of the app.
        let judged = || stops.all().iter().filter(|stop| stop.verdict.is_some());
        let was_never_used = |port: &u16| judged().all(|stop| stop.unused_ports.contains(port));
        let unused_ports = last.unused_ports.iter().copied().filter(was_never_used).collect();
        let mut lessons = Lessons { unused_ports, ..Lessons::default() };
        let telling = || stops.all().iter().filter(|stop| !waited_for_a_successor(stop));
        for (traffic, stops) in needless_waits(stops.all()).into_iter().take(MOST_SHORTCUTS) {
            if traffic.reason == HoldReason::SparseCallers {
                lessons.silent_stops.insert(traffic.port, stops.min(MOST_SILENT_STOPS));
            } else {
                lessons.never_ends.insert(traffic);
            }
        }

        // Where infrequent callers have been seen to leave, a regular one may be a client that polls.
        let silent_stops = &lessons.silent_stops;
        lessons.never_ends.retain(|it| it.reason != HoldReason::RegularCallers || !silent_stops.contains_key(&it.port));

        // A pool that drifts away is sparse at the end of its stop, so one such stop says little.
        let held = || telling().filter(|stop| !stop.observed);
        let has_sparse_callers =
            2 * held().filter(|stop| has(stop, HoldReason::SparseCallers)).count() >= held().count();
        let lags_that_count = if has_sparse_callers { usize::MAX } else { LAGS_OF_BUSY_CALLERS };
        let lags = || held().rev().filter_map(lag_of);
        let latest = lags().take(lags_that_count).max().unwrap_or_default();
        // An older lag that is not far from the latest shows how much it varies, and not that the balancer has changed.
        let lag = lags().filter(|&lag| lag <= latest.max(PROMPT).mul_f64(MOST_VARIATION)).max().unwrap_or_default();
        // An observed stop sees no lag past its own sleep, so it can raise what held stops have shown and never lower it.
        let observed = telling().rev().take_while(|stop| stop.observed).filter_map(lag_of);
        let lag = observed.fold(lag, Duration::max);
        if lag > PROMPT || !lessons.silent_stops.is_empty() {
            // Whole seconds change seldom, and each change is a write to every pod.
            lessons.lag = Duration::from_secs(lag.as_secs_f64().ceil() as u64);
        }
        Self {
            lessons,
            // An app that was not drained first may have been killed for its work, and not for want of a handler.
            ignores_sigterm: judged().any(|stop| !stop.observed) && judged().all(ignored_sigterm),
            is_old_enough_to_test: stops.all().iter().filter(|stop| !stop.observed).count() >= STOPS_BEFORE_A_TEST,
            expiry: stops.expiry(),
        }
    }

    /// Whether it would change anything that a pod does at this time.
    pub fn matters(&self, now: Timestamp) -> bool {
        (self.ignores_sigterm || self.lessons != Lessons::default()) && self.expiry.is_some_and(|expiry| now <= expiry)
    }

    /// What the pod with this UID is told. `may_be_tested` is false for a pod that a longer hold would harm.
    pub fn lessons_for(&self, uid: &str, may_be_tested: bool) -> Lessons {
        // Every release must pick the same pods, so this is no hash of the standard library's.
        let is_picked = uid.bytes().map(u32::from).sum::<u32>().is_multiple_of(PODS_TO_A_TEST);
        if may_be_tested && self.is_old_enough_to_test && is_picked {
            self.lessons.without_shortcuts()
        } else {
            self.lessons.clone()
        }
    }

    /// For an app that ignores SIGTERM, how long its callers need it to be held.
    pub fn useful_hold(&self) -> Option<Duration> {
        self.ignores_sigterm.then(|| self.lessons.lag_with_margin())
    }
}

impl Stops {
    /// Whether the app is known to close this port's busy connections with nothing lost. One that exits at once may
    /// have had no request open by luck, so it takes several stops.
    pub fn closes_cleanly(&self, port: u16) -> bool {
        let pool = PortTraffic { port, reason: HoldReason::OldConnections };
        let had_pool = |stop: &&StopRecord| stop.waited_in_vain_for.contains(&pool) || stop.shortcuts.contains(&pool);
        let verdicts: Vec<Verdict> = self.all().iter().filter(had_pool).filter_map(|stop| stop.verdict).collect();
        verdicts.len() >= STOPS_TO_RULE_OUT_LUCK && verdicts.iter().all(Verdict::is_clean)
    }

    /// Whether the app has been seen to exit with requests open. An observed stop with no sleep leaves the agent no
    /// time to look, so there only a request that was counted shows it.
    pub fn has_cut_requests(&self) -> bool {
        let cuts =
            |stop: &StopRecord| stop.verdict.is_some_and(|it| it.cut > 0 || (it.unclear > 0 && stop.held_ms > 0));
        self.all().iter().any(cuts)
    }

    /// The verdicts of the stops that Lull has only watched since it last held one.
    pub fn latest_observed(&self) -> impl Iterator<Item = Verdict> {
        self.all().iter().rev().take_while(|stop| stop.observed).filter_map(|stop| stop.verdict)
    }

    /// The latest stop whose proxy had taken ports by name.
    pub fn last_proxied_by_name(&self) -> Option<&StopRecord> {
        self.all().iter().rfind(|stop| !stop.proxied_names.is_empty())
    }

    /// The longest that a balancer has been seen to lag.
    pub fn longest_lag(&self) -> Option<Duration> {
        self.all().iter().filter(|stop| !waited_for_a_successor(stop)).filter_map(lag_of).max()
    }
}

fn ignored_sigterm(stop: &StopRecord) -> bool {
    stop.killed && stop.verdict.is_some_and(|verdict| !verdict.stopped_listening())
}

/// New connections that outlasted a wait show that the lag is at least that long, unless it was SIGTERM that ended them.
fn lag_of(stop: &StopRecord) -> Option<Duration> {
    let ended_with_sigterm =
        has(stop, HoldReason::NewConnections) && stop.verdict.is_none_or(|it| it.is_clean() && it.served_on());
    // A busy pod that no caller left has seen that there is no lag.
    let lag = stop.lag_ms.or(has(stop, HoldReason::OldConnections).then_some(0));
    lag.filter(|_| !ended_with_sigterm).map(|lag| Duration::from_millis(lag.into()))
}

fn has(stop: &StopRecord, reason: HoldReason) -> bool {
    stop.waited_in_vain_for.iter().chain(&stop.shortcuts).any(|traffic| traffic.reason == reason)
}
