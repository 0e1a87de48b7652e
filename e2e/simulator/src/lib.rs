//! A seeded simulator of stops. It runs the agent's own lull rule and lifecycle, and stands in only for the
//! callers, the kernel and the clock.
//!
//! `mix` draws a pod and its `callers`, `script` turns those into packets, `kernel` shows the packets as sockets,
//! and `agent` plays the stop until SIGTERM. `exit` gives its verdict, and `tally` carries the workload's history from
//! stop to stop and adds the outcomes up.

pub mod agent;
pub mod callers;
mod exit;
pub mod kernel;
pub mod mix;
pub mod plans;
mod random;
pub mod script;
pub mod tally;
