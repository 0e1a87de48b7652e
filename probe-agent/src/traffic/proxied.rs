//! The proxy's arrivals, on their way from its thread to the lull rule.

use super::{arrival::CallerId, shape::Shape};
use crate::Time;
use std::net::IpAddr;

/// A queue of bounded size. Adding to it is all that a request costs the proxy.
#[derive(Debug, Default)]
pub struct ProxiedArrivals {
    pub(super) kept: Vec<(Time, CallerId, Option<Shape>)>,
    /// When the last arrival came that there was no room for.
    pub(super) lost_at: Option<Time>,
}

impl ProxiedArrivals {
    /// These take about 2 MiB, and last half a second at the proxy's top speed.
    pub const CAPACITY: usize = 32 * 1024;
    const BATCH: usize = 1024;

    /// Arrivals must be added in order of time. `port` is the app's.
    pub fn push_request(&mut self, at: Time, address: IpAddr, port: u16, shape: Shape) {
        self.add(at, CallerId { address, port }, Some(shape));
    }

    /// Like `push_request`, for an arrival of which only the address is known.
    pub fn push(&mut self, at: Time, caller: IpAddr) {
        self.add(at, CallerId { address: caller, port: CallerId::UNKNOWN_PORT }, None);
    }

    fn add(&mut self, at: Time, caller: CallerId, shape: Option<Shape>) {
        if self.kept.len() < Self::CAPACITY {
            self.kept.push((at, caller, shape));
        } else {
            self.lost_at = Some(at);
        }
    }

    /// Whether the queue has just grown so long that it should be emptied ahead of the next look.
    pub fn has_just_filled_a_batch(&self) -> bool {
        self.kept.len() == Self::BATCH
    }
}
