//! A namespace's label injects only the pods that Lull can help.

use crate::{
    facts::Facts,
    mesh,
    original::OriginalPod,
    pod::{Container, Spec},
    quota,
    skip::Skip,
};
use lull_crds::{GracefulPolicySpec, Resources};
use std::time::Duration;

/// The kubelet gives any container this long after its hook, so a pod that asks for no more wants no graceful stop.
const SHORT_GRACE: Duration = Duration::from_secs(2);

/// Checks what the pod itself shows, before any plan is made.
pub fn check_pod(pod: &OriginalPod, policy: &GracefulPolicySpec) -> Result<(), Skip> {
    let runs_to_completion = matches!(pod.spec.restart_policy.as_deref(), Some("Never" | "OnFailure"));
    if runs_to_completion && !serves(&pod.spec, policy) {
        return Err(Skip::RunsToCompletion);
    }
    if pod.grace <= SHORT_GRACE {
        return Err(Skip::ShortGracePeriod(pod.grace.as_secs()));
    }
    Ok(())
}

/// Checks that the agent would not be what keeps the pod, or a later replica, from being admitted.
pub fn check_room(pod: &OriginalPod, agent: &Resources, facts: &Facts) -> Result<(), Skip> {
    match quota::find_shortage(&pod.spec, agent, &facts.quotas, &facts.limit_ranges) {
        Some((limit, resource)) => Err(Skip::NoRoomForAgent { limit, resource }),
        None => Ok(()),
    }
}

fn serves(spec: &Spec, policy: &GracefulPolicySpec) -> bool {
    let may_be_called = |container: &Container| !container.ports.is_empty() || !container.readiness_probe.is_null();
    let mut own = spec.containers.iter().filter(|container| !mesh::is_proxy(&container.name));
    own.any(may_be_called) || policy.registry.is_some()
}
