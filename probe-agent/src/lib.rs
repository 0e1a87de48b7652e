//! Lull's agent. `lifecycle` and `traffic` decide, with no I/O and no clock; `agent` is the loop
//! that feeds them, and the rest connects that loop to the pod.

mod agent;
mod command;
mod facts;
mod files;
mod hooks;
mod kernel;
pub mod lifecycle;
mod load;
mod net;
mod observer;
#[path = "hook/orders.rs"]
mod orders;
#[path = "hook/processes.rs"]
mod processes;
#[expect(dead_code, reason = "the hook uses the other half")]
#[path = "hook/protocol.rs"]
mod protocol;
mod proxy;
mod questions;
mod registry;
mod run;
mod server;
mod sidecar;
mod status;
mod steps;
pub mod traffic;

pub use command::Options;

/// A moment, as the time since the agent started.
pub type Time = std::time::Duration;
