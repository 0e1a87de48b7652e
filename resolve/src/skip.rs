//! Why a pod that has opted in is admitted without the agent.

const OVERRIDE: &str = "annotate it with lull.dev/policy to inject it all the same";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Skip {
    #[error("GracefulPolicy {policy:?} has enabled: false")]
    Disabled { policy: String },
    #[error("ClusterGracefulPolicy {policy:?} has enabled: false")]
    DisabledInCluster { policy: String },
    #[error("Lull is switched off: the chart has policyDefaults.enabled: false")]
    SwitchedOff,
    /// It holds the `Refusal` that no trimming of the policy could avoid.
    #[error("{0}")]
    NothingFits(String),
    #[error("the agent runs only on Linux")]
    NotLinux,
    #[error("the kubelet runs a static pod from its file, which Lull can't change")]
    StaticPod,
    #[error("container {container} has a preStop hook that Lull can't run for it")]
    UnsupportedStopHook { container: String },
    #[error("under hostNetwork only declared ports are the pod's, and it has none: declare one, or set spec.ports")]
    HostNetworkWithoutPorts,
    #[error(
        "Istio has injected it first, and its ISTIO_KUBE_APP_PROBERS is no JSON that Lull can add the agent's probes to"
    )]
    UnreadableMeshProbes,
    #[error("it runs to completion and declares no port, so it has no traffic to drain: {OVERRIDE}")]
    RunsToCompletion,
    #[error("it asks for a grace period of {0}s, and so to go at once: {OVERRIDE}")]
    ShortGracePeriod(u64),
    #[error("{limit} has no room for the agent's {resource}: raise it, or {OVERRIDE}")]
    NoRoomForAgent { limit: String, resource: String },
}
