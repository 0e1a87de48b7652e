//! The lull rule, as `step(input, now) → output`. From looks at the pod's sockets and from the proxy's arrivals, it
//! tells whether traffic has stopped arriving and whether work is still in flight. It has no I/O and no clock.
//! This crate's README gives the reasoning.
//!
//! ```text
//!                 ┌─▶ classes ─▶ arrivals ─┐
//! input ─▶ rule ──┼─▶ visibility ──────────┼─▶ output
//!                 └─▶ work ────────────────┘
//! ```
//!
//! Two terms recur. The *close feed* is the kernel's notice of each socket that closes, which the agent opens only
//! when the rule asks. A *subscription* is a client's response stream that only a shutdown will end.

mod arrivals;
mod classes;
mod coarse;
mod input;
mod output;
mod rule;
mod visibility;
mod work;

pub use arrivals::rhythm::SILENCE_IN_MEAN_GAPS;
pub use classes::{ambient::Ambient, classify};
pub use coarse::{CoarseConnection, CoarseTraffic};
pub use input::{
    proxied::ProxiedArrivals,
    shape::Shape,
    socket::{Listener, Socket},
    watch::Watch,
};
pub use output::{
    details::{Awaited, Holder, TrafficDetails},
    snapshot::{Arrivals, ClosableStreams, RequestKind, Snapshot, Work},
};
pub use rule::{
    Accepts, Datagrams, Ending, Input, Listing, Look, Output, ProxiedStream, Reading, Traffic, TrafficCounts,
};
pub use work::subscriptions::{EndedBy, OLD_STREAM_AGE_IN_TIMEOUTS, Stream};
