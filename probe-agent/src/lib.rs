//! Lull's agent.
//!
//! `lull_agent_core` decides, with no I/O and no clock. `agent` is the loop that feeds it
//! and carries out what it decides. The adapters (`servers`, `steps` and `registry`) connect that
//! loop to the pod, and know it only by the messages in `inbox`.

mod agent;
mod commands;
mod inbox;
pub mod kernel;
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

pub use commands::Options;
use lull_agent_core::{Time, lifecycle, traffic, verdict};
