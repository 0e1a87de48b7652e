//! What each run of stops teaches the next.
#![cfg(test)]

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use lull_crds::StopRecord;
use lull_history::{History, Stops};
use lull_plan::{HoldReason, Lessons};
use serde_json::{Value, json};
use std::time::Duration;

const TIME: &str = "2030-01-01T00:00:00Z";

fn now() -> Timestamp {
    TIME.parse().unwrap()
}

fn status(stops: &[Value]) -> Value {
    let whole = |(uid, fields): (usize, &Value)| {
        let mut stop = json!({"pod": "", "uid": uid.to_string(), "time": TIME, "outcome": "", "message": "", "heldMs": 30_000, "verdict": {}});
        stop.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        stop
    };
    json!({"stops": Vec::from_iter(stops.iter().enumerate().map(whole))})
}

fn history(stops: &[Value]) -> History {
    History::of(&Stops::read(&status(stops), now()).unwrap())
}

fn full_wait(reason: HoldReason, verdict: Value) -> Value {
    json!({"waitedInVainFor": [{"port": 80, "reason": reason}], "verdict": verdict})
}

fn shortcut(reason: HoldReason, verdict: Value) -> Value {
    json!({"shortcuts": [{"port": 80, "reason": reason}], "verdict": verdict})
}

fn lag(seconds: u64) -> Value {
    json!({"lagMs": 1000 * seconds})
}

fn lag_after(stops: &[Value]) -> u64 {
    history(stops).lessons.lag.as_secs()
}

#[test]
fn a_full_wait_settles_its_own_port_and_kind_if_waiting_longer_would_not_have_helped() {
    use HoldReason::*;
    for (reason, verdict, is_settled) in [
        (OldConnections, json!({}), true),
        (OldConnections, json!({"cut": 2}), true),
        (OldConnections, json!({"refused": 1}), false),
        (OldConnections, Value::Null, false),
        (RegularCallers, json!({}), true),
        (LongWork, json!({}), true),
        (LongWork, json!({"unclear": 1}), false),
        (NewConnections, json!({"listenedMs": 8000}), true),
        (NewConnections, json!({"listenedMs": 8000, "stillConnecting": true}), false),
        (NewConnections, json!({}), false),
    ] {
        let lessons = history(&[full_wait(reason, verdict.clone())]).lessons;
        assert_eq!(lessons.never_ends(80, reason), is_settled, "{reason:?} {verdict}");
        assert_eq!(lessons.never_ends.len(), usize::from(is_settled));
    }
}

#[test]
fn event_streams_that_the_proxy_cut_void_only_the_shortcut_for_long_work() {
    for (reason, stands) in [(HoldReason::LongWork, false), (HoldReason::OldConnections, true)] {
        let stops = [full_wait(reason, json!({"cutStreams": 1})), shortcut(reason, json!({"cutStreams": 1}))];
        assert!(history(&stops[..1]).lessons.never_ends(80, reason), "{reason:?}");
        assert_eq!(history(&stops).lessons.never_ends(80, reason), stands, "{reason:?}");
    }
}

#[test]
fn a_loss_voids_the_shortcut_that_caused_it_until_a_full_wait_confirms_that_and_two_void_it_for_longer() {
    let pool = HoldReason::OldConnections;
    let stands =
        |stops: &[&Value]| history(&Vec::from_iter(stops.iter().copied().cloned())).lessons.never_ends(80, pool);
    let [clean_wait, lossy_wait] = [json!({}), json!({"cut": 1})].map(|verdict| full_wait(pool, verdict));
    let [clean, cut, refused] = [json!({}), json!({"cut": 1}), json!({"refused": 1})].map(|it| shortcut(pool, it));

    assert!(!stands(&[&clean_wait, &clean, &cut]));
    assert!(stands(&[&lossy_wait, &cut]), "the full wait lost as much");
    assert!(!stands(&[&lossy_wait, &refused]));
    assert!(stands(&[&clean_wait, &cut, &clean_wait]));
    assert!(!stands(&[&clean_wait, &cut, &clean_wait, &cut, &clean_wait]));
    let mut of_a_last_pod = refused.clone();
    (of_a_last_pod["lastPod"], of_a_last_pod["lagMs"]) = (json!(true), json!(9000));
    assert!(!stands(&[&clean_wait, &of_a_last_pod]));
    assert!(stands(&[&clean; 10]), "the full wait has left the record");
}

#[test]
fn prompt_stops_teach_nothing_and_so_cost_no_write() {
    assert!(!history(&[lag(0), lag(2), json!({})]).matters(now()));
}

#[test]
fn a_lag_is_the_longest_of_the_latest_and_of_all_where_callers_are_infrequent() {
    assert_eq!(lag_after(&[lag(10), json!({}), json!({}), json!({}), json!({"lagMs": 7100})]), 10);
    assert_eq!(lag_after(&[lag(20), lag(4), json!({"lagMs": 4100}), lag(3)]), 5);
    assert_eq!(lag_after(&[lag(12), lag(9), lag(8), lag(9)]), 12, "it only varies");
    let beside = |reason, lag_ms: Value| json!({"lagMs": lag_ms, "shortcuts": [{"port": 80, "reason": reason}]});
    let [sparse, pool] = [beside("SparseCallers", json!(3000)), beside("OldConnections", Value::Null)];
    assert_eq!(lag_after(&[lag(20), sparse.clone(), sparse.clone(), sparse]), 20);
    assert_eq!(lag_after(&[lag(20), pool.clone(), pool.clone(), pool]), 0);
}

#[test]
fn a_lag_that_a_limit_cut_off_is_a_lower_bound_and_a_last_pods_wait_is_none() {
    let cut_off = |verdict: Value| {
        let mut stop = full_wait(HoldReason::NewConnections, verdict);
        stop["lagMs"] = json!(30_000);
        stop
    };
    assert_eq!(lag_after(&[cut_off(json!({"refused": 4}))]), 30);
    assert_eq!(lag_after(&[cut_off(json!({"listenedMs": 8000}))]), 0);
    assert_eq!(lag_after(&[json!({"lagMs": 12_000, "lastPod": true})]), 0);
}

#[test]
fn regular_callers_are_not_settled_beside_infrequent_ones_that_leave() {
    let stops = [HoldReason::RegularCallers, HoldReason::SparseCallers].map(|reason| full_wait(reason, json!({})));
    let lessons = history(&stops).lessons;
    assert!(lessons.never_ends.is_empty() && lessons.silent_stops == [(80, 1)].into(), "{lessons:?}");
}

#[test]
fn about_one_pod_in_twenty_waits_in_full_but_none_of_the_first_three_and_none_that_this_would_harm() {
    let patient = |stops: usize, may_be_tested: bool| {
        let history = history(&vec![shortcut(HoldReason::OldConnections, json!({})); stops]);
        let uids =
            (0..2000_u128).map(|seed| format!("{:032x}", seed.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)));
        uids.filter(|uid| history.lessons_for(uid, may_be_tested) == Lessons::default()).count()
    };
    assert!((70..=130).contains(&patient(3, true)), "{}", patient(3, true));
    assert_eq!([patient(2, true), patient(3, false)], [0, 0]);
}

#[test]
fn only_an_app_that_went_on_listening_until_it_was_killed_ignores_sigterm() {
    let killed = |listened: u32| json!({"killed": true, "verdict": {"exitMs": 120_000, "listenedMs": listened}});
    assert_eq!(history(&[killed(120_000)]).useful_hold(), Some(Duration::from_secs(1)));
    assert!(history(&[json!({"verdict": null}), killed(120_000)]).ignores_sigterm);
    assert!(!history(&[json!({"verdict": null})]).ignores_sigterm);
    assert_eq!(history(&[killed(100)]).useful_hold(), None);
    assert_eq!(history(&[killed(120_000), json!({})]).useful_hold(), None);
    assert_eq!(history(&[json!({}), killed(120_000)]).useful_hold(), None, "it hung once");
}

#[test]
fn a_port_is_unused_only_if_no_pod_on_record_has_listened_on_it() {
    let unused = || json!({"unusedPorts": [80]});
    assert_eq!(history(&[unused(), unused()]).lessons.unused_ports, [80].into());
    assert!(history(&[json!({}), unused()]).lessons.unused_ports.is_empty());
}

#[test]
fn a_record_that_is_damaged_or_absurd_is_not_believed_and_one_of_an_earlier_release_has_no_stops() {
    for damaged in [
        json!("stops"),
        json!({"stops": [7]}),
        status(&[json!({"lagMs": 4_000_000_000_u32})]),
        status(&[json!({"lagMs": -1})]),
        status(&[json!({"time": "soon"})]),
        status(&[json!({"time": "2031-01-01T00:00:00Z"})]),
        status(&[json!({"unusedPorts": vec![80; 9]})]),
        status(&vec![json!({}); 11]),
    ] {
        assert!(Stops::read(&damaged, now()).is_err(), "{damaged}");
    }
    assert_eq!(Stops::read(&Value::Null, now()).unwrap(), Stops::default());
}

#[test]
fn a_record_is_bounded_in_size_and_age_and_has_each_stop_once() {
    let mut stops = Stops::default();
    for uid in (0..15).chain([14]) {
        stops.add(StopRecord { uid: uid.to_string(), ..StopRecord::default() });
    }
    assert_eq!(Vec::from_iter(stops.all().iter().map(|stop| stop.uid.parse::<u8>().unwrap())), Vec::from_iter(5..15));

    let in_a_month = now() + SignedDuration::from_hours(31 * 24);
    assert!(history(&[lag(10)]).matters(now()) && !history(&[lag(10)]).matters(in_a_month));
    assert!(Stops::read(&status(&[lag(10)]), in_a_month).unwrap().all().is_empty());
}

#[test]
fn an_observed_stop_raises_a_lag_and_never_lowers_one_and_its_kill_shortens_no_grace_period() {
    let observed = |seconds: u64| json!({"observed": true, "lagMs": 1000 * seconds});
    assert_eq!(lag_after(&[observed(5)]), 5);
    assert_eq!(lag_after(&[lag(20), observed(5), observed(5), observed(5)]), 20);
    let killed = |observed: bool| json!({"observed": observed, "killed": true, "verdict": {"exitMs": 30_000, "listenedMs": 30_000}});
    assert!(!history(&[killed(true)]).ignores_sigterm && history(&[killed(true), killed(false)]).ignores_sigterm);
}
