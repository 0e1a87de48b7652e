//! When the agent can exit unnoticed. The kubelet goes on probing a pod until it has removed the pod's network, a moment
//! after the agent's exit, and makes a Warning of each probe that is refused meanwhile.

use std::time::Duration;

/// The period of the probes that ask the agent.
const PERIOD: Duration = Duration::from_secs(1);
/// The kubelet checks on a pod once a second, so a longer wait often keeps the pod for a whole second more.
pub const LONGEST_WAIT: Duration = Duration::from_millis(400);
/// How long the kubelet needs to remove the pod's network, on a node that is not short of CPU.
const TEARDOWN: Duration = Duration::from_millis(450);

/// `ages` says how long ago each probe last came. True if one is due during a teardown that began now, and a longer gap
/// begins within `time_left`.
pub fn is_worth_waiting(ages: Vec<Duration>, time_left: Duration) -> bool {
    // A probe that is this late has stopped.
    let live = ages.into_iter().filter(|&age| age < PERIOD + TEARDOWN);
    let mut due: Vec<Duration> = live.map(|age| PERIOD.saturating_sub(age)).collect();
    due.sort();
    let Some(&gap_now) = due.first() else { return false };
    due.push(gap_now + PERIOD);
    gap_now < TEARDOWN && due.windows(2).any(|pair| pair[0] < time_left && pair[1] - pair[0] > gap_now)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: fn(u64) -> Duration = Duration::from_millis;

    #[test]
    fn the_agent_waits_only_for_a_probe_that_is_about_due_and_only_if_a_longer_gap_follows_soon() {
        for (ages, expected) in [
            (&[][..], false),
            (&[0, 500], false),
            (&[0, 600], false),
            (&[0, 700], true),
            (&[100, 1050], true),
            (&[100, 5000], false),
            (&[0, 330, 660], false),
            (&[0, 100, 900], true),
            (&[550, 650], false),
            (&[650, 700], true),
        ] {
            let durations = ages.iter().map(|&age| MS(age)).collect();
            assert_eq!(is_worth_waiting(durations, LONGEST_WAIT), expected, "{ages:?}");
        }
    }

    #[test]
    fn wherever_two_probes_fall_the_agent_soon_exits_into_a_gap() {
        let phases = || (0..1000).step_by(10);
        for probes in phases().flat_map(|first| phases().map(move |second| [first, second])) {
            let ages = |now: u64| probes.map(|phase| MS((phase + now) % 1000)).to_vec();
            let exit =
                (0..).step_by(10).find(|&now| !is_worth_waiting(ages(now), LONGEST_WAIT.saturating_sub(MS(now))));
            let exit = exit.unwrap();
            let gap = PERIOD - ages(exit).into_iter().max().unwrap();
            assert!(MS(exit) < LONGEST_WAIT && gap >= LONGEST_WAIT / 2, "{probes:?}: {gap:?} after {exit} ms");
        }
    }
}
