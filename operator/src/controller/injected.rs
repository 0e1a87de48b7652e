//! Follows injected pods: sets their gate and tells of their drains. It reads only the pod, so
//! neither depends on the policy still being there.

use super::{CONCURRENCY, drain_event, events::Events, gate};
use crate::{mirror::changes, names::INJECTED};
use futures::StreamExt;
use k8s_openapi::{
    api::core::v1::{ContainerStatus, Pod, PodCondition, PodReadinessGate},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::Timestamp,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{WatchStreamExt, watcher},
};
use lull_plan::{Report, names::AGENT_CONTAINER};
use serde::Deserialize;
use serde_json::json;

/// No more of a pod than is needed here.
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
    pub conditions: Vec<PodCondition>,
    pub container_statuses: Vec<ContainerStatus>,
    pub init_container_statuses: Vec<ContainerStatus>,
}

impl InjectedPod {
    pub fn agent(&self) -> Option<&ContainerStatus> {
        self.status.init_container_statuses.iter().find(|status| status.name == AGENT_CONTAINER)
    }

    fn report(&self) -> Option<Report> {
        let message = self.agent()?.state.as_ref()?.terminated.as_ref()?.message.as_ref()?;
        // The runtime leaves messages of its own there too.
        Report::decode(message).ok()
    }
}

pub async fn watch(client: &Client, events: &Events) {
    let pods = watcher(Api::<InjectedPod>::all(client.clone()), watcher::Config::default().labels(INJECTED));
    changes(pods.default_backoff())
        .for_each_concurrent(CONCURRENCY, async |pod| {
            if let Some(condition) = gate::change(&pod, Time(Timestamp::now())) {
                set_gate(client, &pod, condition).await;
            }
            if let Some(report) = pod.report() {
                events.tell(pod.object_ref(&()), drain_event::notice(&report)).await;
                if let Some(notice) = drain_event::killed(&report, &pod.status.container_statuses) {
                    events.tell(pod.object_ref(&()), notice).await;
                }
            }
        })
        .await;
}

/// If the pod has changed meanwhile this is refused, and the change brings a new decision.
async fn set_gate(client: &Client, pod: &InjectedPod, condition: PodCondition) {
    let api = Api::<InjectedPod>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
    // A plain merge patch would replace every condition.
    let patch = Patch::Strategic(json!({
        "metadata": {"uid": pod.metadata.uid, "resourceVersion": pod.metadata.resource_version},
        "status": {"conditions": [condition]},
    }));
    let (name, params) = (pod.name_any(), PatchParams::default());
    super::write("setting a readiness gate", || api.patch_status(&name, &params, &patch)).await;
}
