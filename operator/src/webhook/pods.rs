//! Admits a pod: looks up what `admit` needs, and turns its decision into a verdict.

use super::{lookup::Webhook, review::Verdict};
use json_patch::Patch;
use lull_admission::{
    admit::{self, Admission},
    inject::{
        provisional::{self, Withdrawn},
        remove_unattended_gate, trial_of,
    },
    names::POLICY,
    opt_in::policy_name,
    proxied::ProxiedPorts,
    routes::ProxyNeeds,
    workload::pods_to_come,
};
use lull_resolve::{Chart, Facts, Injection, pod::Pod};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    EarlyPod,
    Pod,
    /// The pod template of this workload, which names no owner to look up.
    TemplateOf(&'a Value),
}

impl<'a> Subject<'a> {
    fn workload(self) -> Option<&'a Value> {
        if let Self::TemplateOf(workload) = self { Some(workload) } else { None }
    }
}

pub async fn admit(webhook: &Webhook, namespace: String, raw: Value) -> anyhow::Result<Verdict> {
    admit_of(webhook, namespace, raw, Subject::Pod).await
}

/// The early webhook shows a mesh the agent's probes, which the mesh then takes over with the app's. Other webhooks may
/// yet add what the policy needs, so it leaves every refusal, skip and warning to the main one.
pub async fn admit_early(webhook: &Webhook, namespace: String, raw: Value) -> anyhow::Result<Verdict> {
    let patch = match decide(webhook, &namespace, &raw, Subject::EarlyPod).await? {
        // An observing agent has no probes, and a copy of an injected pod has them already.
        Some((Admission::Inject(injection), facts))
            if !injection.plan.observes && !Pod::deserialize(&raw)?.spec.has_agent() =>
        {
            json_patch::diff(&raw, &provisional::add(&raw, *injection, &facts)?)
        }
        Some(_) | None => Patch::default(),
    };
    Ok(Verdict::Early(patch))
}

pub async fn admit_of(
    webhook: &Webhook,
    namespace: String,
    raw: Value,
    subject: Subject<'_>,
) -> anyhow::Result<Verdict> {
    let withdrawn = Withdrawn::of(&raw);
    let mut pod = withdrawn.pod.clone();
    let mut warnings = Vec::new();
    if let Some((admission, facts)) = decide(webhook, &namespace, &pod, subject).await? {
        json_patch::patch(&mut pod, &admission.patch(&withdrawn.pod, &facts))?;
        warnings = match admission {
            Admission::Inject(injection) => {
                let bypasses =
                    subject.workload().map(|_| bypasses(webhook, &namespace, &pod, &injection)).unwrap_or_default();
                injection.left_out.iter().map(ToString::to_string).chain(injection.warnings).chain(bypasses).collect()
            }
            Admission::Skip(reason) => vec![format!("not injected: {reason}")],
            Admission::Refuse(reason) => return Ok(Verdict::Refuse(reason.to_string())),
        };
    }
    withdrawn.carry_over(&mut pod);
    remove_unattended_gate(&mut pod);
    Ok(Verdict::Admit { patch: json_patch::diff(&raw, &pod), warnings })
}

fn bypasses(webhook: &Webhook, namespace: &str, template: &Value, injection: &Injection) -> Vec<String> {
    let needs = ProxyNeeds::of_pod(&ProxiedPorts::of_injection(injection));
    let labels = Deserialize::deserialize(&template["metadata"]["labels"]).unwrap_or_default();
    needs.bypasses(&labels, &webhook.catalog.services_in(namespace)).iter().map(ToString::to_string).collect()
}

/// `None` if the pod has not opted in.
async fn decide(
    webhook: &Webhook,
    namespace: &str,
    raw: &Value,
    subject: Subject<'_>,
) -> anyhow::Result<Option<(Admission, Facts)>> {
    let pod = Pod::deserialize(raw)?;
    let on_pod = pod.metadata.annotations.get(POLICY);
    let on_namespace = if on_pod.is_none() { webhook.namespace_policy(namespace).await? } else { None };
    let Some(name) = policy_name(on_pod, on_namespace.as_ref()) else { return Ok(None) };

    let policy = webhook.policy(namespace, name).await?;
    let needs_version = policy.as_ref().is_ok_and(|policy| policy.has_proxy(&webhook.chart.settings));
    let minor_version = if needs_version { webhook.minor_version().await? } else { None };
    let catalog = &webhook.catalog;
    let owner = webhook.workload_of(namespace, raw);
    let missing =
        subject.workload().map_or_else(|| catalog.workloads.find(&owner).map_or(0, |it| it.pods_to_come), pods_to_come);
    let quotas = catalog.quotas(namespace, missing);
    let useful_hold = catalog.histories.of(&owner).and_then(|history| history.useful_hold());
    let chart = Chart { brief_key: catalog.brief_key.public(), ..webhook.chart.clone() };
    let (limit_ranges, rules) = (catalog.limit_ranges(namespace), catalog.namespace_rules(namespace));
    let mut facts = Facts::new(chart, limit_ranges, minor_version, rules, &pod, quotas, useful_hold);
    let usable = policy.as_ref().ok().filter(|_| needs_version).cloned();
    let mut admission = admit::admit(policy, &pod, &facts);

    let is_redirected = matches!(&admission, Admission::Inject(it) if it.plan.redirected().next().is_some());
    if let (Subject::Pod, true, Some(policy)) = (subject, is_redirected, usable) {
        let mut injected = raw.clone();
        json_patch::patch(&mut injected, &admission.patch(raw, &facts))?;
        facts.redirect_refusal = webhook.refusal_of(namespace, &trial_of(&injected)).await;
        if facts.redirect_refusal.is_some() {
            admission = admit::admit(Ok(policy), &pod, &facts);
        }
    }
    Ok(Some((admission, facts)))
}
