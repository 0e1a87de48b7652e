//! The lull rule: from looks at the pod's sockets and from the proxy's arrivals, it tells whether
//! traffic has stopped arriving and whether work is still in flight. It has no I/O and no clock.
//! docs/how-it-works.md gives the reasoning.
//!
//! ```text
//!                    ┌─▶ audience (classify, monitors, callers) ─▶ judgement ─┐
//! kernel, proxy ─▶ rule                                                       ├─▶ snapshot, findings
//!                    └─▶ connections ─▶ habits (pauses, subscriptions) ─▶ drain ─┘
//! ```

mod activity;
mod arrival;
mod audience;
mod callers;
pub mod classify;
mod clockwork;
mod connection;
mod connections;
mod coverage;
mod drain;
mod findings;
mod guesses;
mod habits;
mod hindrances;
mod judgement;
mod liveness;
mod monitors;
mod pauses;
mod proxied;
mod recent;
mod response;
mod rhythm;
mod rule;
mod sampling;
mod series;
mod shape;
mod snapshot;
mod socket;
mod subscriptions;
mod watch;

pub use findings::{Findings, Holder};
pub use proxied::ProxiedArrivals;
pub use rule::Traffic;
pub use shape::Shape;
pub use snapshot::{Arrivals, Outlook, Snapshot, Work};
pub use socket::{Listener, Socket};
pub use subscriptions::Stream;
pub use watch::Watch;
