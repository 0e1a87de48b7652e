//! What an agent has seen of a serving pod's traffic, for `kubectl lull advise`.

use crate::{Caller, DecodeError, Version, WaitEnd, millis};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, time::Duration};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Observation {
    pub version: Version,
    /// For how long the traffic has been watched. It is zero unless the pod serves.
    #[serde(with = "millis", rename = "watchedMs")]
    pub watched: Duration,
    /// Why the traffic can't be seen, if it can't.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unseen: Option<WaitEnd>,
    /// The requests that were noticed, which are a sample.
    pub requests: u64,
    /// The busiest callers of each class.
    pub callers: Vec<ObservedCaller>,
    /// How many callers are left out of `callers`.
    pub more_callers: usize,
    /// The ports on which some client sends most of its requests over connections that it keeps.
    pub kept_alive: BTreeSet<u16>,
    /// The silence that a stop would wait for.
    #[serde(with = "millis", rename = "silenceNeededMs")]
    pub silence_needed: Duration,
    /// Whether a stop would have the longer floor.
    pub thin_evidence: bool,
    /// How many requests were in flight at a look, on average.
    pub mean_in_flight: f64,
    /// The longest request of each port, the longest first. One that is still in flight counts with its age.
    pub longest: Vec<LongestRequest>,
    /// The open streams that the app is not seen to end.
    pub subscriptions: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObservedCaller {
    #[serde(flatten)]
    pub caller: Caller,
    /// Whether a stop would wait for its silence.
    pub awaited: bool,
    /// `None` if it has called too seldom to tell.
    pub per_second: Option<f64>,
    /// The caller sends most of its requests over connections that it keeps, straight to the app.
    pub keeps_alive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LongestRequest {
    pub port: u16,
    #[serde(with = "millis", rename = "ms")]
    pub took: Duration,
}

impl Observation {
    pub fn decode(json: &str) -> Result<Self, DecodeError> {
        <Version>::decode(json)
    }
}
