//! What an agent that restarts needs from the one before it. Running pods hold this format.

use lull_plan::WarmupResult;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The saved state has no stop in it, because the kubelet never restarts a sidecar in a pod that is ending.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Saved {
    /// The pod has been ready or registered at some time.
    pub served: bool,
    pub start: SavedStart,
    /// The next agent compares these with what listens, to tell whether the app has restarted too.
    pub app_listeners: BTreeSet<u64>,
    /// The containers of a serving pod that are not ready, and so must pass their probes for the next agent.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unready: BTreeSet<String>,
}

/// How far the app's start has come, so that the next agent repeats no step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SavedStart {
    /// The step runner has come.
    pub announced: bool,
    pub jobs_done: usize,
    /// The next job has begun.
    pub working: bool,
    pub serving: bool,
    pub warning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warmup: Option<WarmupResult>,
    /// How far the ramp has come, if the plan has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight_percent: Option<u8>,
}
