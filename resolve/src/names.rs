//! The annotations that resolving reads, and the volumes that injection adds.

/// Names a policy: an annotation on a workload, a template or a pod, or a label on a namespace.
pub const POLICY: &str = "lull.dev/policy";
/// The volume that the agent shares with the regular containers. It holds the hook and its socket.
pub const VOLUME: &str = "lull-shared";
/// The volume from which the agent reads its brief, the out-of-service annotation and the policy's Secrets.
pub const FACTS_VOLUME: &str = "lull-facts";
/// The annotation that names the container for `kubectl logs` and `kubectl exec`.
pub const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
