//! How much a silence proves.

use crate::*;
use lull_plan::ThinEvidence;

#[test]
fn clean_busy_traffic_needs_only_the_short_floor() {
    assert_held(&default_policy(), &pod(10.0, &[busy(10.0, 0.5)]), 2.0..=2.3);
}

#[test]
fn a_balancer_whose_first_request_comes_four_seconds_late_is_kept_unless_a_shorter_floor_is_set() {
    let late = pod(20.0, &[Caller { active: 24.0..27.0, ..busy(0.0, 0.0) }]);
    assert_held(&default_policy(), &late, 7.0..=9.0);
    assert_loses(&policy(&json!({"shutdown": {"minWait": "2s"}})), &late);
}

#[test]
fn the_report_says_why_the_floor_was_longer() {
    for (pod, reason) in [
        (pod(20.0, &[]), ThinEvidence::NoTraffic),
        (pod(28.0, &[Caller { active: 0.0..10.0, ..busy(0.0, 0.0) }]), ThinEvidence::NoTraffic),
    ] {
        for Stop { held, report, .. } in stops(&default_policy(), &pod) {
            assert!((5.0..=AS_SLEEP_5).contains(&held) && report.thin_evidence == Some(reason), "{report:?}");
        }
    }
}

#[test]
fn a_time_in_which_the_node_stood_still_is_no_silence() {
    let stalled = Pod { stall: Some(26.0..32.0), ..pod(20.0, &[busy(20.0, 10.0)]) };
    assert_held(&default_policy(), &stalled, 16.0..=19.0);
}

#[test]
fn two_bursts_are_enough_to_expect_a_third() {
    let burst = |at: f64| Caller { active: at..at + 0.3, pace: Pace::Random { mean_gap: 0.01 }, ..busy(0.0, 0.0) };
    assert_held(&default_policy(), &pod(20.0, &[burst(8.0), burst(18.0), burst(28.0)]), 8.0..=31.0);
}
