//! What resolving a policy against a pod yields.

use crate::{mesh::Mesh, redirect::NoRedirect, refusal::Refusal, revision::Revision, skip::Skip};
use lull_crds::Resources;
use lull_plan::{Plan, ProxiedPort, Secret};
use std::{collections::BTreeSet, fmt, time::Duration};

#[derive(Debug, thiserror::Error)]
pub enum NotInjected {
    /// The pod can run, without the agent.
    #[error(transparent)]
    Skipped(#[from] Skip),
    /// The policy doesn't fit the pod.
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// All that the patch of a pod is made from.
#[derive(Debug)]
pub struct Injection {
    pub plan: Plan,
    pub encoded_plan: String,
    pub revision: Revision,
    /// The ports whose names an earlier injection moved to the agent's container.
    pub proxied_before: Vec<ProxiedPort>,
    /// The pod is a copy of an observed one, whose agent has no probes.
    pub was_observed: bool,
    /// Why the proxy takes its ports by name, if it has any.
    pub no_redirect: Option<NoRedirect>,
    /// The least grace period that the pod needs.
    pub grace: Duration,
    /// The grace period of a restart after a failed liveness or startup probe.
    pub restart_grace: Duration,
    pub gates: Vec<String>,
    /// The Secrets that the agent must mount.
    pub secrets: BTreeSet<Secret>,
    /// The agent's requests and limits.
    pub resources: Resources,
    pub mesh: Option<Mesh>,
    pub warnings: Vec<String>,
    /// The parts of the policy that don't fit the pod.
    pub left_out: Vec<LeftOut>,
    pub agent_image: String,
}

/// A part of a policy that a pod goes without.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    /// Its path in the policy, such as `spec.ports[1]`.
    pub field: String,
    pub reason: String,
    /// A cluster's policy asks for the proxy wherever it fits, so a pod without that port is no fault.
    pub is_expected: bool,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} is left out: {}", self.field, self.reason)
    }
}
