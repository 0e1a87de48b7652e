//! Lull's operator. `resolve`, `inject`, `opt_in` and `standing` decide; the rest carries that to the cluster.

mod api;
mod catalog;
mod certificate;
mod command;
mod controller;
pub mod inject;
mod json;
mod leader;
mod logging;
mod metrics;
mod mirror;
pub mod names;
pub mod opt_in;
mod ping;
mod release;
mod replica;
mod server;
mod settings;
pub mod standing;
mod webhook;

pub use command::{Command, CommandLine};
pub use controller::drain_event;
pub use lull_resolve::{self as resolve, pod};
