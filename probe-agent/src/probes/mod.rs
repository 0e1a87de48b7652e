//! How the agent answers the kubelet's readiness probes: when, with which status, and how it exits between two.

mod failure;
pub mod gap;
mod readiness;

pub use failure::ProbeFailure;
pub use readiness::{Answer, Asker, ReadinessProbes, Subject};
