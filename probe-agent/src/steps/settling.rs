//! When a warm-up has done its work.

use lull_plan::{Latency, Warmup, WarmupEnd, WarmupResult};
use std::time::Duration;

/// A round is an improvement only if its median is below this many hundredths of the best so far.
const BETTER_MEDIAN: u64 = 90;
/// Like `BETTER_MEDIAN`, for the p99, which is the noisier of the two.
const BETTER_TAIL: u64 = 80;
/// A JIT compiler works in bursts, with plateaus between them.
const STEADY_ROUNDS: u32 = 3;
/// HotSpot gives a method to its second compiler after 5,000 calls, and later while that has a queue.
const DEFAULT_FLOOR: u64 = 20_000;

pub struct Settling {
    /// A cold app can be steadily slow, so no latency ends the warm-up below this count.
    floor: u64,
    /// A floor that nobody has set must not make every start of a slow app run into the limit.
    floor_lapses: Option<Duration>,
    requests_in_pass: u32,
    requests: u64,
    first: Option<Latency>,
    last: Option<Latency>,
    /// The median and the p99, each of the last round that improved on it.
    best: Latency,
    /// How many rounds have passed since an improvement.
    steady: u32,
}

impl Settling {
    pub fn new(warmup: &Warmup) -> Self {
        Self {
            floor: warmup.min_requests.map_or(DEFAULT_FLOOR, u64::from),
            floor_lapses: warmup.min_requests.is_none().then(|| warmup.timeout / 2),
            requests_in_pass: u32::try_from(warmup.requests.len()).unwrap_or(u32::MAX).max(1),
            requests: 0,
            first: None,
            last: None,
            best: Latency { median_micros: u64::MAX, p99_micros: u64::MAX },
            steady: 0,
        }
    }

    /// Takes the time of each of a round's passes through the requests.
    pub fn add(&mut self, mut passes: Vec<Duration>) {
        passes.sort_unstable();
        let micros_at = |percent: usize| {
            let pass = passes.get(passes.len() * percent / 100).copied().unwrap_or_default();
            u64::try_from((pass / self.requests_in_pass).as_micros()).unwrap_or(u64::MAX)
        };
        let round = Latency { median_micros: micros_at(50), p99_micros: micros_at(99) };
        self.requests += passes.len() as u64 * u64::from(self.requests_in_pass);
        self.first.get_or_insert(round);
        self.last = Some(round);

        let median_improved = improve(&mut self.best.median_micros, round.median_micros, BETTER_MEDIAN);
        let tail_improved = improve(&mut self.best.p99_micros, round.p99_micros, BETTER_TAIL);
        self.steady = if median_improved || tail_improved { 0 } else { self.steady + 1 };
    }

    /// The result if the warm-up ended now, after it has run for `took`.
    pub fn result(&self, took: Duration) -> WarmupResult {
        let floor_holds = self.floor_lapses.is_none_or(|lapses| took < lapses);
        let ended = if self.requests < self.floor && floor_holds {
            WarmupEnd::TooFewRequests
        } else if self.steady < STEADY_ROUNDS {
            WarmupEnd::Unsettled
        } else {
            WarmupEnd::Warm
        };
        WarmupResult { ended, requests: self.requests, took, before: self.first, after: self.last }
    }
}

/// Makes `value` the best if it is below `percent` of that, and returns whether it was.
fn improve(best: &mut u64, value: u64, percent: u64) -> bool {
    let is_better = u128::from(value) * 100 < u128::from(*best) * u128::from(percent);
    if is_better {
        *best = value;
    }
    is_better
}

#[cfg(test)]
mod tests {
    use super::*;
    use lull_plan::Http;

    /// Plays rounds of a second, with one client, to an app that takes `micros` for the request of each number.
    fn warm_up(min_requests: Option<u32>, micros: impl Fn(u64) -> u64) -> WarmupResult {
        let timeout = Duration::from_secs(60);
        let requests = vec![Http::default()];
        let mut settling = Settling::new(&Warmup { requests, concurrency: 1, timeout, required: false, min_requests });
        let mut latencies = (0..).map(micros).map(Duration::from_micros);
        let mut took = Duration::ZERO;
        while settling.result(took).ended != WarmupEnd::Warm && took < timeout {
            let round_ends = took + Duration::from_secs(1);
            let mut round = Vec::new();
            while took < round_ends {
                round.push(latencies.next().unwrap());
                took += round[round.len() - 1];
            }
            settling.add(round);
        }
        settling.result(took)
    }

    #[test]
    fn a_cold_plateau_does_not_pass_for_warm() {
        let app = |number| if number < 40 { 401_000 } else { 1000 };
        let result = warm_up(None, app);
        assert!(result.ended == WarmupEnd::Warm && result.requests > 10_000, "{result:?}");
        assert_eq!([result.before, result.after].map(|round| round.unwrap().median_micros), [401_000, 1000]);
        assert_eq!(warm_up(Some(0), app).after.unwrap().median_micros, 401_000);
    }

    #[test]
    fn it_goes_on_while_the_median_or_only_the_tail_falls() {
        let falling = |number: u64| 20_000 >> (number / 500).min(4);
        assert_eq!(warm_up(Some(0), |number| 1000 + falling(number * 4)).after.unwrap().median_micros, 2250);
        let slow_tail = |number| if number % 20 == 0 { falling(number / 2) } else { 1000 };
        assert_eq!(warm_up(Some(0), slow_tail).after.unwrap().p99_micros, 1250);
        assert_eq!(warm_up(Some(0), |_| 1000).took.as_secs(), 4);
    }

    #[test]
    fn an_unset_floor_gives_way_at_half_the_limit_and_one_that_is_set_never_does() {
        let end = |min_requests| {
            let result = warm_up(min_requests, |_| 100_000);
            (result.ended, result.took.as_secs())
        };
        assert_eq!(end(None), (WarmupEnd::Warm, 30));
        assert_eq!(end(Some(450)), (WarmupEnd::Warm, 45));
        assert_eq!(end(Some(601)), (WarmupEnd::TooFewRequests, 60));
    }
}
