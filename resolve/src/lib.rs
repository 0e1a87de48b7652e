//! Decides what a pod gets, from its policy and a few facts about the cluster.

mod handlers;
mod mesh;
pub mod pod;
mod ports;
mod proxy;
mod refusal;
mod resources;
mod settings;
mod steps;
mod timeline;

pub use proxy::{FIRST_MINOR_VERSION, minor_version};
pub use refusal::Refusal;
pub use settings::{Revision, Settings};

use k8s_openapi::api::core::v1::LimitRangeItem;
use lull_crds::{GracefulPolicySpec, Resources};
use lull_plan::{
    Container, DecodeError, Plan, ProxiedPort, Registry, Secret,
    names::{AGENT_CONTAINER, PLAN_VARIABLE},
};
use pod::Pod;
use std::{collections::BTreeSet, time::Duration};

pub const VOLUME: &str = "lull-shared";
pub const FACTS_VOLUME: &str = "lull-facts";
const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
const DEFAULT_GRACE: i64 = 30;
/// Half of what Linux allows in one environment variable.
const LARGEST_PLAN: usize = 64 * 1024;

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub name: String,
    pub spec: GracefulPolicySpec,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub settings: Settings,
    /// From every LimitRange in the pod's namespace.
    pub limit_ranges: Vec<LimitRangeItem>,
    /// Of Kubernetes, if known.
    pub minor_version: Option<u32>,
}

#[derive(Debug)]
pub enum Decision {
    Inject(Box<Injection>),
    /// The pod is admitted as it is, for this reason.
    Skip(String),
}

#[derive(Debug)]
pub struct Injection {
    pub plan: Plan,
    pub encoded_plan: String,
    pub revision: Revision,
    /// Containers that an earlier pass has not seen. A mesh may since have rewritten the probes
    /// of the others, and that must stand.
    pub adopted: BTreeSet<String>,
    /// Ports whose names an earlier pass took.
    pub proxied_before: Vec<ProxiedPort>,
    pub grace: Duration,
    /// The grace period of a restart after a failed liveness or startup probe.
    pub restart_grace: Duration,
    pub gates: Vec<String>,
    pub secrets: BTreeSet<Secret>,
    pub resources: Resources,
    pub warnings: Vec<String>,
}

pub fn resolve(policy: &Policy, pod: &Pod, facts: &Facts) -> Result<Decision, Refusal> {
    if let Some(reason) = reason_to_skip(policy, pod) {
        return Ok(Decision::Skip(reason));
    }
    let (settings, revision) = (&facts.settings, Revision::new(policy, &facts.settings));
    let policy = &Policy { name: policy.name.clone(), spec: policy.spec.expanded(&settings.policy_defaults)? };
    let earlier = earlier_plan(&pod.spec)?;
    let pod = &proxy::with_names_back(pod, earlier.as_ref());
    let app = app_container(&policy.spec, pod)?;

    let mut containers = Vec::new();
    let mut adopted = BTreeSet::new();
    for (container, sidecar) in pod.spec.running() {
        let known = earlier.as_ref().and_then(|plan| plan.container(&container.name));
        match handlers::plan_container(container, sidecar, known, pod.spec.host_network) {
            Some(planned) => containers.push(planned),
            None => {
                let name = &container.name;
                return Ok(Decision::Skip(format!("container {name} has a preStop hook that Lull can't run for it")));
            }
        }
        if known.is_none() {
            adopted.insert(container.name.clone());
        }
    }

    let mut steps = steps::Steps::new(&policy.spec, &pod.spec, app);
    let (startup, mut registry, stop_steps) = (steps.startup()?, steps.registry()?, steps.stop_steps()?);

    let mut taken = ports::taken(&policy.spec, &pod.spec, &containers);
    let agent_port = match &earlier {
        Some(plan) => plan.agent_port,
        None => ports::agent_port(&policy.spec, &pod.spec, &taken)?,
    };
    taken.insert(agent_port);
    let proxy = proxy::plan(&policy.spec, &pod.spec, facts, agent_port, taken)?;
    // A probe shows that the app listens. Start steps must wait for that, so the agent has to see it.
    let unprobed = match &earlier {
        // By now the app's probe may be the one that the first pass gave it.
        Some(plan) => !plan.ports.expected.is_empty(),
        None if startup == lull_plan::Startup::default() => {
            app.readiness_probe.is_null() && app.startup_probe.is_null()
        }
        None => containers.iter().any(|planned| planned.name == app.name && planned.readiness.is_none()),
    };
    let mut ports = ports::traffic_ports(&policy.spec, &pod.spec, unprobed.then_some(app), agent_port, &proxy)?;
    if let Some(Registry::Consul(entry) | Registry::Eureka(entry) | Registry::Zookeeper(entry)) = &mut registry {
        ports.required.insert(entry.port);
        // A registry's callers go through the proxy too.
        entry.port = proxy.iter().find(|port| port.app_port == entry.port).map_or(entry.port, |port| port.listen_port);
    }
    if let Some(planned) = containers.iter_mut().find(|planned| planned.name == app.name) {
        let awaits_port = !(ports.expected.is_empty() && ports.required.is_empty());
        planned.delegated |= adopted.contains(&app.name) && app.readiness_probe.is_null() && awaits_port;
        if startup.runs_in_container() {
            planned.own_start_hook = handlers::own_start_hook(app, planned)?;
        }
    }
    if pod.spec.host_network && ports.only.as_ref().is_none_or(BTreeSet::is_empty) {
        return Ok(Decision::Skip(
            "under hostNetwork only declared ports are the pod's, and it has none: declare one, or set spec.ports"
                .into(),
        ));
    }

    let asked = pod.spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE);
    // The API server holds any 64-bit value, and the sums below must not overflow.
    let asked = Duration::from_secs(asked.clamp(0, i32::MAX.into()).unsigned_abs());
    let own_grace = earlier.as_ref().map_or(asked, |plan| plan.own_grace);
    let timeline =
        timeline::Timeline::new(&policy.spec.shutdown(), own_grace, &containers, &stop_steps, registry.is_some());

    let plan = Plan {
        version: lull_plan::Version::default(),
        policy: policy.name.clone(),
        agent_port,
        app: app.name.clone(),
        ports,
        containers,
        startup,
        registry,
        stop_steps,
        proxy,
        shutdown: timeline.shutdown,
        own_grace,
        log_level: policy.spec.agent().log_level.map(planned_log_level),
    };
    let encoded_plan = plan.encode().map_err(DecodeError::from)?;
    if encoded_plan.len() > LARGEST_PLAN {
        return Err(Refusal::PlanTooLarge(encoded_plan.len()));
    }
    Ok(Decision::Inject(Box::new(Injection {
        warnings: timeline.warning.into_iter().chain(plan.containers.iter().filter_map(redundant_sleep)).collect(),
        resources: (policy.spec.agent().resources)
            .or_else(|| Some(settings.agent_resources.clone()).filter(|resources| !resources.is_empty()))
            .unwrap_or_else(|| resources::fit(&pod.spec, &facts.limit_ranges, !plan.proxy.is_empty())),
        plan,
        encoded_plan,
        revision,
        adopted,
        proxied_before: earlier.map(|plan| plan.proxy).unwrap_or_default(),
        secrets: steps.secrets,
        grace: timeline.grace,
        restart_grace: timeline.restart_grace,
        gates: policy.spec.readiness_gates(),
    })))
}

fn reason_to_skip(policy: &Policy, pod: &Pod) -> Option<String> {
    let os = pod.spec.os.as_ref().map(|os| &os.name).or_else(|| pod.spec.node_selector.get("kubernetes.io/os"));
    if !policy.spec.enabled() {
        Some(format!("GracefulPolicy {:?} has enabled: false", policy.name))
    } else if os.is_some_and(|os| os != "linux") {
        Some("the agent runs only on Linux".into())
    } else if pod.metadata.annotations.contains_key("kubernetes.io/config.mirror") {
        Some("the kubelet runs a static pod from its file, which Lull can't change".into())
    } else {
        None
    }
}

/// The plan of a pod that passes the webhook again, or that was copied from an injected one.
fn earlier_plan(spec: &pod::Spec) -> Result<Option<Plan>, Refusal> {
    let agent = spec.init_containers.iter().find(|container| container.name == AGENT_CONTAINER);
    let variable = agent.and_then(|agent| agent.env.iter().find(|variable| variable.name == PLAN_VARIABLE));
    if let Some(json) = variable.and_then(|variable| variable.value.as_deref()) {
        return Ok(Some(Plan::decode(json)?));
    }
    if agent.is_some() || spec.containers.iter().any(|container| container.name == AGENT_CONTAINER) {
        return Err(Refusal::NameTaken("container", AGENT_CONTAINER));
    }
    let taken = [VOLUME, FACTS_VOLUME].into_iter().find(|name| spec.volumes.iter().any(|volume| volume.name == *name));
    taken.map_or(Ok(None), |name| Err(Refusal::NameTaken("volume", name)))
}

fn app_container<'a>(policy: &GracefulPolicySpec, pod: &'a Pod) -> Result<&'a pod::Container, Refusal> {
    let containers = &pod.spec.containers;
    let named = |name: &String| containers.iter().find(|container| container.name == *name);
    let found = match &policy.container {
        Some(name) => named(name),
        None => (pod.metadata.annotations.get(DEFAULT_CONTAINER).and_then(named))
            .or_else(|| containers.iter().find(|container| !mesh::is_proxy(container)))
            .or(containers.first()),
    };
    found.ok_or_else(|| Refusal::NoSuchContainer {
        wanted: policy.container.clone().unwrap_or_default(),
        present: containers.iter().map(|container| container.name.as_str()).collect::<Vec<_>>().join(", "),
    })
}

fn redundant_sleep(container: &Container) -> Option<String> {
    let Some(lull_plan::OwnHook::Exec(command)) = &container.own_hook else { return None };
    let sleeps = command
        .iter()
        .flat_map(|argument| argument.split_whitespace())
        .any(|word| word.rsplit('/').next() == Some("sleep"));
    sleeps
        .then(|| format!("the preStop hook of container {} sleeps, which adds to the drain: it can go", container.name))
}

fn planned_log_level(level: lull_crds::LogLevel) -> lull_plan::LogLevel {
    match level {
        lull_crds::LogLevel::Error => lull_plan::LogLevel::Error,
        lull_crds::LogLevel::Warn => lull_plan::LogLevel::Warn,
        lull_crds::LogLevel::Info => lull_plan::LogLevel::Info,
        lull_crds::LogLevel::Debug => lull_plan::LogLevel::Debug,
    }
}
