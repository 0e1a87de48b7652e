//! A small run of the benchmark's mix.
#![cfg(test)]

use lull_simulator::{
    plans::Plans,
    tally::{Method, losses, play_all, quantile},
};

#[test]
fn lull_loses_far_less_than_a_sleep_and_holds_busy_pods_little_longer_than_it_must() {
    let plans = Plans::new().unwrap();
    let stops = play_all(1..9, &plans);

    let lost = losses(&stops, Method::Lull);
    assert!(lost * 25 < losses(&stops, Method::Sleep(5)), "{lost}");
    let excess = quantile(stops.iter().filter(|stop| stop.is_busy()).map(|stop| stop.excess(Method::Lull)), 0.5);
    assert!(excess <= 1.5, "{excess}");

    let limits = plans.default.shutdown.limits;
    for stop in &stops {
        let held = stop.held(Method::Lull);
        // A stall may put off the tick at which a limit is met.
        assert!((limits.min_wait.as_secs_f64()..limits.hold().as_secs_f64() + 9.0).contains(&held), "{stop:?}");
    }
}
