//! The parts of a pod, or of a pod template, that Lull reads.

use crate::{mesh::proxies, redirect::DATAPLANE_MODE};
use k8s_openapi::api::core::v1::{Capabilities, ContainerPort, EnvVar, PodOS, ResourceRequirements};
use lull_plan::names::{AGENT_CONTAINER, REDIRECT_CONTAINER};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

/// No annotation whose value Lull reads is longer than a name.
const LONGEST_READ: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: Spec,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub annotations: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub volumes: Vec<Volume>,
    pub host_network: bool,
    #[serde(rename = "hostPID")]
    pub host_pid: bool,
    pub share_process_namespace: bool,
    pub os: Option<PodOS>,
    pub node_selector: BTreeMap<String, String>,
    pub resources: Option<ResourceRequirements>,
    pub termination_grace_period_seconds: Option<i64>,
    pub restart_policy: Option<String>,
    pub active_deadline_seconds: Option<i64>,
    pub priority_class_name: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Volume {
    pub name: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mount {
    pub name: String,
    pub mount_path: String,
}

/// Probes and hooks stay raw JSON, so that one of a kind that this release doesn't know still shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub env: Vec<EnvVar>,
    pub ports: Vec<ContainerPort>,
    pub resources: ResourceRequirements,
    pub restart_policy: Option<String>,
    pub lifecycle: Value,
    pub readiness_probe: Value,
    pub liveness_probe: Value,
    pub startup_probe: Value,
    pub volume_mounts: Vec<Mount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security_context: Option<SecurityContext>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SecurityContext {
    pub capabilities: Option<Capabilities>,
}

impl Pod {
    /// Drops the bulk that no decision reads, for a caller that keeps many pods. That includes the app's variables,
    /// which may hold secrets.
    pub fn shed_bulk(&mut self) {
        self.metadata.annotations.values_mut().filter(|value| value.len() > LONGEST_READ).for_each(String::clear);
        self.metadata.labels.retain(|key, _| key == DATAPLANE_MODE);
        for container in self.spec.containers.iter_mut().chain(&mut self.spec.init_containers) {
            if container.name != AGENT_CONTAINER && !proxies::is_proxy(&container.name) {
                container.env.clear();
            }
        }
    }
}

impl Spec {
    /// The containers that run beside the agent, each with whether it is a native sidecar.
    pub fn running(&self) -> impl Iterator<Item = (&Container, bool)> {
        let sidecars = self.init_containers.iter().filter(|container| {
            container.restart_policy.as_deref() == Some("Always") && container.name != AGENT_CONTAINER
        });
        let regular = self.containers.iter().map(|container| (container, false));
        regular.chain(sidecars.map(|container| (container, true)))
    }

    pub fn has_agent(&self) -> bool {
        self.init_containers.iter().any(|container| container.name == AGENT_CONTAINER)
    }

    /// Every container but Lull's.
    pub fn own_containers(&self) -> impl Iterator<Item = &Container> {
        let is_own = |container: &&Container| ![AGENT_CONTAINER, REDIRECT_CONTAINER].contains(&container.name.as_str());
        self.containers.iter().chain(&self.init_containers).filter(is_own)
    }
}

impl Container {
    /// The name and number of each TCP port that the container declares.
    pub fn tcp_ports(&self) -> impl Iterator<Item = (Option<&str>, u16)> {
        self.ports.iter().filter(|port| is_tcp(port)).filter_map(name_and_number)
    }

    pub fn udp_ports(&self) -> impl Iterator<Item = (Option<&str>, u16)> {
        self.ports.iter().filter(|port| port.protocol.as_deref() == Some("UDP")).filter_map(name_and_number)
    }

    pub fn has_net_admin(&self) -> bool {
        let added = self.security_context.iter().filter_map(|context| context.capabilities.as_ref()?.add.as_ref());
        added.flatten().any(|capability| capability.ends_with("NET_ADMIN"))
    }

    pub fn port_named(&self, name: &str) -> Option<u16> {
        self.tcp_ports().find(|(declared, _)| *declared == Some(name)).map(|(_, number)| number)
    }
}

fn name_and_number(port: &ContainerPort) -> Option<(Option<&str>, u16)> {
    Some((port.name.as_deref(), u16::try_from(port.container_port).ok()?))
}

pub(crate) fn is_tcp(port: &ContainerPort) -> bool {
    port.protocol.as_deref().is_none_or(|protocol| protocol == "TCP")
}
