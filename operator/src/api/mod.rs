//! How the operator talks to the API server.

mod calls;
#[cfg(test)]
pub mod fake_server;
pub mod mirror;
mod watch;

pub use calls::{Failure, Outcome, backoff, call, client, note_failure, write};
pub use watch::{PAGE_SIZE, WatchFailed, named, watch, watch_with_failures};
