//! Writes the gate's condition into a pod's status.

use super::{injected_pod::InjectedPod, outbox::Write};
use crate::api::{self, Outcome};
use k8s_openapi::api::core::v1::PodCondition;
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};
use std::time::Duration;

pub struct GateWrite {
    namespace: String,
    pod: String,
    patch: Patch<Value>,
}

impl GateWrite {
    /// The write is tied to this version of the pod. If the pod changes meanwhile, the write meets a
    /// conflict, and the change brings a new decision.
    pub fn new(pod: &InjectedPod, condition: &PodCondition) -> Self {
        // A plain merge patch would replace every condition.
        let patch = Patch::Strategic(json!({
            "metadata": {"uid": pod.metadata.uid, "resourceVersion": pod.metadata.resource_version},
            "status": {"conditions": [condition]},
        }));
        Self { namespace: pod.namespace().unwrap_or_default(), pod: pod.name_any(), patch }
    }
}

impl Write for GateWrite {
    /// A pod whose gate stays shut never turns Ready.
    const GIVE_UP_AFTER: Option<Duration> = None;

    async fn send(&self, client: &Client) -> Outcome {
        let pods = Api::<InjectedPod>::namespaced(client.clone(), &self.namespace);
        let params = PatchParams::default();
        let outcome = api::write("gate", || pods.patch_status(&self.pod, &params, &self.patch)).await;
        tracing::debug!(namespace = self.namespace, pod = self.pod, ?outcome, "sent a gate's condition");
        outcome
    }
}
