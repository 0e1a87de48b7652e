//! Writes the gate's condition into a pod's status.

use crate::{
    api::{self, Outcome},
    controller::pods::InjectedPod,
};
use k8s_openapi::api::core::v1::{ObjectReference, PodCondition};
use kube::{
    Api, Client, Resource,
    api::{Patch, PatchParams},
};
use serde_json::json;

/// The write is tied to one version of the pod. If the pod changes meanwhile, the write meets a
/// conflict, and the change brings a new decision.
pub struct GateWrite {
    pub pod: ObjectReference,
    resource_version: Option<String>,
    condition: PodCondition,
}

impl GateWrite {
    pub fn new(pod: &InjectedPod, condition: PodCondition) -> Self {
        Self { pod: pod.object_ref(&()), resource_version: pod.metadata.resource_version.clone(), condition }
    }

    pub async fn attempt(&self, client: &Client) -> Outcome {
        // A plain merge patch would replace every condition.
        let patch = Patch::Strategic(json!({
            "metadata": {"uid": self.pod.uid, "resourceVersion": self.resource_version},
            "status": {"conditions": [self.condition]},
        }));
        let [namespace, name] = [&self.pod.namespace, &self.pod.name].map(|field| field.as_deref().unwrap_or_default());
        let pods = Api::<InjectedPod>::namespaced(client.clone(), namespace);
        api::write("gate", pods.patch_status(name, &PatchParams::default(), &patch)).await
    }
}
