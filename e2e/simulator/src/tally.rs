//! Plays the stops of many workloads, and adds up what was lost and how long each pod was held.

use crate::{
    agent,
    callers::Role,
    mix::{App, Kind, Pod, STOPS_OF_A_WORKLOAD},
    plans::Plans,
    script::Script,
};
use lull_crds::StopRecord;
use lull_history::{History, Stops, record_of};
use lull_plan::Lessons;
use std::{num::NonZero, ops::Range, thread};

const FLOOR: f64 = 2.0;
/// The floor of a pod that has no traffic, monitors, subscribers or callers that never leave.
const THIN_FLOOR: f64 = 5.0;

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Sleep(u8),
    /// Every stop is as a first one.
    WithoutHistory,
    Lull,
}

/// One pod's stop under each method. Times are seconds from its deletion.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub workload: u64,
    /// How many stops its workload had before.
    pub place: usize,
    pub kind: Kind,
    pub follows_a_change: bool,
    pub has_a_rare_caller: bool,
    has_only_clients: bool,
    /// Of the requests that come within `maxWait`, when the last is answered.
    last_answer: f64,
    /// SIGTERM before this time loses one of those requests.
    safe_from: f64,
    held_by_lull: f64,
    held_without_history: f64,
}

impl Stop {
    pub fn held(&self, method: Method) -> f64 {
        match method {
            Method::Sleep(seconds) => seconds.into(),
            Method::WithoutHistory => self.held_without_history,
            Method::Lull => self.held_by_lull,
        }
    }

    /// Whether it loses a request that waiting could have saved.
    pub fn loses(&self, method: Method) -> bool {
        self.held(method) < self.safe_from
    }

    /// How long the pod was held past both the floor and the end of the last request that waiting could save.
    pub fn excess(&self, method: Method) -> f64 {
        let floor = if self.has_only_clients { FLOOR } else { THIN_FLOOR };
        self.held(method) - self.last_answer.max(floor)
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.kind, Kind::Busy | Kind::Pooled)
    }
}

/// Plays one workload's stops, one after another.
pub fn play_workload(workload: u64, plans: &Plans) -> Vec<Stop> {
    let max_wait = plans.default.shutdown.limits.max_wait.as_secs_f64();
    let mut record = Stops::default();
    let play = |place: usize| {
        let pod = Pod::draw(workload, place);
        let script = Script::of(&pod);
        let savable = script.requests.iter().filter(|it| it.role == Role::Client && it.sent < pod.age + max_wait);
        let (last_sent, last_answer) =
            savable.fold((0.0, 0.0), |(sent, answered), it| (it.sent.max(sent), it.answered.max(answered)));
        let uid = format!("{:032x}", fastrand::Rng::with_seed(pod.seed).u128(..));
        let lessons = History::of(&record).lessons_for(&uid, true);
        let as_a_first = || agent::play(&pod, &script, &plans.default, Lessons::default()).held;
        let held_without_history = (lessons != Lessons::default()).then(as_a_first);
        let outcome = agent::play(&pod, &script, &plans.default, lessons);
        record.add(StopRecord { uid, ..record_of(&outcome.report) });
        Stop {
            workload,
            place,
            kind: pod.kind,
            follows_a_change: pod.follows_a_change,
            has_a_rare_caller: pod.has_a_rare_caller(),
            has_only_clients: pod.has_only_clients(),
            last_answer: last_answer - pod.age,
            safe_from: if pod.app == App::Graceful { last_sent } else { last_answer } - pod.age,
            held_by_lull: outcome.held,
            held_without_history: held_without_history.unwrap_or(outcome.held),
        }
    };
    (0..STOPS_OF_A_WORKLOAD).map(play).collect()
}

/// Plays the workload of each seed, on all cores.
pub fn play_all(seeds: Range<u64>, plans: &Plans) -> Vec<Stop> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| {
        let share = |first: usize| {
            let seeds = seeds.clone().skip(first).step_by(threads);
            scope.spawn(move || seeds.flat_map(|seed| play_workload(seed, plans)).collect::<Vec<_>>())
        };
        let shares: Vec<_> = (0..threads).map(share).collect();
        shares
            .into_iter()
            .flat_map(|share| share.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

pub fn losses<'a>(stops: impl IntoIterator<Item = &'a Stop>, method: Method) -> usize {
    stops.into_iter().filter(|stop| stop.loses(method)).count()
}

/// The value that this share of the values is below.
pub fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * share) as usize).copied().unwrap_or(f64::NAN)
}
