//! Lull's agent.
//!
//! `lifecycle`, `traffic` and `verdict` decide, with no I/O and no clock. `agent` is the loop that feeds them
//! and carries out what they decide. The adapters (`servers`, `steps` and `registry`) connect that
//! loop to the pod, and know it only by the messages in `inbox`.

mod agent;
mod commands;
mod inbox;
pub mod kernel;
pub mod lifecycle;
mod net;
mod observer;
mod pod;
mod proxy;
mod redirect;
mod registry;
mod run;
mod runtime;
mod servers;
mod steps;
pub mod traffic;
pub mod verdict;

pub use commands::Options;
pub use runtime::time::Time;
