//! Single stops, each with callers of one kind that production has.
#![cfg(test)]

mod callers;
mod floors;
mod later_stops;
mod work;

use lull_plan::{Lessons, Plan, Report};
use lull_simulator::{
    agent,
    callers::{Answer, Caller, Connections, Pace, Role},
    mix::{App, Kind, Pod},
    plans::plan,
    script::Script,
};
use serde_json::{Value, json};
use std::{net::Ipv4Addr, sync::Arc};

/// Each stop is played with this many draws of its callers' phases.
const SEEDS: u64 = 4;
/// The longest that a pod may be held and still be gone as soon as with `sleep 5`, give or take a tick.
const AS_SLEEP_5: f64 = 5.4;

struct Stop {
    held: f64,
    is_lossless: bool,
    feed_seconds: f64,
    report: Report,
}

/// It sends 20 requests a second on new connections, until `lag` after a stop at `age`.
fn busy(age: f64, lag: f64) -> Caller {
    Caller {
        role: Role::Client,
        address: Ipv4Addr::new(10, 0, 1, 1),
        addresses: 1,
        active: 0.0..age + lag,
        pace: Pace::Random { mean_gap: 0.05 },
        connections: Connections::Fresh,
        request_bytes: 200..201,
        answer_bytes: 500,
        answer: Answer::Whole { after: 0.001..0.02 },
    }
}

fn health_check(host: u8, period: f64) -> Caller {
    Caller {
        role: Role::Monitor,
        address: Ipv4Addr::new(10, 0, 1, host),
        pace: Pace::Clockwork { period, jitter: 0.05, drifts: true },
        request_bytes: 60..61,
        answer_bytes: 100,
        ..busy(3000.0, 0.0)
    }
}

fn scraper(host: u8, period: f64, connections: Connections) -> Caller {
    let pace = Pace::Clockwork { period, jitter: 0.05, drifts: false };
    Caller { pace, connections, request_bytes: 280..281, answer_bytes: 3000, ..health_check(host, period) }
}

fn pod(age: f64, callers: &[Caller]) -> Pod {
    Pod {
        seed: 0,
        kind: Kind::Busy,
        app: App::Blunt,
        follows_a_change: false,
        age,
        callers: callers.to_vec(),
        stall: None,
        jiffy: 4,
        wall_clock: 0.0,
    }
}

fn policy(spec: &Value) -> Plan {
    Plan::clone(&plan(spec).unwrap())
}

fn default_policy() -> Plan {
    policy(&json!({}))
}

fn stops(plan: &Plan, pod: &Pod) -> Vec<Stop> {
    let plan = Arc::new(plan.clone());
    let play = |seed: u64| {
        let pod = Pod { seed, ..pod.clone() };
        let script = Script::of(&pod);
        let agent::Outcome { held, report, feed_seconds } = agent::play(&pod, &script, &plan, Lessons::default());
        Stop { held, is_lossless: pod.age + held >= script.last_answer, feed_seconds, report }
    };
    (0..SEEDS).map(play).collect()
}

#[track_caller]
fn assert_held(plan: &Plan, pod: &Pod, seconds: std::ops::RangeInclusive<f64>) {
    for Stop { held, is_lossless, report, .. } in stops(plan, pod) {
        assert!(seconds.contains(&held) && is_lossless, "{held} s, {report:?}\n{pod:?}");
    }
}

#[track_caller]
fn assert_loses(plan: &Plan, pod: &Pod) {
    assert!(stops(plan, pod).iter().any(|stop| !stop.is_lossless), "the control lost nothing: {pod:?}");
}
