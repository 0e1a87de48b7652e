//! Lull's operator. `resolve`, `inject` and `opt_in` decide; the rest carries that to the cluster.

mod certificate;
mod command;
mod controller;
pub mod inject;
mod json;
mod mirror;
pub mod names;
pub mod opt_in;
mod ping;
pub mod pod;
pub mod resolve;
mod webhook;

pub use command::Command;
