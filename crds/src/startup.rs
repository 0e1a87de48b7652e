//! What must happen before a pod is ready.

use crate::{Action, Check, Duration, Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Startup {
    /// Whether the steps, /readyz and a registry entry also wait for startup probes and follow exec
    /// readiness probes, whose results the operator passes on. Default: true, but false
    /// under registry.actuator if such a probe asks for /actuator/health.
    pub follow_probes: Option<bool>,

    /// Stages that must pass in order. One that fails is tried again, and keeps the pod unready.
    /// Default: none.
    #[schemars(length(max = 8))]
    pub stages: Option<Vec<Stage>>,

    /// Requests to replay after the stages, until their latency settles. Default: none.
    pub warmup: Option<Warmup>,

    /// Actions that run in order after the warm-up. One that fails is tried again, and keeps the pod
    /// unready. Default: none.
    #[schemars(length(max = 8))]
    pub on_ready: Option<Vec<Action>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    /// What the stage is called in /status and in Events. Required.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,

    /// Checks that run together, and must all pass at once. Required.
    #[schemars(length(min = 1, max = 8))]
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Warmup {
    /// The requests, which are replayed in turn, many times. Required.
    #[schemars(length(min = 1, max = 32))]
    pub requests: Vec<Request>,

    /// How many are in flight at once, from 1 to 64. Default: 2.
    #[schemars(range(min = 1, max = 64))]
    pub concurrency: Option<u16>,

    /// The fewest requests to send, however steady their latency. Default: 20000, or as many as half
    /// of timeout allows.
    #[schemars(range(min = 0, max = 10_000_000))]
    pub min_requests: Option<u32>,

    /// The longest to warm up. A duration with its unit (ms, s, m or h). Default: 60s.
    pub timeout: Option<Duration>,

    /// Whether a request that still fails at the limit keeps the pod unready. Otherwise the pod is
    /// let in with a warning. Default: false.
    pub required: Option<bool>,
}

impl Warmup {
    pub fn concurrency(&self) -> u16 {
        self.concurrency.unwrap_or(2).max(1)
    }

    pub fn timeout(&self) -> time::Duration {
        self.timeout.map_or(time::Duration::from_secs(60), Duration::get)
    }
}
