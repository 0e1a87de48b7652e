//! The init container that redirects ports to the proxy.

use super::sidecar::{from_pod, mount_in_place_of_token, security_context};
use crate::{
    json::{at, remove},
    names::{NO_POLICY, POLICY},
};
use lull_plan::names::{AGENT_CONTAINER, POD_IPS_VARIABLE, REDIRECT_CONTAINER};
use lull_resolve::{Facts, Injection};
use serde_json::{Value, json};

/// Gives the pod that container if its plan needs it, and takes away one that an earlier injection left. It comes just
/// before the agent and has the same resources, so it adds nothing to what the pod asks of a node or a quota.
pub fn set(spec: &mut Value, injection: &Injection, facts: &Facts) {
    let wanted = container(spec, injection, facts);
    let Value::Array(containers) = at(spec, &["initContainers"]) else { return };
    let place_of = |name: &str| containers.iter().position(|container| container["name"] == name);
    match (place_of(REDIRECT_CONTAINER), wanted) {
        (None, Some(wanted)) => containers.insert(place_of(AGENT_CONTAINER).unwrap_or(0), wanted),
        (Some(place), None) => drop(containers.remove(place)),
        // Another webhook may have changed the rest, such as the image's registry.
        (Some(place), Some(wanted)) => containers[place]["args"] = wanted["args"].clone(),
        (None, None) => {}
    }
}

fn container(spec: &Value, injection: &Injection, facts: &Facts) -> Option<Value> {
    injection.plan.redirected().next()?;
    let ports = injection.plan.redirected().map(|port| format!("{}={}", port.app_port, port.listen_port));
    let mut context = security_context(spec);
    // A container's runtime passes an added capability on only to root.
    context["runAsNonRoot"] = json!(false);
    context["runAsUser"] = json!(0);
    context["capabilities"]["add"] = json!(["NET_ADMIN"]);
    Some(json!({
        "name": REDIRECT_CONTAINER,
        "image": injection.agent_image,
        "imagePullPolicy": facts.chart.settings.agent_pull_policy,
        "args": Vec::from_iter(["redirect".into()].into_iter().chain(ports)),
        "env": [from_pod(POD_IPS_VARIABLE, "status.podIPs")],
        "resources": injection.resources,
        "securityContext": context,
        "volumeMounts": [mount_in_place_of_token()],
    }))
}

/// An injected pod as the operator offers it in a dry run, to hear whether the cluster allows that container.
pub fn trial_of(injected: &Value) -> Value {
    let mut trial = injected.clone();
    // This keeps the trial from coming to Lull's own webhook.
    *at(&mut trial, &["metadata", "annotations", POLICY]) = json!(NO_POLICY);
    remove(trial.get_mut("metadata"), "managedFields");
    // Setting this takes a right over the owner.
    for owner in trial.pointer_mut("/metadata/ownerReferences").and_then(Value::as_array_mut).into_iter().flatten() {
        remove(Some(owner), "blockOwnerDeletion");
    }
    trial
}
