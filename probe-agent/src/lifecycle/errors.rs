//! The failures that the adapters report to the lifecycle. It shows their text to people, and decides nothing by it.

/// Why a readiness probe did not pass.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ProbeError {
    /// The check or the command ran, and failed in this way.
    #[error("{0}")]
    Failed(String),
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
