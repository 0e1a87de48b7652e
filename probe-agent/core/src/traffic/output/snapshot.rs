//! What the lull rule tells the lifecycle.

use lull_plan::{ClientConnection, HoldReason, Sample, Silence, WaitEnd};
use std::collections::BTreeMap;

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
    /// How many of those there are of each kind but `Short`, on each port.
    pub longer: BTreeMap<(u16, RequestKind), usize>,
    /// The connections that went on to another request during the drain, which no longer waits for them.
    pub stayed_busy: Sample<ClientConnection>,
    pub streams: ClosableStreams,
}

/// The WebSockets and event streams that the proxy can close between two messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClosableStreams {
    pub open: usize,
    /// The app has been seen to end an event stream by itself, soon enough that a drain might wait for one.
    pub app_ends_some: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RequestKind {
    /// It is no older than requests that the app has finished within a drain's `timeout`.
    Short,
    /// It began about when the stop did, or is of some other length that the app has been seen to finish.
    Ordinary,
    /// It is older than that.
    Old,
    /// It may be no request at all, but a kept connection between two, or one with a stream of small ones.
    Unclear,
}

impl RequestKind {
    pub fn reason(self) -> HoldReason {
        if self >= Self::Old { HoldReason::LongWork } else { HoldReason::Requests }
    }
}

impl Work {
    pub fn add(&mut self, connection: impl Into<ClientConnection>, kind: RequestKind) {
        let connection = connection.into();
        self.in_flight.add(connection);
        if kind != RequestKind::Short {
            *self.longer.entry((connection.port, kind)).or_default() += 1;
        }
    }

    pub fn has_short_requests(&self) -> bool {
        self.in_flight.count > self.longer.values().sum()
    }
}
