//! Names and paths that the operator writes into a pod and the agent relies on.

pub const AGENT_CONTAINER: &str = "lull-agent";
pub const AGENT_PORT: u16 = 5855;

pub const PLAN_VARIABLE: &str = "LULL_PLAN";
pub const POD_IP_VARIABLE: &str = "LULL_POD_IP";

/// Where the agent and every regular container mount the volume that they share.
pub const SHARED_DIR: &str = "/.lull";
/// The hook's file name, beside the agent's binary and in the shared volume.
pub const HOOK_FILE: &str = "lull-hook";

/// The kubelet's readiness probe of the agent. `/kubelet/NAME` answers for the container NAME.
pub const KUBELET_PATH: &str = "/kubelet";
pub const LIVENESS_PATH: &str = "/livez";
