//! A policy's status, which the operator writes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the operator has seen of this policy and of the pods that name it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GracefulPolicyStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: Option<i64>,

    /// Ready: the policy can be used. Protected: no pod was missed. UpToDate: no pod is stale.
    /// Fits: the next pods of every workload that names it would get all of it.
    /// Routed: the Services of its proxied workloads reach their pods, and through the proxy.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Option<Vec<Condition>>,

    /// Counts of the pods that name this policy, and have neither ended nor been deleted.
    pub pods: Option<Pods>,

    /// The latest stop of a pod that had this policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_drain: Option<LastDrain>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pods {
    /// Pods whose stops Lull holds, stale or not.
    pub protected: u32,
    /// Pods whose stops Lull only watches, under mode: Observe or since it was switched off.
    #[serde(default)]
    pub observed: u32,
    /// Of those two kinds, the ones with an older policy, agent or fleet default. A rollout renews them.
    pub stale: u32,
    /// Pods that opted in and were not injected. A rollout replaces them.
    pub missed: u32,
    /// Pods that were left alone for the reason in their annotation lull.dev/skipped.
    pub skipped: u32,
}

/// Shaped like Kubernetes' own `Condition`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    /// True or False.
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: Option<i64>,
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastDrain {
    pub pod: String,
    #[schemars(extend("format" = "date-time"))]
    pub time: String,
    /// The reason of its Event, such as Drained or DrainCutShort.
    pub outcome: String,
    /// The text of its Event.
    pub message: String,
}
