//! The agent's measure of time.

/// A moment, as the time since the agent started.
pub type Time = std::time::Duration;
