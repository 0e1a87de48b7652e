//! What a warm-up achieved. The agent shows it in /status, where the operator reads it.

use crate::millis;
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WarmupResult {
    pub ended: WarmupEnd,
    /// The requests of the rounds in which none failed.
    pub requests: u64,
    #[serde(with = "millis")]
    pub took: Duration,
    /// The latency of the first round without a failure, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Latency>,
    /// The latency of the last round without a failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Latency>,
}

/// All but `Warm` mean that the time limit came first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WarmupEnd {
    Warm,
    /// Latency was still falling.
    Unsettled,
    /// Fewer than the policy's `minRequests` had been answered.
    TooFewRequests,
    /// A request was failing or unanswered.
    Failing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Latency {
    pub median_micros: u64,
    pub p99_micros: u64,
}
