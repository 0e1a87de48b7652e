//! Stops of one workload, each of which goes by those before it.

use crate::*;
use lull_crds::StopRecord;
use lull_history::{History, Stops, record_of};

const AGE: f64 = 100.0;

/// For each draw of the callers' phases, how long each stop was held. None may lose a request.
fn held<const COUNT: usize>(stops: [&[Caller]; COUNT]) -> Vec<[f64; COUNT]> {
    let plan = Arc::new(default_policy());
    let play = |draw: u64| {
        let mut record = Stops::default();
        let mut seed = draw * 100;
        stops.map(|callers| {
            seed += 1;
            let pod = Pod { seed, app: App::Graceful, ..pod(AGE, callers) };
            let script = Script::of(&pod);
            let agent::Outcome { held, report, .. } = agent::play(&pod, &script, &plan, History::of(&record).lessons);
            assert!(AGE + held >= script.last_answer, "{report:?}");
            record.add(StopRecord { uid: seed.to_string(), ..record_of(&report) });
            held
        })
    };
    (0..SEEDS).map(play).collect()
}

fn pinned(connections: Connections) -> Caller {
    Caller { role: Role::Pinned, connections, ..busy(AGE, 100.0) }
}

#[test]
fn callers_that_never_leave_are_waited_for_once() {
    let channel = Caller { request_bytes: 20..25, answer_bytes: 9000, ..pinned(Connections::Shared) };
    let announced = Caller { role: Role::Announced, ..busy(AGE, 100.0) };
    let checks = [1, 2, 3].map(|host| health_check(host, 10.0));
    for callers in [&[pinned(Connections::Kept)][..], &[channel], &[announced], &checks] {
        for [first, second] in held([callers; 2]) {
            assert!(first >= 30.0 && second <= 6.0, "{first} s and {second} s: {callers:?}");
        }
    }
}

#[test]
fn a_balancer_that_lags_beside_a_pool_that_never_leaves_keeps_its_time() {
    let lagging = Caller { address: Ipv4Addr::new(10, 0, 1, 2), connections: Connections::Kept, ..busy(AGE, 10.0) };
    for [_, second] in held([&[pinned(Connections::Kept), lagging]; 2]) {
        assert!((10.0..=18.0).contains(&second), "{second} s");
    }
}

#[test]
fn the_silence_of_a_sparse_caller_adds_up_over_stops_and_a_new_lag_is_still_waited_for() {
    let sparse =
        |lag: f64| [Caller { pace: Pace::Clockwork { period: 2.0, jitter: 0.4, drifts: false }, ..busy(AGE, lag) }];
    for [first, _, third, _] in held([&sparse(0.5), &sparse(0.5), &sparse(0.5), &sparse(20.0)]) {
        assert!(first > 20.0 && third <= 12.0, "{first} s and {third} s");
    }
}

#[test]
fn a_pod_with_no_traffic_yet_waits_for_the_lag_that_its_sibling_saw() {
    let late = [Caller { active: AGE + 9.0..AGE + 10.0, ..busy(0.0, 0.0) }];
    assert_loses(&default_policy(), &pod(AGE, &late));
    for [first, second, third] in held([&[busy(AGE, 10.0)], &late, &[busy(AGE, 10.0)]]) {
        assert!(second > 10.0 && third <= first + 0.5, "{first} s, {second} s and {third} s");
    }
}

#[test]
fn prompt_stops_do_not_cut_short_a_later_lag() {
    let [prompt, lagging] = [0.5, 14.0].map(|lag| [Caller { pace: Pace::Random { mean_gap: 0.1 }, ..busy(AGE, lag) }]);
    for [.., third] in held([&prompt, &prompt, &lagging]) {
        assert!(third > 14.0, "{third} s");
    }
}

#[test]
fn a_pool_that_has_lately_grown_is_not_waited_for_again() {
    let growth = Caller { active: AGE - 5.0..AGE, pace: Pace::Random { mean_gap: 0.5 }, ..pinned(Connections::Fresh) };
    for [_, second] in held([&[pinned(Connections::Kept), growth]; 2]) {
        assert!(second <= 6.0, "{second} s");
    }
}

#[test]
fn a_long_request_beside_a_pool_that_never_leaves_is_still_drained() {
    let long = Caller {
        address: Ipv4Addr::new(10, 0, 1, 2),
        active: AGE - 11.0..AGE - 10.0,
        pace: Pace::Clockwork { period: 1.0, jitter: 0.0, drifts: false },
        answer: Answer::Whole { after: 30.0..31.0 },
        ..busy(AGE, 0.0)
    };
    let pool = || pinned(Connections::Kept);
    for [_, second] in held([&[pool()], &[pool(), long]]) {
        assert!((19.0..=23.0).contains(&second), "{second} s");
    }
}
