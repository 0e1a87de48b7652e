//! The `LagRecord` resource, in which the operator keeps a workload's last stops.

use kube::CustomResource;
use lull_plan::{PortTraffic, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Enough for a rollout of a small workload, and few enough that one bad day is soon forgotten.
pub const STOPS_KEPT: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[expect(clippy::duplicated_attributes, reason = "several columns have one type")]
#[kube(
    group = "lull.dev",
    version = "v1alpha1",
    kind = "LagRecord",
    namespaced,
    status = "LagRecordStatus",
    printcolumn(name = "Workload", type_ = "string", json_path = ".spec.workload"),
    printcolumn(name = "Lags-Ms", type_ = "string", json_path = ".spec.lagsMs"),
    doc = "A LagRecord holds a workload's last stops, which its next ones learn from. Lull's operator writes it. Delete it to make the workload forget."
)]
#[serde(rename_all = "camelCase")]
pub struct LagRecordSpec {
    /// The workload's kind and name, such as deployment/web.
    pub workload: String,
    /// For each of the last 10 stops that had clients, oldest first, the milliseconds until its last request.
    #[schemars(length(max = 10))]
    pub lags_ms: Vec<u32>,
}

/// What the operator has seen of the workload's stops.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LagRecordStatus {
    /// The last 10 stops within 30 days, oldest first.
    #[schemars(length(max = 10))]
    pub stops: Vec<StopRecord>,
}

/// One pod's stop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StopRecord {
    /// The pod's name.
    pub pod: String,
    /// The pod's UID.
    pub uid: String,
    /// When the operator saw the pod end.
    #[schemars(extend("format" = "date-time"))]
    pub time: String,
    /// The reason of its Event, such as Drained or DrainCutShort.
    pub outcome: String,
    /// The text of its Event.
    #[schemars(length(max = 1024))]
    pub message: String,
    /// Who held the stop and what it did not wait for, in words for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 1024))]
    pub detail: String,
    /// The milliseconds for which SIGTERM was held back.
    pub held_ms: u32,
    /// Lull only watched this stop, so any time before SIGTERM was the pod's own sleep.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub observed: bool,
    /// It is absent if the agent could not watch the app's exit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// The kubelet killed the app at the end of its grace period.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub killed: bool,
    /// The milliseconds until the last request of the clients that left. With NewConnections in
    /// waitedInVainFor it is only a lower bound.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag_ms: Option<u32>,
    /// No other pod of the workload was Ready at the deletion, so callers had to wait for a successor.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub last_pod: bool,
    /// The traffic that outlasted its limit, and callers whose silence was slow to prove.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub waited_in_vain_for: Vec<PortTraffic>,
    /// The traffic that was not waited for in full, because of earlier stops.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub shortcuts: Vec<PortTraffic>,
    /// The app's declared ports, if nothing ever listened on any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub unused_ports: Vec<u16>,
    /// The policy that the pod was injected from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// The port names that the pod's proxy had taken, on which Services may still depend.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub proxied_names: Vec<String>,
}

impl LagRecordSpec {
    pub fn add(&mut self, lag: Duration) {
        self.lags_ms.push(u32::try_from(lag.as_millis()).unwrap_or(u32::MAX));
        self.forget_oldest();
    }

    /// Adds the lags of later stops.
    pub fn append(&mut self, later: &Self) {
        self.lags_ms.extend(&later.lags_ms);
        self.forget_oldest();
    }

    fn forget_oldest(&mut self) {
        self.lags_ms.drain(..self.lags_ms.len().saturating_sub(STOPS_KEPT));
    }

    pub fn longest(&self) -> Option<Duration> {
        self.lags_ms.iter().max().map(|&millis| Duration::from_millis(millis.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_lag_is_that_of_the_last_ten_stops() {
        let mut record = LagRecordSpec::default();
        assert_eq!(record.longest(), None);
        record.add(Duration::from_secs(9));
        (0..9).for_each(|_| record.add(Duration::from_secs(1)));
        assert_eq!(record.longest(), Some(Duration::from_secs(9)));
        record.add(Duration::from_secs(2));
        assert_eq!(record.longest(), Some(Duration::from_secs(2)));
    }
}
