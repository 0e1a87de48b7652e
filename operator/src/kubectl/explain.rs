//! `kubectl lull explain`: runs the webhook's own decisions on a workload, and changes nothing.

use crate::{
    Finding,
    connection::Flags,
    files,
    objects::Objects,
    timeline::{self, Grace, Step},
    workload::{Reference, items, selects, template, text, title},
};
use anyhow::{Context, ensure};
use lull_operator::{inject::inject, names::POLICY, opt_in::policy_name, pod::Pod, resolve::Decision};
use lull_plan::Plan;
use serde::Serialize;
use serde_json::Value;
use std::{fmt, path::PathBuf};

#[derive(clap::Args)]
pub struct Options {
    /// A workload, such as deploy/web. With -f, the default is every workload in the files.
    #[arg(num_args = 1..=2, value_name = "TYPE/NAME", required_unless_present = "filename")]
    workload: Vec<String>,
    /// Read files or folders, or - for standard input, and no cluster. It can be repeated.
    #[arg(short, long)]
    filename: Vec<PathBuf>,
}

#[derive(Serialize)]
pub struct Explanations {
    items: Vec<Explanation>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation {
    namespace: String,
    workload: String,
    policy: Option<String>,
    outcome: Outcome,
    /// Of any outcome but Injected.
    reason: Option<String>,
    start: Vec<String>,
    stop: Vec<Step>,
    grace_period: Option<Grace>,
    warnings: Vec<String>,
    patch: json_patch::Patch,
}

#[derive(Debug, Default, PartialEq, Serialize)]
enum Outcome {
    #[default]
    NotOptedIn,
    Injected,
    Skipped,
    Refused,
}

impl Options {
    pub async fn run(self, flags: &Flags) -> anyhow::Result<Explanations> {
        let wanted = (!self.workload.is_empty()).then(|| Reference::parse(&self.workload)).transpose()?;
        let (workloads, objects) = match &wanted {
            Some(wanted) if self.filename.is_empty() => {
                let cluster = flags.connect().await?;
                (vec![cluster.get(&wanted.resource, &wanted.name).await?], Objects::fetch_all(&cluster).await?)
            }
            _ => {
                let (read, mut objects) =
                    (files::read(&self.filename, flags.namespace.as_deref().unwrap_or("default"))?, Objects::default());
                read.iter().cloned().for_each(|object| objects.add(object));
                (
                    read.into_iter()
                        .filter(|object| wanted.as_ref().is_none_or(|wanted| wanted.names(object)))
                        .collect(),
                    objects,
                )
            }
        };
        let explained = workloads.iter().filter_map(|workload| {
            Some(explain(workload, &template(workload)?, &objects).with_context(|| title(workload)))
        });
        let items = explained.collect::<anyhow::Result<Vec<_>>>()?;
        let what = if wanted.is_some() { self.workload.join("/") } else { "workload".into() };
        ensure!(!items.is_empty(), "the files hold no {what}: add its file with another -f");
        Ok(Explanations { items })
    }
}

fn explain(workload: &Value, raw: &Value, objects: &Objects) -> anyhow::Result<Explanation> {
    let namespace = text(&workload["metadata"]["namespace"]);
    let pod: Pod = serde_path_to_error::deserialize(raw).context("its pod template")?;
    ensure!(!pod.spec.containers.is_empty(), "its pod template has no containers");
    let on_namespace = objects.namespace_policy(namespace);
    let name = policy_name(pod.metadata.annotations.get(POLICY), on_namespace.as_ref());
    let known = Explanation {
        namespace: namespace.into(),
        workload: title(workload),
        policy: name.map(str::to_owned),
        ..Explanation::default()
    };
    let Some(name) = name else {
        return Ok(Explanation { reason: Some(format!("annotate it with {POLICY}: default")), ..known });
    };

    let facts = objects.facts(namespace)?;
    let decision = match objects.decide(namespace, name, &pod, &facts) {
        Ok(decision) => decision,
        Err(refusal) => {
            return Ok(Explanation { outcome: Outcome::Refused, reason: Some(refusal.to_string()), ..known });
        }
    };
    let patch = inject(raw, &decision, &facts);
    Ok(match decision {
        Decision::Skip(reason) => Explanation { outcome: Outcome::Skipped, reason: Some(reason), patch, ..known },
        Decision::Inject(injection) => {
            let mut patched = raw.clone();
            json_patch::patch(&mut patched, &patch)?;
            let seconds = patched["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap_or_default();
            let services = objects.all("Service", namespace).filter(|service| selects(service, raw));
            Explanation {
                outcome: Outcome::Injected,
                start: timeline::start(&injection.plan),
                stop: timeline::stop(&injection.plan),
                grace_period: Some(timeline::grace(&injection, seconds)),
                warnings: injection
                    .warnings
                    .iter()
                    .cloned()
                    .chain(services.flat_map(|service| service_warnings(service, &injection.plan)))
                    .collect(),
                patch,
                ..known
            }
        }
    })
}

fn service_warnings(service: &Value, plan: &Plan) -> Vec<String> {
    let targets: Vec<&Value> =
        items(&service["spec"]["ports"]).iter().map(|port| port.get("targetPort").unwrap_or(&port["port"])).collect();
    let bypassed = plan.proxy.iter().filter(|port| targets.iter().any(|target| **target == port.app_port));
    let unready = (service["spec"]["publishNotReadyAddresses"] == true)
        .then(|| "has publishNotReadyAddresses, so it sends traffic to a pod until that has gone".into());
    let problems = bypassed.map(|port| format!("goes round the proxy: write targetPort: {}", port.name)).chain(unready);
    problems.map(|problem| format!("{} {problem}", title(service))).collect()
}

impl Finding for Explanations {
    fn is_good(&self) -> bool {
        self.items.iter().all(|item| item.outcome != Outcome::Refused)
    }
}

impl fmt::Display for Explanations {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.items.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { namespace, workload, reason, .. } = self;
        let words = match self.outcome {
            Outcome::NotOptedIn => "has not opted in",
            Outcome::Injected => "is protected by the policy",
            Outcome::Skipped => "is left alone",
            Outcome::Refused => "would have its pods refused",
        };
        let detail = reason
            .as_ref()
            .map_or_else(|| format!(" {}", self.policy.as_deref().unwrap_or_default()), |reason| format!(": {reason}"));
        writeln!(f, "{workload} in {namespace} {words}{detail}")?;
        let Some(grace) = &self.grace_period else { return Ok(()) };

        writeln!(f, "\nReady after: {}", self.start.join(", then "))?;
        let rows = self.stop.iter().map(|step| {
            let (least, most) = (step.at_least_seconds, step.at_most_seconds);
            [
                format!("  {}", step.phase),
                if least == most { format!("{most}s") } else { format!("{least}s to {most}s") },
                step.what.clone(),
            ]
        });
        writeln!(f, "\nA stop:\n{}\n\nGrace period: {}s = {}", crate::table(rows), grace.seconds, grace.sum)?;
        writeln!(f, "\nPatch of each pod:")?;
        for operation in items(&serde_json::json!(self.patch)) {
            let value = operation.get("value").map(Value::to_string).unwrap_or_default();
            writeln!(f, "  {} {} {value}", text(&operation["op"]), text(&operation["path"]))?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(f, "\nWarning: {warning}"))
    }
}
