//! The names of the volumes that injection adds.

/// The volume that the agent shares with the regular containers. It holds the hook and its socket.
pub const VOLUME: &str = "lull-shared";
/// The volume from which the agent reads the out-of-service annotation and the policy's Secrets.
pub const FACTS_VOLUME: &str = "lull-facts";
