//! What a workload's earlier stops tell its next one.

use crate::{HoldReason, is_default, millis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

/// Callers are given this long past a lag, however short that is.
const LEAST_MARGIN: Duration = Duration::from_secs(1);

/// One kind of traffic on one port. It names no address, since those change from stop to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct PortTraffic {
    /// The pod's port.
    pub port: u16,
    /// The reason that this traffic gives to hold the pod.
    #[schemars(with = "String")]
    pub reason: HoldReason,
}

/// The default is a first stop's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lessons {
    /// How long after a deletion the callers that leave have done so.
    #[serde(with = "millis", rename = "lagMs", skip_serializing_if = "is_default")]
    pub lag: Duration,
    /// The traffic that no wait has been seen to end.
    #[serde(skip_serializing_if = "is_default")]
    pub never_ends: BTreeSet<PortTraffic>,
    /// For each port with infrequent callers, how many stops have heard none of them after `lag`.
    #[serde(skip_serializing_if = "is_default")]
    pub silent_stops: BTreeMap<u16, u8>,
    /// The declared ports that nothing has listened on.
    #[serde(skip_serializing_if = "is_default")]
    pub unused_ports: BTreeSet<u16>,
}

impl Lessons {
    /// The lag with a margin, since it varies from stop to stop.
    pub fn lag_with_margin(&self) -> Duration {
        self.lag.saturating_add(LEAST_MARGIN.max(self.lag / 2))
    }

    /// Whether a request this long into a stop came about as late as the last ones of earlier stops.
    pub fn is_about_the_lag(&self, after: Duration) -> bool {
        after >= self.lag / 3 * 2
    }

    pub fn never_ends(&self, port: u16, reason: HoldReason) -> bool {
        self.never_ends.contains(&PortTraffic { port, reason })
    }

    /// Only the lessons that make no stop shorter.
    pub fn without_shortcuts(&self) -> Self {
        Self { lag: self.lag, unused_ports: self.unused_ports.clone(), ..Self::default() }
    }
}

impl fmt::Display for PortTraffic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} on port {}", self.reason, self.port)
    }
}
