//! Which policy applies: the nearest of the pod's, its workload's and its namespace's.

use crate::{
    json::{at, remove},
    names::{DEFAULT_POLICY, NO_POLICY, POLICY, POLICY_COPIED},
};
use lull_crds::{GracefulPolicySpec, InvalidPolicy, Scope};
use lull_resolve::Policy;
use serde_json::Value;

const TEMPLATE_ANNOTATIONS: &str = "/spec/template/metadata/annotations";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const LONGEST_NAME: usize = 253;

/// The kind and the spec of a policy that is stored.
pub type StoredSpec = (Scope, Result<GracefulPolicySpec, InvalidPolicy>);

/// Why the policy that a pod names can't be used.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("{POLICY} is {0:?}, which can't be a policy's name: write the name of a GracefulPolicy, default or none")]
    BadName(String),
    #[error("GracefulPolicy {name:?} does not exist in namespace {namespace}")]
    Missing { name: String, namespace: String },
    #[error("GracefulPolicy {name:?} can't be read: {problem}")]
    Unreadable { name: String, problem: InvalidPolicy },
}

/// The name of the policy that a pod has opted in to, from its annotation or its namespace's label.
pub fn policy_name<'a>(on_pod: Option<&'a String>, on_namespace: Option<&'a String>) -> Option<&'a str> {
    on_pod.or(on_namespace).map(String::as_str).filter(|name| *name != NO_POLICY)
}

/// The network and DNS that the operator needs must never wait for the operator, so kube-system can't
/// opt in as a whole. The chart's `namespaceSelector` says the same.
pub fn namespace_can_opt_in(namespace: &str) -> bool {
    namespace != "kube-system"
}

/// A name must be checked, because it is a user's text and goes into a URL.
pub fn check_name(name: &str) -> Result<(), Unusable> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    if name.len() <= LONGEST_NAME && starts_well && name.chars().all(allowed) {
        Ok(())
    } else {
        Err(Unusable::BadName(name.chars().take(LONGEST_NAME).collect()))
    }
}

/// The policy that a name stands for. `stored` is the policy of that name, if there is one.
pub fn usable(namespace: &str, name: &str, stored: Option<StoredSpec>) -> Result<Policy, Unusable> {
    check_name(name)?;
    let (scope, spec) = match stored {
        Some((scope, spec)) => (scope, spec.map_err(|problem| Unusable::Unreadable { name: name.into(), problem })?),
        None if name == DEFAULT_POLICY => (Scope::Namespace, GracefulPolicySpec::default()),
        None => return Err(Unusable::Missing { name: name.into(), namespace: namespace.into() }),
    };
    Ok(Policy { name: name.into(), scope, spec })
}

/// Whether the workload has a pod template where a Deployment does. A custom kind may keep it elsewhere.
pub fn has_template(workload: &Value) -> bool {
    workload["spec"]["template"]["spec"]["containers"].is_array()
}

/// The workload with its annotation copied to its template, or the copy changed or removed.
pub fn with_copy(workload: &Value) -> Value {
    let mut workload = workload.clone();
    if !has_template(&workload) {
        return workload;
    }
    let wanted = workload["metadata"]["annotations"].get(POLICY).cloned();
    let has_own = template_has_own(&workload);
    remove(workload.pointer_mut(TEMPLATE_ANNOTATIONS), POLICY_COPIED);
    if has_own {
        return workload;
    }
    match wanted {
        Some(name) => {
            let annotations = at(&mut workload, &["spec", "template", "metadata", "annotations"]);
            *at(annotations, &[POLICY]) = name.clone();
            *at(annotations, &[POLICY_COPIED]) = name;
        }
        None => remove(workload.pointer_mut(TEMPLATE_ANNOTATIONS), POLICY),
    }
    workload
}

/// Whether the template's annotation was written by the workload's author, and is not Lull's copy.
pub fn template_has_own(workload: &Value) -> bool {
    let Some(annotations) = workload.pointer(TEMPLATE_ANNOTATIONS) else { return false };
    let Some(name) = annotations.get(POLICY) else { return false };
    // An author who moves the annotation from the workload to the template changes no value there,
    // so only the record of what they applied can tell.
    *name != annotations[POLICY_COPIED] || was_applied_by_client(workload) || was_applied_on_server(workload)
}

/// Whether the last `kubectl apply` set the template's annotation, and not the mark of a copy.
fn was_applied_by_client(workload: &Value) -> bool {
    let Some(json) = workload["metadata"]["annotations"][LAST_APPLIED].as_str() else { return false };
    let applied: Value = serde_json::from_str(json).unwrap_or_default();
    let Some(annotations) = applied.pointer(TEMPLATE_ANNOTATIONS) else { return false };
    annotations.get(POLICY).is_some() && annotations.get(POLICY_COPIED).is_none()
}

/// Whether a server-side apply owns the template's annotation, and not the mark of a copy.
fn was_applied_on_server(workload: &Value) -> bool {
    let managers = workload["metadata"]["managedFields"].as_array().into_iter().flatten();
    managers
        .filter(|manager| manager["operation"] == "Apply")
        .filter_map(|manager| manager.pointer("/fieldsV1/f:spec/f:template/f:metadata/f:annotations"))
        .any(|owned| owned.get(format!("f:{POLICY}")).is_some() && owned.get(format!("f:{POLICY_COPIED}")).is_none())
}
