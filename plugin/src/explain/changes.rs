//! How a protected pod's stop differs from what every such pod gets.

use lull_plan::{Harm, Plan};
use serde::Serialize;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "change", rename_all_fields = "camelCase")]
pub enum Change {
    GracePeriod { from_seconds: u64, to_seconds: u64 },
    Sleep { seconds: u64 },
    OwnHook,
    Helpers { count: usize },
    ShortHold,
    Proxy { ports: Vec<u16> },
    Registry,
}

pub fn of(plan: &Plan, grace_seconds: u64, harm: Option<Harm>) -> Vec<Change> {
    let from_seconds = plan.own_grace.as_secs();
    let regular = || plan.containers.iter().filter(|container| !container.sidecar);
    let sleep = regular().map(|container| container.sleep().as_secs()).max().unwrap_or_default();
    let helpers = regular().filter(|container| container.name != plan.app).count();
    let ports = Vec::from_iter(plan.proxy.iter().map(|proxied| proxied.app_port));
    let changes = [
        (grace_seconds != from_seconds, Change::GracePeriod { from_seconds, to_seconds: grace_seconds }),
        (sleep > 0, Change::Sleep { seconds: sleep }),
        (regular().any(|container| container.runs_own_hook()), Change::OwnHook),
        (helpers > 0, Change::Helpers { count: helpers }),
        (harm.is_some_and(Harm::delays_successor), Change::ShortHold),
        (!ports.is_empty(), Change::Proxy { ports }),
        (plan.registry.is_some(), Change::Registry),
    ];
    changes.into_iter().filter_map(|(applies, change)| applies.then_some(change)).collect()
}

impl Change {
    /// The word of a table's cell, and what it means for any workload that has it.
    pub fn legend(&self) -> &'static str {
        match self {
            Self::GracePeriod { .. } => {
                "grace: the grace period grows to cover the limits. A pod still goes once it is drained"
            }
            Self::Sleep { .. } => "sleep: the pod's preStop sleep stays, as the least time that it waits",
            Self::OwnHook => "hook: the pod's own preStop hook stays, and Lull decides when it runs",
            Self::Helpers { .. } => "helpers: the other containers keep running while the app drains",
            Self::ShortHold => {
                "short hold: no other pod can take over until this one has gone, so it is held only briefly"
            }
            Self::Proxy { .. } => "proxy: the agent's proxy takes these ports, to move kept connections",
            Self::Registry => "registry: the agent takes the pod into and out of a service registry",
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::GracePeriod { from_seconds, to_seconds } => write!(f, "grace {from_seconds}s to {to_seconds}s"),
            Self::Sleep { seconds } => write!(f, "sleep {seconds}s"),
            Self::OwnHook => f.write_str("hook"),
            Self::Helpers { count: 1 } => f.write_str("1 helper"),
            Self::Helpers { count } => write!(f, "{count} helpers"),
            Self::ShortHold => f.write_str("short hold"),
            Self::Proxy { ports } => write!(f, "proxy {}", Vec::from_iter(ports.iter().map(u16::to_string)).join("+")),
            Self::Registry => f.write_str("registry"),
        }
    }
}
