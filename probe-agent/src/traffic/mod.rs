//! The lull rule: from looks at the pod's sockets and from the proxy's arrivals, it tells whether
//! traffic has stopped arriving and whether work is still in flight. It has no I/O and no clock.
//! docs/how-it-works.md gives the reasoning.
//!
//! `classify` says which arrivals are traffic, `callers` learns their rhythms, `connections` follows
//! the work in flight, and `rule` joins them into a `Snapshot`.

mod activity;
mod callers;
pub mod classify;
mod connection;
mod connections;
mod findings;
mod guesses;
mod liveness;
mod proxied;
mod recent;
mod rhythm;
mod rule;
mod sampling;
mod snapshot;
mod socket;
mod watch;

pub use findings::{Findings, Holder};
pub use proxied::ProxiedArrivals;
pub use rule::Traffic;
pub use snapshot::{Arrivals, Outlook, Snapshot, Work};
pub use socket::{Listener, Socket};
pub use watch::Watch;
