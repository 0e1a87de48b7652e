//! The third stage: applies an effective policy to a pod's model, which gives the agent's plan.

use crate::{
    agent_image::check_agent_version,
    callers,
    facts::Facts,
    handlers::{Handlers, Hook, OwnProbe, RestartProbe},
    injection::NotInjected,
    model::{PodModel, Role, RunningContainer},
    order::{Order, StopHook},
    ports, proxy, quit,
    refusal::Refusal,
    skip::Skip,
    steps::Steps,
    timeline::{Needs, Timeline},
};
use lull_crds::{EffectivePolicy, GracefulPolicySpec, HistoryUse, READY_GATE, Source};
use lull_plan::{Container, Entry, LogLevel, OwnHook, Plan, ProxiedPort, Registry, Secret, Startup, Version};
use std::{collections::BTreeSet, time::Duration};

/// A plan, and what the pod needs in order to run it.
pub struct Planned {
    pub plan: Plan,
    pub secrets: BTreeSet<Secret>,
    pub grace: Duration,
    pub restart_grace: Duration,
    pub warnings: Vec<String>,
}

pub fn plan(
    policy_name: &str,
    effective: &EffectivePolicy,
    pod: &PodModel,
    facts: &Facts,
) -> Result<Planned, NotInjected> {
    let policy = &effective.spec;
    policy.readiness_gates.iter().flatten().try_for_each(|gate| check_gate(gate))?;
    check_agent_image(policy, facts)?;
    let shutdown = policy.shutdown();
    let order = Order::new(&shutdown, pod, policy.observes());
    let follows_probes = follows_probes(policy, pod);
    let containers = pod.containers.iter().map(|container| plan_container(container, &order, follows_probes));
    let mut containers = containers.collect::<Result<Vec<_>, _>>()?;

    let mut steps = Steps::new(policy, pod);
    let startup = steps.startup()?;
    let mut registry = steps.registry()?;
    let stop_steps = steps.stop_steps()?;

    let mut taken = ports::taken(policy, pod);
    let agent_port = ports::agent_port(policy, pod, &taken)?;
    taken.insert(agent_port);
    let proxy = proxy::plan(policy, pod, facts, agent_port, taken)?;
    let mut ports = ports::traffic_ports(policy, pod, agent_port, &proxy)?;
    if !is_probed(pod.app.handlers, follows_probes, &startup) {
        ports.expected = ports::expected(&pod.app, &ports);
    }
    if let Some(entry) = registry.as_mut().and_then(Registry::entry_mut) {
        ports.required.insert(entry.port);
        register_the_proxy(entry, &proxy);
    }

    if let Some(app) = containers.iter_mut().find(|container| container.name == pod.app.name) {
        if registry.is_some() && follows_probes {
            copy_exec_probe(app, &pod.app);
        }
        if startup.runs_in_container() || app.copies_exec_probe() {
            app.own_start_hook = own_start_hook(&pod.app)?;
        }
    }
    if pod.host_network && ports.only.as_ref().is_none_or(BTreeSet::is_empty) {
        return Err(Skip::HostNetworkWithoutPorts.into());
    }

    let min_wait_source = effective.source(|spec| spec.shutdown.as_ref()?.min_wait.as_ref());
    let timeline = Timeline::new(&Needs {
        policy: &shutdown,
        has_thin_floor: min_wait_source == Source::BuiltIn,
        own_grace: pod.grace,
        containers: &containers,
        helpers_outlive_app: order.helpers_outlive_app,
        steps: &stop_steps,
        has_registry: registry.is_some(),
        has_proxy: !proxy.is_empty(),
        sets_a_limit: effective.source(first_limit) != Source::BuiltIn,
        ignores_history: policy.history == Some(HistoryUse::Ignore),
        useful_hold: facts.useful_hold,
    });
    for (planned, container) in containers.iter_mut().zip(&pod.containers) {
        let probe = container.handlers.restart_probe;
        planned.probe_grace_seconds = probe.map(|probe| probe_grace_seconds(probe, timeline.restart_grace));
    }
    let mut warnings = timeline.warnings;
    warnings.extend(pod.containers.iter().filter_map(|container| order.warning(container)));

    let plan = Plan {
        version: Version::default(),
        policy: policy_name.into(),
        observes: policy.observes(),
        agent_port,
        app: pod.app.name.into(),
        ports,
        callers: callers::rules(policy, pod),
        containers,
        startup,
        registry,
        stop_steps,
        proxy,
        shutdown: timeline.shutdown,
        own_grace: pod.grace,
        log_level: policy.agent().log_level.map(log_level),
    };
    if plan.observes {
        let grace = pod.grace;
        return Ok(Planned { plan, secrets: BTreeSet::new(), grace, restart_grace: grace, warnings: Vec::new() });
    }
    Ok(Planned { plan, secrets: steps.secrets, grace: timeline.grace, restart_grace: timeline.restart_grace, warnings })
}

fn first_limit(spec: &GracefulPolicySpec) -> Option<&lull_crds::Duration> {
    let lull_crds::Shutdown { max_wait, timeout, exit_timeout, deadline, .. } = spec.shutdown.as_ref()?;
    [max_wait, timeout, exit_timeout, deadline].into_iter().flatten().next()
}

/// Only Lull sets conditions of its own domain, and it sets just one.
pub fn check_gate(gate: &str) -> Result<(), Refusal> {
    if gate.starts_with("lull.dev/") && gate != READY_GATE { Err(Refusal::UnknownGate(gate.into())) } else { Ok(()) }
}

pub fn check_agent_image(policy: &GracefulPolicySpec, facts: &Facts) -> Result<(), Refusal> {
    let Some(image) = policy.agent().image else { return Ok(()) };
    if image != facts.chart.settings.agent_image && !facts.chart.allowances.allows_agent_image(&image) {
        return Err(Refusal::ImageNotAllowed(image));
    }
    Ok(check_agent_version(&image)?)
}

/// Under `actuator`, Spring's overall health passes only once the agent has said UP, so the agent can't wait for it.
fn follows_probes(policy: &GracefulPolicySpec, pod: &PodModel) -> bool {
    let has_actuator = policy.registry.as_ref().is_some_and(|registry| registry.actuator.is_some());
    let would_wait_for_itself =
        has_actuator && pod.containers.iter().any(|container| container.handlers.kubelet_probes_overall_health);
    policy.startup.as_ref().and_then(|startup| startup.follow_probes).unwrap_or(!would_wait_for_itself)
}

fn plan_container(container: &RunningContainer, order: &Order, follows_probes: bool) -> Result<Container, Skip> {
    let StopHook { own_hook, sleep_command, holds_sidecar } = order.stop_hook(container)?;
    let Handlers { readiness, startup, .. } = container.handlers;
    let needs_kubelet = [readiness, startup].into_iter().any(|probe| matches!(probe, OwnProbe::KubeletOnly));
    Ok(Container {
        name: container.name.into(),
        sidecar: container.role == Role::NativeSidecar,
        held: holds_sidecar,
        ports: container.ports.iter().map(|port| port.number).collect(),
        readiness: readiness.copy(),
        startup: startup.copy().filter(|_| follows_probes),
        awaits_brief: follows_probes && needs_kubelet,
        delegated: container.handlers.is_delegated,
        liveness: container.handlers.liveness,
        own_hook_quits: own_hook.as_ref().is_some_and(quit::ends_the_app),
        own_hook,
        sleep_command,
        ..Container::default()
    })
}

/// Whether a probe shows that the app listens. If none does, the agent watches the app's ports.
fn is_probed(app: &Handlers, follows_probes: bool, startup: &Startup) -> bool {
    match (&app.readiness, &app.startup) {
        (OwnProbe::Absent, OwnProbe::Absent) => false,
        (OwnProbe::Copyable(_), _) => true,
        // A probe that is not followed keeps the pod unready, but doesn't tell the agent when to run start steps.
        (OwnProbe::Absent | OwnProbe::KubeletOnly, _) => follows_probes || *startup == Startup::default(),
    }
}

/// Callers that find a proxied port in the registry must go through the proxy too. A redirect sees to that by itself.
fn register_the_proxy(entry: &mut Entry, proxy: &[ProxiedPort]) {
    if let Some(proxied) = proxy.iter().find(|proxied| !proxied.redirected && proxied.app_port == entry.port) {
        entry.port = proxied.listen_port;
    }
}

/// A registry entry must follow the app's readiness while the operator is away too, so a brief won't do for it.
fn copy_exec_probe(planned: &mut Container, app: &RunningContainer) {
    if app.handlers.exec_readiness.is_some() && own_start_hook(app).is_ok() {
        planned.readiness.clone_from(&app.handlers.exec_readiness);
        planned.awaits_brief = matches!(app.handlers.startup, OwnProbe::KubeletOnly);
    }
}

/// Lull's postStart hook takes the place of the app's, and can run that only if it is a command.
pub fn own_start_hook(app: &RunningContainer) -> Result<Option<OwnHook>, Refusal> {
    match &app.handlers.start_hook {
        Hook::Absent => Ok(None),
        Hook::Supported(hook @ OwnHook::Exec(_)) => Ok(Some(hook.clone())),
        Hook::Supported(OwnHook::HttpGet(_) | OwnHook::Sleep(_)) | Hook::Unsupported => Err(Refusal::OwnStartHook),
    }
}

/// The patch gives `restart_grace`, rounded up, to a probe that sets no grace period of its own.
fn probe_grace_seconds(probe: RestartProbe, restart_grace: Duration) -> u32 {
    let seconds = probe.grace_seconds.map_or(restart_grace.as_nanos().div_ceil(1_000_000_000), u128::from);
    u32::try_from(seconds).unwrap_or(u32::MAX)
}

fn log_level(level: lull_crds::LogLevel) -> LogLevel {
    match level {
        lull_crds::LogLevel::Error => LogLevel::Error,
        lull_crds::LogLevel::Warn => LogLevel::Warn,
        lull_crds::LogLevel::Info => LogLevel::Info,
        lull_crds::LogLevel::Debug => LogLevel::Debug,
    }
}
