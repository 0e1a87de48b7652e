//! Plays many stops, and adds up what was lost and how long each pod was held.

use crate::{
    agent,
    mix::{Kind, Pod},
    plans::Plans,
    script::Script,
};
use std::{num::NonZero, ops::Range, thread};

const FLOOR: f64 = 2.0;
/// The floor of a pod that has monitors or subscribers.
const THIN_FLOOR: f64 = 5.0;

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Sleep(u8),
    InferencesOff,
    Lull,
}

/// One pod's stop under each method. Times are seconds from its deletion.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub seed: u64,
    pub kind: Kind,
    pub has_only_clients: bool,
    pub age: f64,
    /// The seconds of its life in which Lull had the close feed open.
    pub feed_seconds: f64,
    last_answer: f64,
    held_by_lull: f64,
    held_with_inferences_off: f64,
}

impl Stop {
    pub fn play(seed: u64, plans: &Plans) -> Self {
        let pod = Pod::draw(seed);
        let script = Script::of(&pod);
        let lull = agent::play(&pod, &script, &plans.default);
        Self {
            seed,
            kind: pod.kind,
            has_only_clients: pod.has_only_clients(),
            age: pod.age,
            feed_seconds: lull.feed_seconds,
            last_answer: script.last_answer - pod.age,
            held_by_lull: lull.held,
            held_with_inferences_off: agent::play(&pod, &script, &plans.inferences_off).held,
        }
    }

    pub fn held(&self, method: Method) -> f64 {
        match method {
            Method::Sleep(seconds) => seconds.into(),
            Method::InferencesOff => self.held_with_inferences_off,
            Method::Lull => self.held_by_lull,
        }
    }

    /// The app exits at once on SIGTERM.
    pub fn loses(&self, method: Method) -> bool {
        self.held(method) < self.last_answer
    }

    /// How long the pod was held past both the floor and the end of the last real request.
    pub fn excess(&self, method: Method) -> f64 {
        let floor = if self.has_only_clients { FLOOR } else { THIN_FLOOR };
        self.held(method) - self.last_answer.max(floor)
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.kind, Kind::Busy | Kind::Pooled)
    }
}

/// Plays the pod of each seed, on all cores.
pub fn play_all(seeds: Range<u64>, plans: &Plans) -> Vec<Stop> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| {
        let share = |first: usize| {
            let seeds = seeds.clone().skip(first).step_by(threads);
            scope.spawn(move || seeds.map(|seed| Stop::play(seed, plans)).collect::<Vec<_>>())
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
