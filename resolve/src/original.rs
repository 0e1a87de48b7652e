//! The first stage: undoes an earlier injection, Lull's or a mesh's, so that no later stage needs to know of one.
//!
//! A pod passes the webhook again after another webhook has changed it, and a pod may be a copy of
//! an injected one. By then its hooks are Lull's, and only the plan in its agent's container says what
//! they were.

use crate::{
    handlers::{Handlers, Hook, OwnProbe},
    mesh::Mesh,
    names::{FACTS_VOLUME, VOLUME},
    pod::{Container, Metadata, Pod, Spec, is_tcp},
    refusal::Refusal,
};
use lull_plan::{
    OwnHook, Plan, ProxiedPort,
    names::{AGENT_CONTAINER, PLAN_VARIABLE, REDIRECT_CONTAINER, hook_path},
};
use serde_json::Value;
use std::time::Duration;

/// The grace period, in seconds, that Kubernetes gives a pod that sets none.
const DEFAULT_GRACE: i64 = 30;

/// A pod as its author wrote it.
pub struct OriginalPod {
    pub metadata: Metadata,
    /// Read probes and hooks from `handlers`, and not from here.
    pub spec: Spec,
    /// The probes and hooks of each container of `spec.running()`, in that order.
    pub handlers: Vec<Handlers>,
    pub grace: Duration,
    /// The port that the agent must use, if the pod leaves no choice.
    pub fixed_agent_port: Option<u16>,
}

/// The plan that a pod already has, if it has one.
pub struct EarlierInjection(Option<Plan>);

impl EarlierInjection {
    /// Refuses a pod that uses one of Lull's names for something of its own.
    pub fn find(pod: &Pod) -> Result<Self, Refusal> {
        let is_agent = |container: &&Container| container.name == AGENT_CONTAINER;
        let agent = pod.spec.init_containers.iter().find(is_agent);
        let variable = agent.and_then(|agent| agent.env.iter().find(|variable| variable.name == PLAN_VARIABLE));
        if let Some(json) = variable.and_then(|variable| variable.value.as_deref()) {
            return Ok(Self(Some(Plan::decode(json)?)));
        }
        if agent.is_some() || pod.spec.containers.iter().any(|container| is_agent(&container)) {
            return Err(Refusal::NameTaken("container", AGENT_CONTAINER));
        }
        if pod.spec.containers.iter().chain(&pod.spec.init_containers).any(|it| it.name == REDIRECT_CONTAINER) {
            return Err(Refusal::NameTaken("container", REDIRECT_CONTAINER));
        }
        for name in [VOLUME, FACTS_VOLUME] {
            if pod.spec.volumes.iter().any(|volume| volume.name == name) {
                return Err(Refusal::NameTaken("volume", name));
            }
        }
        Ok(Self(None))
    }

    pub fn undo(&self, pod: &Pod, mesh: Option<&Mesh>) -> OriginalPod {
        let Pod { metadata, mut spec } = pod.clone();
        if let Some(Mesh::Istio(istio)) = mesh {
            spec.containers.iter_mut().chain(&mut spec.init_containers).for_each(|container| istio.undo(container));
        }
        for port in &self.ports_taken_by_name() {
            restore_port_name(&mut spec, port);
        }
        let handlers = spec.running().map(|(container, _)| self.own_handlers(container, spec.host_network)).collect();
        let (grace, fixed_agent_port) = match &self.0 {
            // The kubelet already probes the agent at its port, so that can't change.
            Some(plan) => (plan.own_grace, Some(plan.agent_port)),
            None => (grace_period(&spec), None),
        };
        OriginalPod { metadata, spec, handlers, grace, fixed_agent_port }
    }

    /// Lull's postStart hook stays in a container even when the new plan has no use for it. The new
    /// plan must then still record the hook that it replaced, or that could never be undone.
    pub fn keep_start_hooks(&self, plan: &mut Plan) {
        let has_step_runner = plan.has_step_runner();
        for container in &mut plan.containers {
            let gets_new_hook = container.name == plan.app && has_step_runner;
            if !gets_new_hook && let Some(recorded) = self.recorded(&container.name) {
                container.own_start_hook = recorded.own_start_hook.clone();
            }
        }
    }

    pub fn exists(&self) -> bool {
        self.0.is_some()
    }

    pub fn observes(&self) -> bool {
        self.0.as_ref().is_some_and(|plan| plan.observes)
    }

    pub fn ports_taken_by_name(&self) -> Vec<ProxiedPort> {
        self.0.iter().flat_map(Plan::proxied_by_name).cloned().collect()
    }

    fn recorded(&self, container: &str) -> Option<&lull_plan::Container> {
        self.0.as_ref()?.container(container)
    }

    fn own_handlers(&self, container: &Container, host_network: bool) -> Handlers {
        let mut handlers = Handlers::read(container, host_network);
        let recorded = self.recorded(&container.name);
        // A mesh may have rewritten a probe since. `kubectl debug` takes the probes out of its copy, and they stay out.
        if let Some(recorded) = recorded {
            for (probe, copy) in
                [(&mut handlers.readiness, &recorded.readiness), (&mut handlers.startup, &recorded.startup)]
            {
                if let (OwnProbe::Copyable(probe), Some(copy)) = (probe, copy) {
                    probe.as_mut().clone_from(copy);
                }
            }
            handlers.liveness = handlers.liveness.map(|liveness| recorded.liveness.unwrap_or(liveness));
            handlers.is_delegated = recorded.delegated && !container.readiness_probe.is_null();
            if handlers.is_delegated && recorded.readiness.is_none() {
                handlers.readiness = OwnProbe::Absent;
            }
        }
        if is_lulls(&container.lifecycle["preStop"]) {
            handlers.stop_hook = Hook::from(recorded.and_then(own_stop_hook));
            handlers.must_be_held = recorded.is_some_and(|recorded| recorded.held);
        }
        if is_lulls(&container.lifecycle["postStart"]) {
            handlers.start_hook = Hook::from(recorded.and_then(|recorded| recorded.own_start_hook.clone()));
        }
        handlers
    }
}

fn own_stop_hook(recorded: &lull_plan::Container) -> Option<OwnHook> {
    if recorded.sleep_command.is_empty() {
        recorded.own_hook.clone()
    } else {
        Some(OwnHook::Exec(recorded.sleep_command.clone()))
    }
}

fn is_lulls(hook: &Value) -> bool {
    hook["exec"]["command"][0] == hook_path()
}

/// Gives a port back the name that the proxy took from it.
fn restore_port_name(spec: &mut Spec, proxied: &ProxiedPort) {
    let containers = spec.containers.iter_mut().chain(&mut spec.init_containers);
    let owners = containers.filter(|container| container.name == proxied.container);
    let mut unnamed = owners.flat_map(|owner| &mut owner.ports).filter(|port| port.name.is_none() && is_tcp(port));
    if let Some(port) = unnamed.find(|port| port.container_port == i32::from(proxied.app_port)) {
        port.name = Some(proxied.name.clone());
    }
}

fn grace_period(spec: &Spec) -> Duration {
    let seconds = spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE);
    // The API server holds any 64-bit value, and the timeline's sums must not overflow.
    Duration::from_secs(seconds.clamp(0, i32::MAX.into()).unsigned_abs())
}
