//! The decisions of Lull's agent, with no I/O and no clock. The agent, the simulator and `kubectl lull advise` all run
//! this code.
//!
//! `traffic` judges the pod's sockets, `lifecycle` decides on its start and stop, and `verdict` counts what a stop lost.

pub mod lifecycle;
pub mod traffic;
pub mod verdict;

/// A moment, as the time since the agent started.
pub type Time = std::time::Duration;
