//! What the lull rule tells the lifecycle.

use lull_plan::{ClientConnection, HoldReason, Sample, Silence, WaitEnd};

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
    /// How many of those are only a doubt.
    pub in_doubt: usize,
    /// The connections that went on to another request during the drain, which no longer waits for them.
    pub stayed_busy: Sample<ClientConnection>,
}

impl Work {
    pub fn add(&mut self, connection: impl Into<ClientConnection>, is_sure: bool) {
        self.in_flight.add(connection);
        self.in_doubt += usize::from(!is_sure);
    }

    /// The reasons that this work gives to hold the pod.
    pub fn reasons(&self) -> impl Iterator<Item = HoldReason> + use<> {
        let sure = (self.in_flight.count > self.in_doubt).then_some(HoldReason::Requests);
        sure.into_iter().chain((self.in_doubt > 0).then_some(HoldReason::LongWork))
    }
}
