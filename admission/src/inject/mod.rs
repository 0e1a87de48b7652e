//! The last stage of admission: turns a decision into a JSON patch of the pod.

mod container;
mod containers;
mod mesh;
pub mod provisional;
mod proxy;
mod redirect;
mod sidecar;

use crate::{
    json::{at, push_unique, remove},
    names::{BRIEF, INJECTED, LEFT_OUT, LEFT_OUT_EXPECTED, OBSERVED, REVISION, SKIP_REASON, SKIPPED, WARMUP_PORT},
    skip_code::SkipCode,
};
pub use redirect::trial_of;
pub use sidecar::security_context;

use containers::containers;
use json_patch::Patch;
use lull_crds::READY_GATE;
use lull_resolve::{DEFAULT_CONTAINER, Facts, Injection, LeftOut};
use serde_json::{Value, json};

pub(crate) fn skip_patch(pod: &Value, message: &str, code: SkipCode) -> Patch {
    let mut patched = pod.clone();
    let annotations = at(&mut patched, &["metadata", "annotations"]);
    *at(annotations, &[SKIPPED]) = json!(message);
    *at(annotations, &[SKIP_REASON]) = json!(code);
    if code == SkipCode::NothingFits {
        *at(annotations, &[LEFT_OUT]) = json!(format!("all of it is left out: {message}"));
    }
    json_patch::diff(pod, &patched)
}

/// The operator sets the gate only of pods with its label. A copy of an injected pod, such as `kubectl debug` makes,
/// may have the gate and not the label, and would never turn Ready.
pub fn remove_unattended_gate(pod: &mut Value) {
    if pod["metadata"]["labels"].get(INJECTED).is_none()
        && let Some(Value::Array(gates)) = pod.pointer_mut("/spec/readinessGates")
    {
        gates.retain(|gate| gate["conditionType"] != READY_GATE);
    }
}

pub(crate) fn describe_left_out(parts: &[LeftOut]) -> String {
    parts.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}

pub(crate) fn injection_patch(pod: &Value, injection: &Injection, facts: &Facts) -> Patch {
    let mut patched = pod.clone();
    mark_injected(at(&mut patched, &["metadata"]), injection);
    inject_spec(at(&mut patched, &["spec"]), injection, facts);
    json_patch::diff(pod, &patched)
}

fn mark_injected(metadata: &mut Value, injection: &Injection) {
    for earlier in [SKIPPED, SKIP_REASON, LEFT_OUT, LEFT_OUT_EXPECTED, WARMUP_PORT, BRIEF, OBSERVED] {
        remove(metadata.get_mut("annotations"), earlier);
    }
    if !injection.left_out.is_empty() {
        *at(metadata, &["annotations", LEFT_OUT]) = json!(describe_left_out(&injection.left_out));
        if injection.left_out.iter().all(|part| part.is_expected) {
            *at(metadata, &["annotations", LEFT_OUT_EXPECTED]) = json!("true");
        }
    }
    *at(metadata, &["labels", INJECTED]) = json!("true");
    *at(metadata, &["annotations", REVISION]) = json!(injection.revision.to_string());
    if injection.plan.observes {
        *at(metadata, &["annotations", OBSERVED]) = json!("true");
    }
    let default_container = at(metadata, &["annotations", DEFAULT_CONTAINER]);
    if default_container.is_null() {
        *default_container = json!(injection.plan.app);
    }
    if injection.plan.startup.warmup.is_some() {
        *at(metadata, &["annotations", WARMUP_PORT]) = json!(injection.plan.agent_port.to_string());
    }
    proxy::mark(metadata, injection);
}

fn inject_spec(spec: &mut Value, injection: &Injection, facts: &Facts) {
    sidecar::add(spec, injection, facts);
    redirect::set(spec, injection, facts);
    if injection.plan.observes {
        return;
    }
    let grace = at(spec, &["terminationGracePeriodSeconds"]);
    *grace = json!(container::whole_seconds(injection.grace).max(grace.as_u64().unwrap_or(0)));
    for gate in &injection.gates {
        push_unique(at(spec, &["readinessGates"]), "conditionType", json!({"conditionType": gate}));
    }
    for raw in containers(spec) {
        if let Some(planned) = raw["name"].as_str().and_then(|name| injection.plan.container(name)) {
            container::inject(raw, planned, injection);
        }
    }
    mesh::let_probes_through(spec, injection);
}
