//! What every part of the agent needs to run: its log, retries, and threads for blocking work.

pub mod backoff;
pub mod blocking;
pub mod logging;
