//! The parts of an injected pod that the controllers read.

use k8s_openapi::{
    api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod, PodCondition, PodReadinessGate},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
    jiff::Timestamp,
};
use kube::Resource;
use lull_plan::{Report, names::AGENT_CONTAINER};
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
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: String,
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

    /// The report that the agent left as its termination message.
    pub fn report(&self) -> Option<Report> {
        let message = self.agent_exit()?.message.as_ref()?;
        // The container runtime leaves messages of its own there too.
        Report::decode(message).ok()
    }

    /// When the agent exited, by its node's clock.
    pub fn agent_exit_time(&self) -> Option<Timestamp> {
        Some(self.agent_exit()?.finished_at.as_ref()?.0)
    }

    fn agent_exit(&self) -> Option<&ContainerStateTerminated> {
        self.agent()?.state.as_ref()?.terminated.as_ref()
    }
}
