//! Who calls a pod: what the plan says of its callers, and what a report says of them.

use crate::{is_default, millis};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, fmt, net::IpAddr, time::Duration};

/// What the agent is told of callers, beyond what it can see for itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CallerRules {
    /// Calls from these networks never prolong a wait.
    #[serde(skip_serializing_if = "is_default")]
    pub ignored: Vec<IpNet>,
    #[serde(skip_serializing_if = "is_default")]
    pub monitors_are_traffic: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub in_pod_calls_are_traffic: bool,
    /// The ports that a container other than the app declares, and the app doesn't.
    #[serde(skip_serializing_if = "is_default")]
    pub helper_ports: BTreeSet<u16>,
    /// The `exec` readiness and liveness probes, any of which may call a port of the pod.
    #[serde(skip_serializing_if = "is_default")]
    pub exec_probes: Vec<ExecProbe>,
    /// The pod has a mesh's proxy, which may deliver outside calls from the pod's own address.
    #[serde(skip_serializing_if = "is_default")]
    pub meshed: bool,
    /// The agent infers nothing more from a mesh than where it delivers from.
    #[serde(skip_serializing_if = "is_default")]
    pub ignores_mesh: bool,
}

impl CallerRules {
    /// Whether a mesh's proxy stands between the callers and the app, and the agent may allow for that.
    pub fn allows_for_mesh(&self) -> bool {
        self.meshed && !self.ignores_mesh
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExecProbe {
    #[serde(with = "millis")]
    pub period: Duration,
}

/// An address that calls one of the pod's ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub class: CallerClass,
    pub address: IpAddr,
    /// The pod's port.
    pub port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CallerClass {
    Client,
    /// A client that goes on using its old connections and opens no new one.
    Pinned,
    /// A caller that sends the same request like clockwork.
    Monitor,
    /// A call from inside the pod to a helper's port, or that of an `exec` probe.
    InPod,
    /// A caller that `ignoreCallers` lists.
    Ignored,
    /// A class that a later release added.
    #[serde(other)]
    Other,
}

/// Why a wait had the longer floor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ThinEvidence {
    /// No client was calling when the stop began.
    NoTraffic,
    /// A monitor, or a pinned client of an app that drains itself, was not waited for.
    CallerPassedOver,
    /// Earlier stops have shown a lag that this pod has not seen the end of.
    EarlierLag,
    /// Only reports of 0.2.0 and earlier have this.
    LittleHistory,
    /// Only reports of 0.2.0 have this.
    ShortOfCpu,
    /// A reason that a later release added.
    #[serde(other)]
    Other,
}

impl Caller {
    /// The kernel doesn't say who sends datagrams, so they all have the unspecified address.
    pub fn sends_datagrams(&self) -> bool {
        self.address.is_unspecified()
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.sends_datagrams() {
            return write!(f, "UDP clients on port {}", self.port);
        }
        let class = match self.class {
            CallerClass::Client => "client",
            CallerClass::Pinned => "keep-alive client",
            CallerClass::Monitor => "monitor",
            CallerClass::InPod => "in-pod caller",
            CallerClass::Ignored => "ignored caller",
            CallerClass::Other => "caller",
        };
        write!(f, "{class} {} on port {}", self.address, self.port)
    }
}
