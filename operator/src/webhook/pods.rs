//! Admits a pod: looks up what `admit` needs, and turns its decision into a verdict.

use super::{lookup::Webhook, review::Verdict};
use crate::{
    admit::{self, Admission},
    lone_pod,
    names::POLICY,
    opt_in::policy_name,
};
use lull_resolve::{Facts, OptIn, pod::Pod};
use serde::Deserialize;
use serde_json::Value;

pub async fn admit(webhook: &Webhook, namespace: String, raw: Value) -> anyhow::Result<Verdict> {
    admit_of(webhook, namespace, raw, None).await
}

/// `workload` is given for a pod template, which names no owner to look up.
pub async fn admit_of(
    webhook: &Webhook,
    namespace: String,
    raw: Value,
    workload: Option<&Value>,
) -> anyhow::Result<Verdict> {
    let pod = Pod::deserialize(&raw)?;
    let on_pod = pod.metadata.annotations.get(POLICY);
    let on_namespace = if on_pod.is_none() { webhook.namespace_policy(&namespace).await? } else { None };
    let Some(name) = policy_name(on_pod, on_namespace.as_ref()) else { return Ok(Verdict::unchanged()) };

    let policy = webhook.policy(&namespace, name).await?;
    let lone_pod = match (workload, &policy) {
        (Some(workload), _) => lone_pod::of(workload),
        (None, Ok(policy)) => webhook.lone_pod(&namespace, &raw, policy).await,
        (None, Err(_)) => None,
    };
    let opt_in = if on_pod.is_some() { OptIn::Annotation } else { OptIn::Namespace };
    let facts = Facts { opt_in, lone_pod, ..webhook.facts(&namespace, policy.as_ref().ok()).await? };
    let admission = admit::admit(policy, &pod, &facts, webhook.missing_policy);
    let patch = admission.patch(&raw, &facts);
    Ok(match admission {
        Admission::Inject(injection) => Verdict::Admit { patch, warnings: injection.warnings },
        Admission::Skip(reason) => Verdict::Admit { patch, warnings: vec![format!("not injected: {reason}")] },
        Admission::Refuse(reason) => Verdict::Refuse(reason.to_string()),
    })
}
