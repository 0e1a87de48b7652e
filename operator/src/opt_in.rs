//! Which policy applies: the nearest of the pod's, its workload's and its namespace's.

use crate::{
    json::{at, remove},
    names::{DEFAULT_POLICY, NO_POLICY, POLICY, POLICY_COPIED},
    resolve::Policy,
};
use lull_crds::{GracefulPolicySpec, InvalidPolicy};
use serde_json::Value;

const TEMPLATE_ANNOTATIONS: &str = "/spec/template/metadata/annotations";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const LONGEST_NAME: usize = 253;

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("{POLICY} is {0:?}, which can't be a policy's name: write the name of a GracefulPolicy, default or none")]
    BadName(String),
    #[error("GracefulPolicy {name:?} does not exist in namespace {namespace}")]
    Missing { name: String, namespace: String },
    #[error("GracefulPolicy {name:?} can't be read: {problem}")]
    Unreadable { name: String, problem: InvalidPolicy },
}

pub fn policy_name<'a>(on_pod: Option<&'a String>, on_namespace: Option<&'a String>) -> Option<&'a str> {
    on_pod.or(on_namespace).map(String::as_str).filter(|name| *name != NO_POLICY)
}

/// The name is a user's text, and goes into a URL.
pub fn check_name(name: &str) -> Result<(), Unusable> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    let fits = name.len() <= LONGEST_NAME && name.starts_with(|c: char| c.is_ascii_alphanumeric());
    (fits && name.chars().all(allowed))
        .then_some(())
        .ok_or_else(|| Unusable::BadName(name.chars().take(LONGEST_NAME).collect()))
}

/// `stored` is the spec of the policy of that name, if there is one.
pub fn usable(
    namespace: &str,
    name: &str,
    stored: Option<Result<GracefulPolicySpec, InvalidPolicy>>,
) -> Result<Policy, Unusable> {
    check_name(name)?;
    let spec = match stored {
        Some(spec) => spec.map_err(|problem| Unusable::Unreadable { name: name.into(), problem })?,
        None if name == DEFAULT_POLICY => GracefulPolicySpec::default(),
        None => return Err(Unusable::Missing { name: name.into(), namespace: namespace.into() }),
    };
    Ok(Policy { name: name.into(), spec })
}

/// The workload with its annotation copied to its template, or the copy changed or removed.
pub fn with_copy(workload: &Value) -> Value {
    let mut workload = workload.clone();
    let wanted = workload["metadata"]["annotations"].get(POLICY).cloned();
    let own = template_has_own(&workload);
    remove(workload.pointer_mut(TEMPLATE_ANNOTATIONS), POLICY_COPIED);
    match wanted {
        _ if own => {}
        Some(name) => {
            let annotations = at(&mut workload, &["spec", "template", "metadata", "annotations"]);
            *at(annotations, &[POLICY]) = name.clone();
            *at(annotations, &[POLICY_COPIED]) = name;
        }
        None => remove(workload.pointer_mut(TEMPLATE_ANNOTATIONS), POLICY),
    }
    workload
}

/// Whether the template's annotation is its author's. One who moves the annotation from the
/// workload to the template changes no value there, so only what they applied can tell.
fn template_has_own(workload: &Value) -> bool {
    let Some(annotations) =
        workload.pointer(TEMPLATE_ANNOTATIONS).filter(|annotations| annotations.get(POLICY).is_some())
    else {
        return false;
    };
    let written_alone = |set: Option<&Value>, prefix: &str| {
        set.is_some_and(|set| {
            set.get(format!("{prefix}{POLICY}")).is_some() && set.get(format!("{prefix}{POLICY_COPIED}")).is_none()
        })
    };
    let last_applied: Option<Value> =
        workload["metadata"]["annotations"][LAST_APPLIED].as_str().and_then(|json| serde_json::from_str(json).ok());
    let mut appliers = workload["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|manager| manager["operation"] == "Apply");

    annotations[POLICY] != annotations[POLICY_COPIED]
        || written_alone(last_applied.as_ref().and_then(|applied| applied.pointer(TEMPLATE_ANNOTATIONS)), "")
        || appliers
            .any(|manager| written_alone(manager.pointer("/fieldsV1/f:spec/f:template/f:metadata/f:annotations"), "f:"))
}
