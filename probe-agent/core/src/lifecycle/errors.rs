//! The failures that the adapters report to the lifecycle. It shows their text to people, and decides only by their kind.

/// Why a readiness probe did not pass.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ProbeError {
    /// The app said that it is not ready, or said nothing. The kubelet would find the same.
    #[error("{0}")]
    Failed(String),
    /// The check failed in a way that may be the agent's own fault, as on an answer that only the kubelet can read.
    #[error("{0}")]
    Inconclusive(String),
    /// The hook that ran an `exec` probe ended without giving a result.
    #[error("it was killed")]
    Killed,
}

/// Why the registry could not be brought to agree with the agent.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct RegistryError {
    pub message: String,
}
