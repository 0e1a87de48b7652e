//! Admits a workload of any kind, and keeps its template's copy of its annotation up to date.
//! It also warns the author of what the pods will meet, which otherwise only their controller would hear.

use super::{
    lookup::Webhook,
    pods::{self, Subject},
    review::Verdict,
};
use lull_admission::{
    names::POLICY,
    opt_in::{has_template, with_copy},
};
use serde_json::Value;
use std::time::Duration;

/// The warnings must not take so long that the API server gives up on the patch.
const PREVIEW_LIMIT: Duration = Duration::from_secs(2);

pub async fn admit(webhook: &Webhook, namespace: String, workload: Value) -> anyhow::Result<Verdict> {
    if !has_template(&workload) {
        let warning = format!(
            "{POLICY} has no effect here, since spec.template is no pod template: put it on the template that the pods are made from"
        );
        return Ok(Verdict::Admit { patch: Default::default(), warnings: vec![warning] });
    }
    let copied = with_copy(&workload);
    let template = &copied["spec"]["template"];
    let names_policy = |template: &Value| template["metadata"]["annotations"].get(POLICY).is_some();

    let preview = pods::admit_of(webhook, namespace, template.clone(), Subject::TemplateOf(&workload));
    let mut warnings = match tokio::time::timeout(PREVIEW_LIMIT, preview).await {
        Ok(Ok(Verdict::Admit { warnings, .. })) => warnings,
        Ok(Ok(Verdict::Refuse(reason))) => vec![format!("pods will be refused for as long as {reason}")],
        Ok(Ok(Verdict::Early(_)) | Err(_)) | Err(_) => Vec::new(),
    };
    if names_policy(&workload["spec"]["template"]) && !names_policy(template) {
        warnings.push(format!("{POLICY} is gone from the workload, so its copy was removed from the pod template"));
    }
    Ok(Verdict::Admit { patch: json_patch::diff(&workload, &copied), warnings })
}
