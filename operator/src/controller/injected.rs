//! Follows injected pods: sets their gate and tells of their drains. It reads only the pod, so
//! neither depends on the policy still being there.

use super::{CONCURRENCY, drain_event, events::Events, gate, survey::Survey};
use crate::{api, metrics::METRICS, names::INJECTED, standing::Marks};
use futures::StreamExt;
use k8s_openapi::{
    api::core::v1::{ContainerStatus, Pod, PodCondition, PodReadinessGate},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::Timestamp,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{Patch, PatchParams},
    runtime::watcher,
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
    pub phase: String,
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

pub(super) async fn watch(client: &Client, events: &Events, survey: &Survey) {
    let pods = api::watch(Api::<InjectedPod>::all(client.clone()), watcher::Config::default().labels(INJECTED));
    let running = |pod: &InjectedPod| {
        pod.metadata.deletion_timestamp.is_none() && !["Succeeded", "Failed"].contains(&pod.status.phase.as_str())
    };
    survey
        .injected
        .follow(pods, |pod| running(pod).then(|| Marks::of(&pod.metadata)))
        .for_each_concurrent(CONCURRENCY, async |pod| {
            if let Some(condition) = gate::change(&pod, Time(Timestamp::now())) {
                set_gate(client, &pod, condition).await;
            }
            if let Some(report) = pod.report() {
                tell_of_drain(&pod, &report, events, survey).await;
            }
        })
        .await;
}

async fn tell_of_drain(pod: &InjectedPod, report: &Report, events: &Events, survey: &Survey) {
    let (notice, uid) = (drain_event::notice(report), pod.uid().unwrap_or_default());
    if !events.has_told(&uid, notice.reason) {
        METRICS.count_drain(notice.reason, report);
        survey.note_drain(&pod.metadata, &notice);
        events.tell(pod.object_ref(&()), notice).await;
    }
    let killed = drain_event::killed(report, &pod.status.container_statuses);
    if let Some(notice) = killed.filter(|notice| !events.has_told(&uid, notice.reason)) {
        METRICS.kills.inc();
        events.tell(pod.object_ref(&()), notice).await;
    }
}

/// If the pod has changed meanwhile this is refused, and the change brings a new decision.
pub async fn set_gate(client: &Client, pod: &InjectedPod, condition: PodCondition) {
    let pods = Api::<InjectedPod>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
    // A plain merge patch would replace every condition.
    let patch = Patch::Strategic(json!({
        "metadata": {"uid": pod.metadata.uid, "resourceVersion": pod.metadata.resource_version},
        "status": {"conditions": [condition]},
    }));
    let (name, params) = (pod.name_any(), PatchParams::default());
    api::write("gate", || pods.patch_status(&name, &params, &patch)).await;
}
