//! What the lull rule tells the lifecycle.

use lull_plan::{Sample, Silence, WaitEnd};
use std::time::Duration;

/// Another name for [`Snapshot`].
pub type Outlook = Snapshot;

/// The state of the traffic at one look.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub arrivals: Arrivals,
    /// This is known only under `Watch::Work`.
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
    pub in_flight: Sample,
    /// The connections that went on to another request during the drain, which no longer waits for them.
    pub stayed_busy: Sample,
}

impl Arrivals {
    /// Takes one more silence into account, and keeps the one that has the longer still to run.
    pub fn and(self, other: Option<Silence>) -> Self {
        match (self, other) {
            (Self::None, Some(other)) => Self::Silent(other),
            (Self::Silent(own), Some(other)) => {
                Self::Silent(std::cmp::max_by_key(own, other, |silence| slowness(silence.seen, silence.needed)))
            }
            (own, _) => own,
        }
    }
}

/// Orders silences by the time that they have still to run, and then by their whole length.
fn slowness(seen: Duration, needed: Duration) -> (Duration, Duration) {
    (needed.saturating_sub(seen), needed)
}
