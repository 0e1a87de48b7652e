//! The proxy's arrivals, on their way from its thread to the lull rule.

use crate::Time;
use std::net::IpAddr;

/// A queue of bounded size. Adding to it is all that a request costs the proxy.
#[derive(Debug, Default)]
pub struct ProxiedArrivals {
    pub(super) kept: Vec<(Time, IpAddr)>,
    /// When the last arrival came that there was no room for.
    pub(super) lost_at: Option<Time>,
}

impl ProxiedArrivals {
    /// These take about 1 MiB, and last half a second at the proxy's top speed.
    pub const CAPACITY: usize = 32 * 1024;
    const BATCH: usize = 1024;

    /// Arrivals must be added in order of time.
    pub fn push(&mut self, at: Time, caller: IpAddr) {
        if self.kept.len() < Self::CAPACITY {
            self.kept.push((at, caller));
        } else {
            self.lost_at = Some(at);
        }
    }

    /// Whether the queue has just grown so long that it should be emptied ahead of the next look.
    pub fn has_just_filled_a_batch(&self) -> bool {
        self.kept.len() == Self::BATCH
    }
}
