//! `kubectl lull explain`: runs the webhook's own decisions on a workload, and changes nothing.

use crate::{
    connection::Flags,
    files, limit_defaults,
    objects::Objects,
    output::{Finding, table},
    timeline::{self, Grace, Step},
    workload::{Reference, items, selects, template, text, title},
};
use anyhow::{Context, ensure};
use lull_operator::{
    admit::Admission,
    lone_pod,
    names::POLICY,
    opt_in::policy_name,
    pod::Pod,
    resolve::{Facts, OptIn},
};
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
    /// Why the outcome is not `Injected`.
    reason: Option<String>,
    start: Vec<String>,
    stop: Vec<Step>,
    /// Why the limits that nobody set are short, if they are.
    short_limits: Option<String>,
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
        let wanted = if self.workload.is_empty() { None } else { Some(Reference::parse(&self.workload)?) };
        let (workloads, objects) = match &wanted {
            Some(wanted) if self.filename.is_empty() => read_cluster(flags, wanted).await?,
            _ => self.read_files(flags, wanted.as_ref())?,
        };
        let mut items = Vec::new();
        for workload in &workloads {
            if let Some(template) = template(workload) {
                items.push(explain(workload, &template, &objects).with_context(|| title(workload))?);
            }
        }
        let what = if wanted.is_some() { self.workload.join("/") } else { "workload".into() };
        ensure!(!items.is_empty(), "the files hold no {what}: add its file with another -f");
        Ok(Explanations { items })
    }

    /// Returns the objects to explain, and the objects that bear on them.
    fn read_files(&self, flags: &Flags, wanted: Option<&Reference>) -> anyhow::Result<(Vec<Value>, Objects)> {
        let mut read = files::read(&self.filename, flags.namespace.as_deref().unwrap_or("default"))?;
        let objects = Objects::from_files(&read);
        if let Some(wanted) = wanted {
            read.retain(|object| wanted.names(object));
        }
        Ok((read, objects))
    }
}

async fn read_cluster(flags: &Flags, wanted: &Reference) -> anyhow::Result<(Vec<Value>, Objects)> {
    let cluster = flags.connect().await?;
    let workload = cluster.get(&wanted.resource, &wanted.name).await?;
    Ok((vec![workload], Objects::fetch_all(&cluster).await?))
}

fn explain(workload: &Value, raw: &Value, objects: &Objects) -> anyhow::Result<Explanation> {
    let namespace = text(&workload["metadata"]["namespace"]);
    let pod: Pod = serde_path_to_error::deserialize(raw).context("its pod template")?;
    ensure!(!pod.spec.containers.is_empty(), "its pod template has no containers");
    let on_namespace = objects.namespace_policy(namespace);
    let name = policy_name(pod.metadata.annotations.get(POLICY), on_namespace.as_ref());
    let base = Explanation {
        namespace: namespace.into(),
        workload: title(workload),
        policy: name.map(str::to_owned),
        ..Explanation::default()
    };
    let Some(name) = name else {
        return Ok(Explanation { reason: Some(format!("annotate it with {POLICY}: default")), ..base });
    };

    let opt_in = if pod.metadata.annotations.contains_key(POLICY) { OptIn::Annotation } else { OptIn::Namespace };
    let facts = Facts { opt_in, lone_pod: lone_pod::of(workload), ..objects.facts(namespace)? };
    let pod = limit_defaults::apply(pod.clone(), &facts.limit_ranges);
    let admission = objects.admit(namespace, name, &pod, &facts);
    let patch = admission.patch(raw, &facts);
    Ok(match admission {
        Admission::Refuse(reason) => {
            Explanation { outcome: Outcome::Refused, reason: Some(reason.to_string()), ..base }
        }
        Admission::Skip(reason) => {
            Explanation { outcome: Outcome::Skipped, reason: Some(reason.to_string()), patch, ..base }
        }
        Admission::Inject(injection) => {
            let mut patched = raw.clone();
            json_patch::patch(&mut patched, &patch)?;
            let grace_seconds = patched["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap_or_default();
            let mut warnings = injection.warnings.clone();
            warnings.extend(objects.autoscaler_warnings(workload, &pod, &injection));
            for service in objects.all("Service", namespace).filter(|service| selects(service, raw)) {
                warnings.extend(service_warnings(service, &injection.plan));
            }
            Explanation {
                outcome: Outcome::Injected,
                start: timeline::start(&injection.plan),
                stop: timeline::stop(&injection.plan),
                short_limits: injection.hurried.map(timeline::short_limits),
                grace_period: Some(timeline::grace(&injection, grace_seconds)),
                warnings,
                patch,
                ..base
            }
        }
    })
}

fn service_warnings(service: &Value, plan: &Plan) -> Vec<String> {
    let title = title(service);
    let targets: Vec<&Value> =
        items(&service["spec"]["ports"]).iter().map(|port| port.get("targetPort").unwrap_or(&port["port"])).collect();
    let mut warnings = Vec::new();
    for port in &plan.proxy {
        if targets.iter().any(|target| **target == port.app_port) {
            warnings.push(format!("{title} goes round the proxy: write targetPort: {}", port.name));
        }
    }
    if service["spec"]["publishNotReadyAddresses"] == true {
        warnings
            .push(format!("{title} has publishNotReadyAddresses, so it sends traffic to a pod until that has gone"));
    }
    warnings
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
        let detail = match reason {
            Some(reason) => format!(": {reason}"),
            None => format!(" {}", self.policy.as_deref().unwrap_or_default()),
        };
        writeln!(f, "{workload} in {namespace} {words}{detail}")?;
        let Some(grace) = &self.grace_period else { return Ok(()) };

        writeln!(f, "\nReady after: {}", self.start.join(", then "))?;
        let rows = self.stop.iter().map(|step| {
            let least = step.at_least_seconds;
            let most = step.at_most_seconds;
            let duration = if least == most { format!("{most}s") } else { format!("{least}s to {most}s") };
            [format!("  {}", step.phase), duration, step.what.clone()]
        });
        writeln!(f, "\nA stop:\n{}", table(rows))?;
        if let Some(reason) = &self.short_limits {
            writeln!(f, "\nShort limits: {reason}")?;
        }
        writeln!(f, "\nGrace period: {}s = {}", grace.seconds, grace.sum)?;
        writeln!(f, "\nPatch of each pod:")?;
        for operation in items(&serde_json::json!(self.patch)) {
            let value = operation.get("value").map(Value::to_string).unwrap_or_default();
            writeln!(f, "  {} {} {value}", text(&operation["op"]), text(&operation["path"]))?;
        }
        for warning in &self.warnings {
            writeln!(f, "\nWarning: {warning}")?;
        }
        Ok(())
    }
}
