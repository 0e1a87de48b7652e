//! What `lull-agent load` tells `kubectl lull verify`, a line of JSON each second.

use crate::millis;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tally {
    /// The time since the load began.
    #[serde(with = "millis", rename = "elapsedMs")]
    pub elapsed: Duration,
    pub succeeded: u64,
    /// How many of the requests in `succeeded` had a 4xx status, or a gRPC status that blames the caller.
    pub rejected: u64,
    pub failed: u64,
    /// How many failed in each way.
    pub failures: BTreeMap<String, u64>,
    /// Whether the load has stopped and every request has ended.
    pub finished: bool,
}
