//! What the lull rule tells the lifecycle.

use lull_plan::{ClientConnection, Sample, Silence, WaitEnd};

/// The state of the traffic at one look.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub arrivals: Arrivals,
    /// Known only under `Watch::Work`.
    pub work: Option<Work>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Arrivals {
    /// No traffic is remembered.
    #[default]
    None,
    /// The silence of the caller that a stop would wait the longest for.
    Silent(Silence),
    /// The agent can't tell, for this reason.
    Unseen(WaitEnd),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Work {
    /// The connections that a drain still waits for.
    pub in_flight: Sample<ClientConnection>,
    /// The connections that went on to another request during the drain, which no longer waits for them.
    pub stayed_busy: Sample<ClientConnection>,
}
