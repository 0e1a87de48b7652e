//! Lull's operator, which carries the decisions of `lull_admission` to a cluster. Start at `cli/replica.rs`.

// `cargo install` builds this library beside the plugin's program, on Windows too.
#![cfg(unix)]

mod api;
mod brief_key;
mod catalog;
mod certificate;
mod cli;
mod controller;
mod election;
mod metrics;
mod queue;
mod server;
mod webhook;

pub use cli::CommandLine;
