//! When a warm-up's latency has settled.

use std::time::Duration;

/// A round is an improvement only if its median is below this share of the best so far.
const IMPROVEMENT: f64 = 0.9;
/// A JIT compiler works in bursts, with plateaus between them.
const STEADY_ROUNDS: u32 = 3;

#[derive(Default)]
pub struct Settling {
    /// The median of the last round that was an improvement.
    best: Option<Duration>,
    /// How many rounds have passed since then.
    steady: u32,
}

impl Settling {
    /// Takes one round's latencies, and returns whether they have settled.
    pub fn add(&mut self, mut latencies: Vec<Duration>) -> bool {
        latencies.sort_unstable();
        let Some(&median) = latencies.get(latencies.len() / 2) else { return false };
        if self.best.is_some_and(|best| median >= best.mul_f64(IMPROVEMENT)) {
            self.steady += 1;
        } else {
            self.best = Some(median);
            self.steady = 0;
        }
        self.steady >= STEADY_ROUNDS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_settles_after_three_rounds_with_no_gain_and_a_slow_steady_gain_adds_up() {
        for (medians, settles_at) in [
            (&[10, 10, 10, 10][..], Some(3)),
            (&[900, 100, 100, 100, 40, 45, 90, 39], Some(7)),
            (&[100, 95, 91, 87, 83, 79, 75, 71], None),
        ] {
            let mut settling = Settling::default();
            let round = |median: u64| [5000, median, 1].map(Duration::from_millis).into();
            assert_eq!(medians.iter().position(|&median| settling.add(round(median))), settles_at, "{medians:?}");
        }
    }
}
