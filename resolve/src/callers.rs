//! What the agent is told of callers, so that it can tell clients from the rest.

use crate::{
    mesh,
    model::{PodModel, Role},
};
use lull_crds::{GracefulPolicySpec, MeshTraffic, Network, Recognition};
use lull_plan::CallerRules;
use std::collections::BTreeSet;

pub fn rules(policy: &GracefulPolicySpec, pod: &PodModel) -> CallerRules {
    let app_ports: BTreeSet<u16> = pod.app.ports.iter().map(|port| port.number).collect();
    let helpers = pod.containers.iter().filter(|container| container.role != Role::App);
    let helper_ports: BTreeSet<u16> = helpers.flat_map(|helper| &helper.ports).map(|port| port.number).collect();
    CallerRules {
        ignored: policy.ignore_callers.iter().flatten().map(Network::get).collect(),
        monitors_are_traffic: policy.monitors == Some(Recognition::Traffic),
        in_pod_calls_are_traffic: policy.in_pod_calls == Some(Recognition::Traffic),
        helper_ports: &helper_ports - &app_ports,
        exec_probes: pod.containers.iter().flat_map(|container| &container.handlers.exec_probes).copied().collect(),
        meshed: pod.containers.iter().any(|container| mesh::is_proxy(container.name)),
        ignores_mesh: policy.mesh == Some(MeshTraffic::Ignore),
    }
}
