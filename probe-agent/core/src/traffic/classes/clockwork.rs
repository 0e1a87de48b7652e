//! Whether a few calls come like clockwork.

use crate::Time;
use std::time::Duration;

/// Calls that come more often than this are traffic, however steady.
pub const SHORTEST_PERIOD: Duration = Duration::from_secs(2);
/// Timers fire a little early too.
const SHORTEST_GAP: f64 = 0.97 * SHORTEST_PERIOD.as_secs_f64();
/// A gap that was not watched throughout tells nothing if it is longer than this, or spans more periods than this.
pub const LONGEST_UNWATCHED: Duration = Duration::from_secs(130);
const MOST_UNSEEN_PERIODS: f64 = 4.0;
/// This many monitors may share an address, as replicas do when they are masqueraded.
const MOST_INTERLEAVED: usize = 3;
/// How far periods may stray from their middle, as a share of the mean gap, for two periods, three, and so on.
/// Calls at random pass the first about once in 30 times, and each later one more rarely.
const TOLERANCES: [f64; 6] = [0.03, 0.06, 0.10, 0.14, 0.18, 0.22];
/// From this many periods on, one may be odd, as after a missed call.
const MIN_PERIODS_TO_DROP_LONGEST: usize = 5;
/// The kubelet starts an `exec` probe on time, but its process takes a varying time to connect.
const PROBE_SLACK: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub at: Time,
    /// No call can have gone unnoticed since the one before.
    pub watched: bool,
}

/// The mean gap between these calls, if they come like clockwork. They must be in order of time.
pub fn steady_gap(calls: &[Call]) -> Option<Duration> {
    (1..=MOST_INTERLEAVED).find_map(|monitors| {
        let periods = if monitors == 1 { periods_of_one(calls) } else { periods_of_several(calls, monitors) };
        Duration::try_from_secs_f64(common_gap(periods, monitors)?).ok()
    })
}

/// The shortest gap so far, unless these calls already show that they are not one monitor's.
pub fn likely_period(calls: &[Call]) -> Option<Duration> {
    let periods = periods_of_one(calls);
    let shortest = periods.iter().copied().reduce(f64::min)?;
    let widest = TOLERANCES[TOLERANCES.len() - 1];
    let may_be_steady = shortest >= SHORTEST_GAP && periods.iter().all(|&period| period <= shortest * (1.0 + widest));
    may_be_steady.then(|| Duration::from_secs_f64(shortest))
}

/// Whether probes with these periods explain the latest calls. `None` if too few were watched to tell.
pub fn are_probes(calls: &[Call], periods: &[Duration]) -> Option<bool> {
    let run = &calls[calls.iter().rposition(|call| !call.watched).unwrap_or(0)..];
    let (first, last) = (run.first()?.at, run.last()?.at);
    let most: f64 = periods.iter().map(|period| (last - first + PROBE_SLACK).div_duration_f64(*period) + 1.0).sum();
    if run.len() as f64 > most {
        return Some(false);
    }
    let mut explained = 0;
    for call in run {
        let follows =
            |period: &Duration| run.iter().any(|before| (before.at + *period).abs_diff(call.at) <= PROBE_SLACK);
        if periods.iter().any(follows) {
            explained += 1;
        } else if periods.iter().all(|period| call.at > first + *period + PROBE_SLACK) {
            return Some(false);
        }
    }
    (explained >= 2).then_some(true)
}

/// A gap that was not watched may hide calls, so the whole periods in it are taken off.
fn periods_of_one(calls: &[Call]) -> Vec<f64> {
    let gaps = || {
        let all = calls.windows(2).map(|pair| (pair[1].at.saturating_sub(pair[0].at), pair[1].watched));
        all.filter(|&(gap, watched)| watched || gap <= LONGEST_UNWATCHED)
            .map(|(gap, watched)| (gap.as_secs_f64(), watched))
    };
    let shortest = gaps().map(|(gap, _)| gap).fold(f64::MAX, f64::min);
    let single = || gaps().map(|(gap, _)| gap).filter(|&gap| gap < 1.5 * shortest);
    let usual = single().sum::<f64>() / single().count() as f64;
    let period = |(gap, watched): (f64, bool)| {
        let periods = if watched || gap < 1.5 * shortest { 1.0 } else { (gap / usual).round() };
        (periods <= MOST_UNSEEN_PERIODS).then_some(if periods > 1.0 { gap - (periods - 1.0) * usual } else { gap })
    };
    gaps().filter_map(period).collect()
}

/// With several monitors taking turns, each call is one period after the call that many places before it.
fn periods_of_several(calls: &[Call], monitors: usize) -> Vec<f64> {
    let turns = calls.windows(monitors + 1).filter(|turn| turn[1..].iter().all(|call| call.watched));
    turns.map(|turn| turn[monitors].at.saturating_sub(turn[0].at).as_secs_f64()).collect()
}

fn common_gap(mut periods: Vec<f64>, monitors: usize) -> Option<f64> {
    periods.sort_unstable_by(f64::total_cmp);
    let gap_if_agreed = |periods: &[f64]| {
        let tolerance = TOLERANCES[periods.len().checked_sub(monitors + 1)?.min(TOLERANCES.len() - 1)];
        let (shortest, longest) = (periods.first()?, periods.last()?);
        let gap = (shortest + longest) / 2.0 / monitors as f64;
        (gap >= SHORTEST_GAP && (longest - shortest) / 2.0 <= tolerance * gap).then_some(gap)
    };
    // Only a long period may be spared. A short one is a call too many, which may be a client's.
    let without_the_longest = || gap_if_agreed(periods.get(..periods.len() - 1)?);
    gap_if_agreed(&periods)
        .or_else(|| if periods.len() >= MIN_PERIODS_TO_DROP_LONGEST { without_the_longest() } else { None })
}
