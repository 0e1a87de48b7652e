//! Why a policy does not fit a pod, each with what to change.

use crate::{agent_image::AgentTooOld, facts::FIRST_MINOR_VERSION, redirect::NoRedirect};
use lull_crds::READY_GATE;
use lull_plan::DecodeError;

/// The most bytes that a plan may have: half of what Linux allows in one environment variable.
pub const LARGEST_PLAN: usize = 64 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("spec.container is {wanted:?}, but the pod's containers are: {present}")]
    NoSuchContainer { wanted: String, present: String },
    #[error("it names the port {0:?}, but no container of the pod declares a TCP port of that name")]
    NoSuchPort(String),
    #[error("a step or the registry has no port, and the app's container declares none: write one, or set spec.ports")]
    NoDefaultPort,
    #[error("a step has the host {0:?} and no port: write one")]
    HostWithoutPort(String),
    #[error("{0} is of no kind that this release knows")]
    NoKind(&'static str),
    #[error("a signal action can't be used with {0}")]
    SignalOutsideApp(&'static str),
    #[error(
        "exec and signal steps at the start need the app's postStart hook, and can keep only one that is an exec: move it to startup.onReady"
    )]
    OwnStartHook,
    #[error(transparent)]
    Invalid(#[from] lull_crds::InvalidPolicy),
    #[error("port {0} is in both spec.ignorePorts and spec.ports or spec.proxy: remove it from one")]
    PortAlsoIgnored(u16),
    #[error("spec.agent.port is {0}, which the pod already uses: choose another, or leave it unset")]
    AgentPortTaken(u16),
    #[error(
        "spec.proxy needs Kubernetes 1.{FIRST_MINOR_VERSION} to take a port by name, and this is 1.{0}. It can't redirect the port, since {1}"
    )]
    ProxyNeedsNewerCluster(u32, NoRedirect),
    #[error("spec.proxy lists port {0}, which no container of the pod declares for TCP")]
    UndeclaredPort(u16),
    #[error(
        "spec.proxy must take over a port's name, since {1}, and port {0} has none: declare it with a name, and use that as the Service's targetPort"
    )]
    UnnamedPort(u16, NoRedirect),
    #[error("spec.proxy names the port {0:?}, and several containers have one of that name: rename the others")]
    AmbiguousPort(String),
    #[error("spec.proxy lists the port {0:?} twice")]
    ProxiedTwice(String),
    #[error("a listenPort is {0}, which the pod already uses: choose another, or leave it unset")]
    ListenPortTaken(u16),
    #[error("under hostNetwork the proxy shares the node's ports: set its listenPort")]
    NoListenPort,
    #[error("the pod leaves no port free for the agent")]
    NoFreePort,
    #[error("the pod has its own {0} named {1:?}, a name that Lull needs: rename it")]
    NameTaken(&'static str, &'static str),
    #[error(
        "container {container} mounts a volume of its own at {path}, where Lull's hook must be: mount it elsewhere"
    )]
    PathTaken { container: String, path: String },
    #[error("nothing sets the readiness gate {0}, and a pod with it would never turn Ready: write {READY_GATE}")]
    UnknownGate(String),
    #[error("spec.agent.image is {0:?}, which the chart's agent.allowedImages doesn't list")]
    ImageNotAllowed(String),
    #[error("spec.agent.image {0}")]
    ImageTooOld(#[from] AgentTooOld),
    #[error("it is meant for the container in spec.container")]
    ForAnotherContainer,
    #[error("the pod already has Lull's agent, whose plan can't be read: {0}")]
    UnreadablePlan(#[from] DecodeError),
    #[error("its steps and the pod's probes and hooks make a plan of {0} bytes, and the limit is {LARGEST_PLAN}")]
    PlanTooLarge(usize),
}
