//! Admits a Deployment, StatefulSet or DaemonSet: keeps the copy of its annotation, and passes on
//! what its pods will meet, which their controller would hear and their author would not.

use super::{Verdict, Webhook, pods};
use crate::{names::POLICY, opt_in::with_copy};
use serde_json::Value;
use std::time::Duration;

/// Advice must not make the API server give up on the copy.
const ADVICE_LIMIT: Duration = Duration::from_secs(2);

pub async fn admit(webhook: &Webhook, namespace: String, workload: Value) -> anyhow::Result<Verdict> {
    let copied = with_copy(&workload);
    let template = &copied["spec"]["template"];
    let names_policy = |template: &Value| template["metadata"]["annotations"].get(POLICY).is_some();

    let mut warnings = match tokio::time::timeout(ADVICE_LIMIT, pods::admit(webhook, namespace, template.clone())).await
    {
        Ok(Ok(Verdict::Admit { warnings, .. })) => warnings,
        Ok(Ok(Verdict::Refuse(reason))) => vec![format!("pods will be refused for as long as {reason}")],
        Ok(Err(_)) | Err(_) => Vec::new(),
    };
    if names_policy(&workload["spec"]["template"]) && !names_policy(template) {
        warnings.push(format!("{POLICY} is gone from the workload, so its copy was removed from the pod template"));
    }
    Ok(Verdict::Admit { patch: json_patch::diff(&workload, &copied), warnings })
}
