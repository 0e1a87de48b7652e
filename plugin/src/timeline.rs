//! A plan in words: the steps of a start and of a stop, and the sum that is the grace period.

use lull_plan::{CallerRules, Harm, HoldReason, Limits, Plan};
use lull_resolve::Injection;
use serde::Serialize;
use std::time::Duration;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub phase: &'static str,
    pub at_least_seconds: f64,
    pub at_most_seconds: f64,
    pub what: String,
}

#[derive(Serialize)]
pub struct Grace {
    pub seconds: u64,
    /// The parts that add up to it, such as `maxWait 30s + timeout 60s + …`.
    pub sum: String,
}

pub fn start(plan: &Plan) -> Vec<String> {
    let startup = &plan.startup;
    let mut steps = vec!["the app listens and passes its probes".to_owned()];
    steps.extend(startup.stages.iter().map(|stage| format!("stage {}", stage.name)));
    if let Some(warmup) = &startup.warmup {
        let floor = warmup.min_requests.map(|least| format!("at least {least} requests, ")).unwrap_or_default();
        steps.push(format!("warm-up, {floor}at most {:?}", warmup.timeout));
    }
    if !startup.on_ready.is_empty() {
        steps.push("onReady".into());
    }
    if plan.registry.is_some() {
        steps.push("registration".into());
    }
    if !plan.ramp().is_zero() {
        steps.push(format!("its weight rises for {:?}", plan.ramp()));
    }
    steps
}

/// The phases of a stop, without those in which nothing happens.
pub fn stop(plan: &Plan, harm: Option<Harm>) -> Vec<Step> {
    let mut shutdown = plan.shutdown;
    if let Some(harm) = harm {
        shutdown.thin_wait = shutdown.thin_wait.min(harm.longest_thin_wait());
        if harm.drops(HoldReason::NewConnections) {
            shutdown.limits.max_wait = shutdown.limits.min_wait;
        }
    }
    let steps = &plan.stop_steps;
    let Limits { leave, min_wait, max_wait, timeout, close_streams, finish } = shutdown.limits;
    let has_own_hook = plan.containers.iter().any(|container| container.runs_own_hook() && !container.sidecar);
    let outliving = plan.containers.iter().filter(|container| plan.outlives_app(container));
    let outliving: Vec<&str> = outliving.map(|container| container.name.as_str()).collect();
    let thin_floor = format!("at least {:?} with little traffic to judge by", shutdown.thin_wait);
    let not_awaited = callers_not_awaited(&plan.callers);
    // Each part of a phase's description comes with whether it applies to this plan.
    let step = |phase, least: Duration, most: Duration, parts: &[(bool, &str)]| Step {
        phase,
        at_least_seconds: least.as_secs_f64(),
        at_most_seconds: most.as_secs_f64(),
        what: parts.iter().filter(|(applies, _)| *applies).map(|(_, words)| *words).collect::<Vec<_>>().join("; "),
    };
    let phases = [
        step(
            "Leaving",
            Duration::ZERO,
            leave,
            &[
                (true, "/readyz fails"),
                (!plan.proxy.is_empty(), "the proxy tells clients to reconnect"),
                (plan.registry.is_some(), "the pod leaves its registry"),
                (!steps.on_stop.is_empty(), "onStop runs"),
                (has_own_hook && shutdown.own_hooks_first, "the containers' own hooks run"),
            ],
        ),
        step(
            "Waiting",
            min_wait,
            max_wait,
            &[
                (min_wait == max_wait, "a fixed delay"),
                (min_wait < max_wait && shutdown.app_drains, "until new connections stop arriving"),
                (min_wait < max_wait && !shutdown.app_drains, "until traffic stops arriving"),
                (!shutdown.raised_by_sleep.is_zero(), "a container's own sleep runs meanwhile"),
                (shutdown.thin_wait > min_wait, &thin_floor),
                (min_wait < max_wait && !not_awaited.is_empty(), &format!("not for {}", not_awaited.join(", "))),
            ],
        ),
        step(
            "Draining",
            Duration::ZERO,
            timeout,
            &[
                (!shutdown.app_drains, "until the work in flight is done"),
                (!shutdown.app_drains && shutdown.waits_for_subscriptions, "subscriptions count as work"),
                (!shutdown.app_drains && shutdown.ignores_pauses, "the app's pauses are not waited for"),
                (shutdown.app_drains, "work in flight is left to the app"),
                (plan.has_urgent_own_hook(), "the containers' own hooks run once ordinary requests are done"),
                (!steps.until.is_empty(), "until the checks under `until` pass"),
            ],
        ),
        step(
            "Closing",
            Duration::ZERO,
            close_streams,
            &[(!close_streams.is_zero(), "the proxy closes the WebSockets and event streams that are left")],
        ),
        step("Finishing", Duration::ZERO, finish, &[(!steps.before_exit.is_empty(), "beforeExit runs")]),
        step(
            "Released",
            Duration::ZERO,
            shutdown.exit_timeout,
            &[
                (
                    has_own_hook && !shutdown.own_hooks_first && !plan.has_urgent_own_hook(),
                    "the containers' own hooks run",
                ),
                (true, "SIGTERM, and the app exits"),
            ],
        ),
        step(
            "Helpers",
            Duration::ZERO,
            shutdown.exit_timeout,
            &[(
                !outliving.is_empty(),
                &format!("after the app's exit, any own hook and SIGTERM for {}", outliving.join(", ")),
            )],
        ),
    ];
    phases.into_iter().filter(|step| !step.what.is_empty()).collect()
}

fn callers_not_awaited(rules: &CallerRules) -> Vec<String> {
    let mut callers = Vec::new();
    if !rules.monitors_are_traffic {
        callers.push("monitors".into());
    }
    if !rules.in_pod_calls_are_traffic {
        callers.push("in-pod calls".into());
    }
    callers.extend(rules.ignored.iter().map(ToString::to_string));
    callers
}

/// `seconds` is the pod's value after the patch.
pub fn grace(injection: &Injection, seconds: u64) -> Grace {
    let shutdown = injection.plan.shutdown;
    let limits = shutdown.limits;
    let mut parts = vec![
        ("Leaving", limits.leave),
        ("maxWait", limits.max_wait),
        ("timeout", limits.timeout),
        ("closing streams", limits.close_streams),
        ("Finishing", limits.finish),
        ("exitTimeout", shutdown.exit_timeout),
        ("helpers' exit", shutdown.helper_delay),
        ("margin", lull_crds::MARGIN),
    ];
    let total: Duration = parts.iter().map(|(_, part)| *part).sum();
    let rest = Duration::from_secs(seconds).saturating_sub(total);
    let rest_name = if rest < Duration::from_secs(1) { "rounding" } else { "the rest of the pod's own" };
    parts.push((rest_name, rest));
    parts.retain(|(_, part)| !part.is_zero());
    let named: Vec<String> = parts.iter().map(|(name, part)| format!("{name} {part:?}")).collect();
    Grace { seconds, sum: named.join(" + ") }
}
