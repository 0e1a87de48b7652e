//! A small run of the benchmark's mix.
#![cfg(test)]

use lull_simulator::{
    mix::Pod,
    plans::Plans,
    tally::{Method, Stop, losses, quantile},
};

/// An older pod only takes longer to simulate.
const OLDEST: f64 = 300.0;

#[test]
fn lull_loses_far_less_than_a_sleep_and_holds_busy_pods_little_longer_than_it_must() {
    let plans = Plans::new().unwrap();
    let seeds = (1..).filter(|&seed| Pod::draw(seed).age < OLDEST).take(120);
    let stops: Vec<Stop> = seeds.map(|seed| Stop::play(seed, &plans)).collect();

    let lost = losses(&stops, Method::Lull);
    assert!(lost * 25 <= losses(&stops, Method::Sleep(5)), "{lost}");
    assert!(lost <= losses(&stops, Method::InferencesOff), "{lost}");

    let excess = |method| quantile(stops.iter().filter(|stop| stop.is_busy()).map(|stop| stop.excess(method)), 0.5);
    assert!(excess(Method::Lull) <= 1.5, "{}", excess(Method::Lull));
    assert!(excess(Method::InferencesOff) > 3.0, "the mix has no monitors that matter");

    let limits = plans.default.shutdown.limits;
    for stop in &stops {
        let held = stop.held(Method::Lull);
        // A stall may put off the tick at which a limit is met.
        assert!((limits.min_wait.as_secs_f64()..limits.hold().as_secs_f64() + 9.0).contains(&held), "{stop:?}");
    }
}
