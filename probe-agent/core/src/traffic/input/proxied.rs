//! The proxy's arrivals, on their way from its thread to the lull rule.

use super::{arrival::CallerId, shape::Shape};
use crate::Time;
use std::net::IpAddr;

/// A queue of bounded size. Adding to it is all that a request costs the proxy.
#[derive(Debug, Default)]
pub struct ProxiedArrivals {
    pub(crate) kept: Vec<(Time, CallerId, Shape)>,
    /// When the last arrival came that there was no room for.
    pub(crate) lost_at: Option<Time>,
}

impl ProxiedArrivals {
    /// This many arrivals take about 2 MiB, and last half a second at the proxy's top speed.
    pub const CAPACITY: usize = 32 * 1024;
    const BATCH: usize = 1024;

    /// Arrivals must be added in order of time. `port` is the app's. A call of no size is no traffic, but may be a probe.
    pub fn push_request(&mut self, at: Time, address: IpAddr, port: u16, shape: Shape) {
        if self.kept.len() < Self::CAPACITY {
            self.kept.push((at, CallerId { address, port }, shape));
        } else {
            self.lost_at = Some(at);
        }
    }

    /// Whether the queue has just grown so long that it should be emptied ahead of the next look.
    pub fn has_just_filled_a_batch(&self) -> bool {
        self.kept.len() == Self::BATCH
    }
}
