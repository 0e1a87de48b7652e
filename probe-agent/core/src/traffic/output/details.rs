//! What the lull rule can say of the traffic besides whether it has stopped.

use crate::Time;
use lull_plan::{Caller, ClientConnection, HoldReason, PortTraffic, Sample, ThinEvidence};
use std::time::Duration;

/// What explains a `Snapshot` of the same moment, for the floor of the wait and for the report.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TrafficDetails {
    /// All of it comes from `/proc/net`.
    pub is_coarse: bool,
    /// Why a silence proves less than it would on busy traffic.
    pub thin_evidence: Option<ThinEvidence>,
    /// Why the silence that has yet to pass is only a doubt. `None` if it is a sure reason, or has passed.
    pub doubt: Option<HoldReason>,
    /// Every silence that has yet to pass.
    pub awaited: Vec<Awaited>,
    /// The last request of the callers that no longer call.
    pub last_departure: Option<Time>,
    /// The client that is still sending, or else what the snapshot's silence is the silence of.
    pub holder: Option<Holder>,
    /// When a client last sent a request.
    pub last_request: Option<Time>,
    /// The callers that are not waited for because of their class.
    pub passed_over: Sample<Caller>,
    /// Clients' open connections that a drain doesn't wait for. Known only under `Watch::Work`.
    pub taken_for_idle: Sample<ClientConnection>,
    /// The subscriptions that a drain doesn't wait for. Known only under `Watch::Work`.
    pub handed_over: Sample<ClientConnection>,
}

/// A caller, or all callers together, whose silence has yet to prove that it has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Awaited {
    pub traffic: PortTraffic,
    pub last_call: Time,
    /// The silence that has been seen since, and all that is needed.
    pub seen: Duration,
    pub needed: Duration,
    /// The usual time between its calls, and the longest that recurs.
    pub mean_gap: Duration,
    pub pause: Duration,
    /// Whether it goes on calling. `None` if it calls too seldom for that to show.
    pub goes_on: Option<bool>,
}

impl Awaited {
    /// Whether it calls so often that a stop can tell that it goes on from its last seconds alone.
    pub fn is_busy(&self) -> bool {
        self.mean_gap <= Duration::from_secs(2)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Caller(Caller),
    /// Clients of this port have yet to get through to the app.
    Backlog(u16),
}
