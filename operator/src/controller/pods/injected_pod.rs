//! The parts of an injected pod that the controllers read.

use super::deletion::DeletedAt;
use k8s_openapi::{
    api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod, PodCondition, PodReadinessGate},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
    jiff::Timestamp,
};
use kube::{Resource, ResourceExt};
use lull_admission::{irreplaceable::ExclusiveFields, proxied::ProxiedPorts};
use lull_plan::{
    Plan, Report,
    names::{AGENT_CONTAINER, PLAN_VARIABLE},
};
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, Resource)]
#[resource(inherit = Pod)]
#[serde(default)]
pub struct InjectedPod {
    pub metadata: ObjectMeta,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub readiness_gates: Vec<PodReadinessGate>,
    pub restart_policy: Option<String>,
    pub termination_grace_period_seconds: Option<i64>,
    init_containers: Vec<Container>,
    #[serde(flatten)]
    pub exclusives: ExclusiveFields,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Container {
    name: String,
    env: Vec<Variable>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Variable {
    name: String,
    value: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: String,
    #[serde(rename = "podIP")]
    pub pod_ip: String,
    pub conditions: Vec<PodCondition>,
    pub container_statuses: Vec<ContainerStatus>,
    pub init_container_statuses: Vec<ContainerStatus>,
}

impl InjectedPod {
    /// Whether the pod has neither ended nor been deleted.
    pub fn is_live(&self) -> bool {
        let has_ended = matches!(self.status.phase.as_str(), "Succeeded" | "Failed");
        !has_ended && self.metadata.deletion_timestamp.is_none()
    }

    pub fn agent(&self) -> Option<&ContainerStatus> {
        self.status.init_container_statuses.iter().find(|status| status.name == AGENT_CONTAINER)
    }

    pub fn plan(&self) -> Option<Plan> {
        Plan::decode(self.agent_variable(PLAN_VARIABLE)?).ok()
    }

    /// `None` if it has no proxy, and was to have none.
    pub fn proxied_ports(&self) -> Option<ProxiedPorts> {
        let ports = ProxiedPorts::of_pod(self.annotations(), &self.status.init_container_statuses);
        (ports != ProxiedPorts::default()).then_some(ports)
    }

    pub fn app(&self) -> Option<&ContainerStatus> {
        let app = self.plan()?.app;
        self.status.container_statuses.iter().find(|status| status.name == app)
    }

    pub fn is_ready(&self) -> bool {
        self.status.conditions.iter().any(|condition| condition.type_ == "Ready" && condition.status == "True")
    }

    /// A variable of the agent's container. It is "" if its value comes from elsewhere.
    pub fn agent_variable(&self, name: &str) -> Option<&str> {
        let agent = self.spec.init_containers.iter().find(|container| container.name == AGENT_CONTAINER)?;
        Some(&agent.env.iter().find(|variable| variable.name == name)?.value)
    }

    /// The report that the agent left as its termination message.
    pub fn report(&self) -> Option<Report> {
        let message = self.agent_exit()?.message.as_ref()?;
        // The container runtime leaves messages of its own there too.
        Report::decode(message).ok()
    }

    /// The regular containers that the pod's deletion has stopped. It is empty while any container runs,
    /// since the agent's report may be still to come.
    pub fn stopped_containers(&self, deletion: DeletedAt) -> Vec<&ContainerStatus> {
        let is_running = |status: &ContainerStatus| status.state.as_ref().is_some_and(|state| state.running.is_some());
        if self.status.container_statuses.iter().chain(self.agent()).any(is_running) {
            return Vec::new();
        }
        let may_complete = matches!(self.spec.restart_policy.as_deref(), Some("Never" | "OnFailure"));
        self.status.container_statuses.iter().filter(|container| deletion.stopped(container, may_complete)).collect()
    }

    /// When the agent exited, by its node's clock, or else when the pod's deletion was due.
    pub fn end_time(&self) -> Option<Timestamp> {
        let agent_exit = self.agent_exit().and_then(|exit| exit.finished_at.as_ref());
        agent_exit.or(self.metadata.deletion_timestamp.as_ref()).map(|time| time.0)
    }

    fn agent_exit(&self) -> Option<&ContainerStateTerminated> {
        lull_events::drain::end_of(self.agent()?)
    }
}
