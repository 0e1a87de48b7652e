//! A seeded simulator of stops. It runs the agent's own lull rule and lifecycle, and stands in only for the
//! callers, the kernel and the clock.
//!
//! `mix` draws a pod, `callers` turns its callers into packets, `kernel` shows those as sockets, and `agent`
//! plays the stop. `tally` adds the outcomes up.

pub mod agent;
pub mod callers;
pub mod kernel;
pub mod mix;
pub mod plans;
mod random;
pub mod tally;
