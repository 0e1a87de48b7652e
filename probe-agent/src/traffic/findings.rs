//! What the lull rule can say of the traffic besides whether it has stopped.

use crate::Time;
use lull_plan::{Caller, Sample, ThinEvidence};

/// These belong to the same moment as a `Snapshot`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// Why a silence proves less than it would on busy traffic.
    pub thin_evidence: Option<ThinEvidence>,
    /// The client that is still sending, or else what the snapshot's silence is the silence of.
    pub holder: Option<Holder>,
    /// When a client last sent a request.
    pub last_request: Option<Time>,
    /// The callers that are not waited for because of their class.
    pub passed_over: Sample,
    /// Clients' open connections that a drain doesn't wait for. This is known only under `Watch::Work`.
    pub taken_for_idle: Sample,
    /// The subscriptions that a drain doesn't wait for. This is known only under `Watch::Work`.
    pub handed_over: Sample,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Caller(Caller),
    /// Clients of this port have yet to get through to the app.
    Backlog(u16),
}
