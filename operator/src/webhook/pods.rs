//! Admits a pod: looks up what `admit` needs, and turns its decision into a verdict.

use super::{lookup::Webhook, review::Verdict};
use crate::{
    admit::{self, Admission},
    inject, lone_pod,
    names::POLICY,
    opt_in::policy_name,
};
use json_patch::Patch;
use lull_resolve::{Facts, OptIn, pod::Pod};
use serde::Deserialize;
use serde_json::Value;

pub async fn admit(webhook: &Webhook, namespace: String, raw: Value) -> anyhow::Result<Verdict> {
    admit_of(webhook, namespace, raw, None).await
}

/// The early webhook injects a pod before a mesh does, which then takes the agent's probes over with the app's. Other
/// webhooks may yet add what the policy needs, so it leaves every refusal, skip and warning to the main one.
pub async fn admit_early(webhook: &Webhook, namespace: String, raw: Value) -> anyhow::Result<Verdict> {
    let pod = Pod::deserialize(&raw)?;
    // A mesh builds its proxy on a container of that name, and would take Lull's hook for the user's own.
    if pod.spec.has_agent() || pod.spec.names_a_mesh_proxy() {
        return Ok(Verdict::Early(Patch::default()));
    }
    let patch = match decide(webhook, &namespace, &raw, &pod, None).await? {
        Some((Admission::Inject(injection), facts)) => inject::provisional_patch(&raw, &injection, &facts),
        Some((Admission::Skip(_) | Admission::Refuse(_), _)) | None => Patch::default(),
    };
    Ok(Verdict::Early(patch))
}

/// `workload` is given for a pod template, which names no owner to look up.
pub async fn admit_of(
    webhook: &Webhook,
    namespace: String,
    raw: Value,
    workload: Option<&Value>,
) -> anyhow::Result<Verdict> {
    let Some((admission, facts)) = decide(webhook, &namespace, &raw, &Pod::deserialize(&raw)?, workload).await? else {
        return Ok(Verdict::unchanged());
    };
    let patch = admission.patch(&raw, &facts);
    Ok(match admission {
        Admission::Inject(injection) => Verdict::Admit { patch, warnings: injection.warnings },
        Admission::Skip(reason) => Verdict::Admit { patch, warnings: vec![format!("not injected: {reason}")] },
        Admission::Refuse(reason) => Verdict::Refuse(reason.to_string()),
    })
}

/// `None` if the pod has not opted in.
async fn decide(
    webhook: &Webhook,
    namespace: &str,
    raw: &Value,
    pod: &Pod,
    workload: Option<&Value>,
) -> anyhow::Result<Option<(Admission, Facts)>> {
    let on_pod = pod.metadata.annotations.get(POLICY);
    let on_namespace = if on_pod.is_none() { webhook.namespace_policy(namespace).await? } else { None };
    let Some(name) = policy_name(on_pod, on_namespace.as_ref()) else { return Ok(None) };

    let policy = webhook.policy(namespace, name).await?;
    let lone_pod = match (workload, &policy) {
        (Some(workload), _) => lone_pod::of(workload),
        (None, Ok(policy)) => webhook.lone_pod(namespace, raw, policy).await,
        (None, Err(_)) => None,
    };
    let opt_in = if on_pod.is_some() { OptIn::Annotation } else { OptIn::Namespace };
    let facts = Facts { opt_in, lone_pod, ..webhook.facts(namespace, policy.as_ref().ok()).await? };
    Ok(Some((admit::admit(policy, pod, &facts, webhook.missing_policy), facts)))
}
