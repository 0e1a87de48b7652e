//! Lull's operator. `opt_in`, `lone_pod`, `admit`, `resolve`, `inject`, `trouble` and `standing` make decisions, with
//! no I/O. The other modules carry those to the cluster.

pub mod admit;
mod api;
pub mod caller_names;
mod catalog;
mod certificate;
pub mod chart;
mod command;
mod controller;
pub mod inject;
mod json;
mod leader;
mod logging;
pub mod lone_pod;
mod metrics;
mod mirror;
pub mod names;
pub mod network_policy;
pub mod opt_in;
pub mod owner;
mod ping;
mod policies;
mod release;
mod replica;
mod server;
mod settings;
pub mod signals;
pub mod skip_code;
pub mod standing;
pub mod trouble;
mod webhook;
mod workloads;

pub use command::{Command, CommandLine};
pub use controller::drain_event;
pub use lull_resolve::{self as resolve, pod};
