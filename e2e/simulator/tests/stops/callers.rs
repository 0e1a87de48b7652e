//! Who prolongs a wait.

use crate::*;
use lull_plan::{CallerClass, ExecProbe};
use lull_simulator::kernel::PORT;
use std::time::Duration;

const FULL_WAIT: std::ops::RangeInclusive<f64> = 29.9..=36.0;
const LOOPBACK: Ipv4Addr = Ipv4Addr::LOCALHOST;

#[test]
fn scrapers_of_any_usual_period_hold_a_pod_no_longer_than_a_sleep_whether_it_is_busy_or_idle() {
    for period in [5.0, 15.0, 30.0, 60.0] {
        for connections in [Connections::Kept, Connections::Fresh] {
            let pair = [scraper(7, period, connections), scraper(8, period, connections)];
            assert_held(&default_policy(), &pod(250.0, &[&pair[..], &[busy(250.0, 1.0)]].concat()), 2.0..=AS_SLEEP_5);
            assert_held(&default_policy(), &pod(400.0, &pair[..1]), 5.0..=AS_SLEEP_5);
        }
    }
}

#[test]
fn a_pair_of_scrapers_may_share_an_address() {
    let scraper = scraper(7, 15.0, Connections::Kept);
    assert_held(&default_policy(), &pod(100.0, &[scraper.clone(), scraper]), 5.0..=AS_SLEEP_5);
}

#[test]
fn a_monitor_on_new_connections_stays_known_for_a_pods_whole_life_at_little_cost() {
    let sparse = Caller { pace: Pace::Random { mean_gap: 0.1 }, ..busy(2500.0, 1.0) };
    let pod = pod(2500.0, &[sparse, scraper(7, 30.0, Connections::Fresh), health_check(8, 15.0)]);
    for stop in stops(&default_policy(), &pod) {
        assert!(stop.held <= AS_SLEEP_5 && stop.feed_seconds / pod.age < 0.08, "{} {}", stop.held, stop.feed_seconds);
    }
}

#[test]
fn health_checks_are_passed_over_once_clients_have_fallen_silent_unless_the_policy_says_otherwise() {
    let checks = [health_check(7, 10.0), health_check(8, 10.0), health_check(9, 10.0)];
    let checked = |lag: f64| pod(60.0, &[&checks[..], &[busy(60.0, lag)]].concat());
    assert_held(&default_policy(), &checked(1.0), 5.0..=AS_SLEEP_5);
    assert_held(&default_policy(), &checked(12.0), 12.0..=13.6);
    assert_held(&policy(&json!({"monitors": "Traffic"})), &checked(1.0), FULL_WAIT);
    let passed_over = &stops(&default_policy(), &checked(1.0))[0].report.passed_over;
    assert_eq!((passed_over.count, passed_over.words()[0].as_str()), (3, "monitor 10.0.1.7 on port 8080"));
}

#[test]
fn monitors_that_called_before_any_client_did_leave_no_pause_behind() {
    let late = Caller { active: 14.0..61.0, ..busy(60.0, 1.0) };
    let callers = [health_check(7, 10.0), health_check(8, 10.0), scraper(9, 15.0, Connections::Kept), late];
    assert_held(&default_policy(), &pod(60.0, &callers), 5.0..=AS_SLEEP_5);
}

#[test]
fn one_address_may_be_a_monitor_and_a_client_at_once() {
    let client = Caller { pace: Pace::Random { mean_gap: 0.2 }, request_bytes: 200..900, ..busy(60.0, 8.0) };
    assert_held(&default_policy(), &pod(60.0, &[client, health_check(1, 2.0)]), 8.0..=13.0);
}

#[test]
fn a_real_caller_that_is_regular_or_rare_loses_nothing_for_it() {
    let regular = Caller { role: Role::Client, active: 0.0..220.0, ..health_check(7, 3.0) };
    let rare = Caller { pace: Pace::Random { mean_gap: 8.0 }, connections: Connections::Kept, ..regular.clone() };
    let asks_as_others_do = Caller { request_bytes: 200..201, answer_bytes: 500, ..regular.clone() };
    let delivers = Caller { request_bytes: 900..901, ..regular.clone() };
    let polls = Caller { answer_bytes: 5000, ..regular.clone() };
    let long_gone = Caller { active: 0.0..100.0, ..busy(0.0, 0.0) };
    for callers in [
        vec![regular.clone()],
        vec![polls],
        vec![regular.clone(), scraper(8, 15.0, Connections::Kept)],
        vec![regular, long_gone],
        vec![rare, busy(200.0, 0.0)],
        vec![asks_as_others_do, busy(200.0, 0.0)],
        vec![delivers, busy(200.0, 0.0)],
    ] {
        assert_held(&default_policy(), &pod(200.0, &callers), FULL_WAIT);
    }
}

#[test]
fn a_lone_health_check_is_named_as_what_held_the_pod_and_can_be_ignored() {
    let checked = pod(60.0, &[health_check(7, 5.0)]);
    for Stop { report, .. } in stops(&default_policy(), &checked) {
        assert_eq!(report.held_by.unwrap().to_string(), "monitor 10.0.1.7 on port 8080");
        assert!(report.in_vain >= Duration::from_secs(24), "{report:?}");
    }
    assert_held(&policy(&json!({"ignoreCallers": ["10.0.1.0/29"]})), &checked, 5.0..=AS_SLEEP_5);
    assert_held(&policy(&json!({"ignoreCallers": ["10.0.1.8"]})), &checked, FULL_WAIT);
}

#[test]
fn a_request_of_an_ignored_caller_is_still_drained() {
    let slow = Caller { answer: Answer::Whole { after: 12.0..13.0 }, ..busy(30.0, 0.0) };
    assert_held(&policy(&json!({"ignoreCallers": ["10.0.1.1"]})), &pod(30.0, &[slow]), 11.0..=14.0);
}

#[test]
fn a_pinned_client_is_named_and_is_passed_over_only_if_the_app_drains_itself() {
    let pool = Caller { role: Role::Monitor, connections: Connections::Kept, ..busy(200.0, 100.0) };
    let pinned = pod(200.0, &[pool]);
    for Stop { held, report, .. } in stops(&default_policy(), &pinned) {
        assert!(held >= 30.0 && report.held_by.unwrap().class == CallerClass::Pinned, "{report:?}");
    }
    let app_drains = policy(&json!({"shutdown": {"appDrains": true}}));
    assert_held(&app_drains, &pinned, 5.0..=AS_SLEEP_5);
    assert_held(&app_drains, &pod(60.0, &[busy(60.0, 12.0)]), 12.0..=13.6);
}

#[test]
fn calls_to_a_helpers_port_hold_a_pod_only_if_they_may_come_from_outside() {
    let calling_from = |address: Ipv4Addr| pod(30.0, &[Caller { role: Role::Monitor, address, ..busy(30.0, 100.0) }]);
    let mut helpers = default_policy();
    helpers.callers.helper_ports = [PORT].into();
    let changed = |change: fn(&mut Plan)| {
        let mut plan = helpers.clone();
        change(&mut plan);
        plan
    };
    let own_address = lull_simulator::kernel::POD;
    for address in [LOOPBACK, own_address] {
        assert_held(&helpers, &calling_from(address), 2.0..=6.2);
    }
    for (plan, address) in [
        (default_policy(), LOOPBACK),
        (helpers.clone(), Ipv4Addr::new(10, 0, 1, 1)),
        (helpers.clone(), Ipv4Addr::new(127, 0, 0, 6)),
        (changed(|plan| plan.callers.meshed = true), own_address),
        (changed(|plan| plan.callers.in_pod_calls_are_traffic = true), LOOPBACK),
        (changed(|plan| plan.ports.only = Some([PORT].into())), LOOPBACK),
    ] {
        assert_held(&plan, &calling_from(address), FULL_WAIT);
    }
}

#[test]
fn exec_probes_are_known_by_their_periods_and_a_tunnels_client_beside_them_is_not() {
    let probe = |period: f64| Caller {
        address: LOOPBACK,
        pace: Pace::Clockwork { period, jitter: 0.15, drifts: false },
        ..health_check(0, period)
    };
    let probed = |seconds: &[u64]| {
        let mut plan = default_policy();
        plan.callers.exec_probes =
            seconds.iter().map(|&each| ExecProbe { period: Duration::from_secs(each) }).collect();
        plan
    };
    assert_held(&probed(&[1]), &pod(100.0, &[probe(1.0)]), 5.0..=AS_SLEEP_5);
    assert_held(&probed(&[2, 5]), &pod(100.0, &[probe(2.0), probe(5.0)]), 5.0..=AS_SLEEP_5);
    assert_held(&default_policy(), &pod(100.0, &[probe(1.0)]), FULL_WAIT);
    let tunnel = Caller { address: LOOPBACK, pace: Pace::Random { mean_gap: 1.0 }, ..busy(100.0, 12.0) };
    assert_held(&probed(&[1]), &pod(100.0, &[probe(1.0), tunnel]), 12.0..=31.0);
}

#[test]
fn random_callers_of_any_rate_keep_the_close_feed_open_for_little_of_an_hour() {
    for mean_gap in [1.0, 10.0, 30.0, 100.0] {
        let pod = pod(3600.0, &[Caller { pace: Pace::Random { mean_gap }, ..busy(3600.0, 0.0) }]);
        let feed_seconds: f64 = stops(&default_policy(), &pod).iter().map(|stop| stop.feed_seconds).sum();
        let share = feed_seconds / pod.age / SEEDS as f64;
        assert!(share < 0.075, "{mean_gap}: {share}");
    }
}
