//! The plans and events that the tests share.

use lull_agent_core::{
    lifecycle::{Event, RegistryError},
    traffic::{Arrivals, Listener},
};
use lull_plan::{
    Action, Address, Caller, CallerClass, Check, ClientConnection, Container, Entry, Limits, OwnHook, Plan, Probe,
    Registry, Shutdown, Silence, Stage, Timed, Warmup, WarmupEnd, WarmupResult,
};
use std::time::Duration;

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn plan() -> Plan {
    let probe = Probe {
        check: Check::TcpSocket(Address { host: None, port: 8080 }),
        initial_delay: Duration::ZERO,
        period: seconds(10),
        timeout: seconds(1),
        success_threshold: 1,
        failure_threshold: 3,
    };
    let limits = Limits { min_wait: seconds(2), max_wait: seconds(30), timeout: seconds(60), ..Limits::default() };
    Plan {
        app: "app".into(),
        containers: vec![
            Container { name: "app".into(), readiness: Some(probe), delegated: true, ..Container::default() },
            Container { name: "helper".into(), ..Container::default() },
        ],
        shutdown: Shutdown {
            limits,
            restart_limits: Limits { max_wait: seconds(10), timeout: seconds(5), ..limits },
            exit_timeout: seconds(30),
            keep_serving: true,
            ..Shutdown::default()
        },
        ..Plan::default()
    }
}

pub fn own_hooks_first(mut plan: Plan, container: usize) -> Plan {
    plan.containers[container].own_hook = Some(OwnHook::Exec(vec!["flush".into()]));
    plan.shutdown.own_hooks_first = true;
    plan.shutdown.limits.leave = seconds(20);
    plan.shutdown.restart_limits.leave = seconds(20);
    plan
}

/// Gives a container a liveness probe with the grace period that the operator would.
pub fn with_liveness(mut plan: Plan, container: usize) -> Plan {
    let grace = plan.shutdown.restart_limits.hold() + plan.shutdown.exit_timeout + seconds(5);
    plan.containers[container].probe_grace_seconds = Some(grace.as_secs().try_into().unwrap());
    plan
}

/// With a step of every kind, and a registry.
pub fn with_steps(mut plan: Plan) -> Plan {
    let action = || vec![Timed { step: Action::Http(Default::default()), timeout: seconds(10) }];
    plan.startup.stages =
        ["components", "middleware"].map(|name| Stage { name: name.into(), checks: Vec::new() }).into();
    plan.startup.warmup = Some(Warmup {
        requests: Vec::new(),
        concurrency: 1,
        timeout: seconds(60),
        required: false,
        min_requests: None,
    });
    plan.startup.on_ready = action();
    plan.stop_steps.on_stop = action();
    plan.stop_steps.before_exit = action();
    plan.stop_steps.until = vec![Timed { step: Check::Exec(Vec::new()), timeout: seconds(5) }];
    plan.registry = Some(Registry::Consul(Entry::default()));
    for limits in [&mut plan.shutdown.limits, &mut plan.shutdown.restart_limits] {
        limits.leave = seconds(20);
        limits.finish = seconds(10);
    }
    plan
}

pub fn arriving() -> Arrivals {
    Arrivals::Silent(Silence { caller: None, seen: Duration::ZERO, needed: seconds(1) })
}

pub fn silent() -> Arrivals {
    Arrivals::Silent(Silence { caller: None, seen: seconds(1), needed: seconds(1) })
}

pub fn listening(id: u64) -> Event {
    Event::Listening(Some(vec![Listener { id, port: 8080 }]))
}

pub fn hook(container: &str) -> Event {
    Event::Hook(container.into())
}

pub fn client(port: u16) -> Caller {
    Caller { class: CallerClass::Client, address: [10, 0, 0, 7].into(), port }
}

pub fn connection(port: u16) -> ClientConnection {
    ClientConnection { peer: ([10, 0, 0, 7], 40_000).into(), port }
}

pub fn registry_error(message: &str) -> RegistryError {
    RegistryError { message: message.into() }
}

pub fn warm() -> WarmupResult {
    WarmupResult { ended: WarmupEnd::Warm, requests: 9, took: seconds(4), before: None, after: None }
}
