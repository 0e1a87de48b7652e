//! The `LagRecord` resource, in which the operator keeps how long a workload's pods were called after their deletion.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Enough for a rollout of a small workload, and few enough that one bad day is soon forgotten.
const STOPS_KEPT: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[expect(clippy::duplicated_attributes, reason = "several columns have one type")]
#[kube(
    group = "lull.dev",
    version = "v1alpha1",
    kind = "LagRecord",
    namespaced,
    printcolumn(name = "Workload", type_ = "string", json_path = ".spec.workload"),
    printcolumn(name = "Lags-Ms", type_ = "string", json_path = ".spec.lagsMs"),
    doc = "A LagRecord says how long after their deletion a workload's pods still got requests. Lull's operator writes it."
)]
#[serde(rename_all = "camelCase")]
pub struct LagRecordSpec {
    /// The workload's kind and name, such as deployment/web.
    pub workload: String,
    /// For each of the last 10 stops that had clients, oldest first, the milliseconds until its last request.
    #[schemars(length(max = 10))]
    pub lags_ms: Vec<u32>,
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
