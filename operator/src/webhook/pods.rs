//! Admits a pod: finds its policy, resolves it and injects.

use super::{MissingPolicy, Verdict, Webhook};
use crate::{
    inject::inject,
    names::POLICY,
    opt_in::policy_name,
    pod::Pod,
    resolve::{Decision, Facts, resolve},
};
use serde::Deserialize;
use serde_json::Value;

pub async fn admit(webhook: &Webhook, namespace: String, raw: Value) -> anyhow::Result<Verdict> {
    let pod = Pod::deserialize(&raw)?;
    let on_pod = pod.metadata.annotations.get(POLICY);
    let on_namespace = if on_pod.is_none() { webhook.namespace_policy(&namespace).await? } else { None };
    let Some(name) = policy_name(on_pod, on_namespace.as_ref()) else {
        return Ok(Verdict::Admit { patch: json_patch::Patch::default(), warnings: Vec::new() });
    };

    let policy = webhook.policy(&namespace, name).await?;
    let proxies = policy.as_ref().is_ok_and(|policy| policy.spec.proxy.is_some());
    let minor_version = if proxies { webhook.minor_version().await? } else { None };
    let facts =
        Facts { settings: webhook.settings.clone(), limit_ranges: webhook.limit_ranges(&namespace), minor_version };
    let decision = match policy {
        Ok(policy) => match resolve(&policy, &pod, &facts) {
            Ok(decision) => decision,
            Err(refusal) => return Ok(Verdict::Refuse(format!("GracefulPolicy {name:?} doesn't fit: {refusal}"))),
        },
        Err(unusable) if webhook.missing_policy == MissingPolicy::Admit => Decision::Skip(unusable.to_string()),
        Err(unusable) => return Ok(Verdict::Refuse(unusable.to_string())),
    };
    let warnings = match &decision {
        Decision::Inject(injection) => injection.warnings.clone(),
        Decision::Skip(reason) => vec![format!("not injected: {reason}")],
    };
    Ok(Verdict::Admit { patch: inject(&raw, &decision, &facts), warnings })
}
