//! Names and paths that the operator writes into a pod and the agent relies on.

pub const AGENT_CONTAINER: &str = "lull-agent";
pub const AGENT_PORT: u16 = 5855;
/// The init container that redirects ports to the proxy. It leaves a termination message only if the kernel refuses.
pub const REDIRECT_CONTAINER: &str = "lull-redirect";

pub const PLAN_VARIABLE: &str = "LULL_PLAN";
pub const POD_IP_VARIABLE: &str = "LULL_POD_IP";
pub const POD_IPS_VARIABLE: &str = "LULL_POD_IPS";

/// Where the agent and every regular container mount the volume that they share.
pub const SHARED_DIR: &str = "/.lull";
/// The hook's file name. The file is beside the agent's binary, and has a copy in the shared volume.
pub const HOOK_FILE: &str = "lull-hook";

/// The kubelet's readiness probe of the agent.
pub const KUBELET_PATH: &str = "/kubelet";
/// The time limit of that probe, within which the agent may wait for the end of the pod's start.
pub const KUBELET_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);
pub const LIVENESS_PATH: &str = "/livez";
pub const STATUS_PATH: &str = "/status";
pub const OBSERVATION_PATH: &str = "/observation";
/// Where the operator posts the brief of a pod that has been deleted.
pub const BRIEF_PATH: &str = "/brief";
/// The header with that brief's Ed25519 signature, in Base64.
pub const SIGNATURE_HEADER: &str = "lull-signature";

/// The operator's public key in Base64, and the pod's UID. With these the agent tells its own brief from any other.
pub const BRIEF_KEY_VARIABLE: &str = "LULL_BRIEF_KEY";
pub const POD_UID_VARIABLE: &str = "LULL_POD_UID";

/// The variables that tell the agent who it is, for a registry.
pub const POD_NAME_VARIABLE: &str = "LULL_POD_NAME";
pub const POD_NAMESPACE_VARIABLE: &str = "LULL_POD_NAMESPACE";
pub const HOST_IP_VARIABLE: &str = "LULL_HOST_IP";
/// The limit of the agent's container in bytes, within which the proxy keeps.
pub const MEMORY_LIMIT_VARIABLE: &str = "LULL_MEMORY_LIMIT";

/// Where the agent alone mounts the pod's annotations and the policy's Secrets.
pub const FACTS_DIR: &str = "/.lull-facts";
/// The file in `FACTS_DIR` that holds the value of the annotation `lull.dev/out-of-service`.
pub const OUT_OF_SERVICE_FILE: &str = "out-of-service";
/// The file in `FACTS_DIR` that holds the value of the annotation `lull.dev/brief`.
pub const BRIEF_FILE: &str = "brief";

/// The hook's path in a regular container.
pub fn hook_path() -> String {
    format!("{SHARED_DIR}/{HOOK_FILE}")
}
