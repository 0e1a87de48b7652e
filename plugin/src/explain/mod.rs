//! `kubectl lull explain`: runs the webhook's own decisions on a workload, and changes nothing.

mod harms;
mod preview;
mod words;

use crate::{
    connection::Flags,
    files,
    objects::{NextPod, Objects},
    output::Finding,
    routes,
    timeline::{self, Grace, Step},
    workload::{self, Reference, selects, template, text, title},
};
use anyhow::{Context, ensure};
use kube::api::ListParams;
use lull_admission::{
    admit::{Admission, SkipReason},
    names::POLICY,
    proxied::ProxiedPorts,
    routes::ProxyNeeds,
    trouble::Trouble,
};
use lull_plan::Dropped;
use lull_resolve::{OptIn, pod::Pod};
use serde::Serialize;
use serde_json::Value;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// A workload, such as deploy/web. Default: every workload of the namespace, or with -f of the files.
    #[arg(num_args = 1..=2, value_name = "TYPE/NAME")]
    workload: Vec<String>,
    /// Read files or folders, or - for standard input, and no cluster. It can be repeated.
    #[arg(short, long)]
    filename: Vec<PathBuf>,
    /// Preview this policy in place of the one that a workload has, if any: a name, or a file that holds one policy.
    #[arg(long, value_name = "NAME|FILE")]
    policy: Option<String>,
}

#[derive(Serialize)]
pub struct Explanations {
    items: Vec<Explanation>,
    /// A whole namespace gets a line for each workload.
    #[serde(skip)]
    is_brief: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation {
    namespace: String,
    workload: String,
    policy: Option<String>,
    /// The policy is that of `--policy`.
    preview: bool,
    outcome: Outcome,
    /// Why the outcome is not `Injected`.
    reason: Option<String>,
    start: Vec<String>,
    stop: Vec<Step>,
    /// Which way the proxy takes each port.
    proxy: Vec<String>,
    /// What a stop would not wait for, and why.
    dropped: Vec<Dropped>,
    /// The same in words.
    short_limits: Option<String>,
    grace_period: Option<Grace>,
    /// The parts of the policy that don't fit.
    left_out: Vec<String>,
    warnings: Vec<String>,
    patch: json_patch::Patch,
    /// The policy doesn't fit, in a way that its author didn't mean.
    #[serde(skip)]
    is_unfit: bool,
}

#[derive(Debug, Default, PartialEq, Serialize)]
enum Outcome {
    #[default]
    NotOptedIn,
    Injected,
    Skipped,
    Refused,
    /// The user may not read its policy.
    Unknown,
}

/// The objects to explain, the objects that bear on them, and the namespace of any that names none.
type Input = (Vec<Value>, Objects, String);

impl Options {
    pub async fn run(self, flags: &Flags) -> anyhow::Result<Explanations> {
        let wanted = if self.workload.is_empty() { None } else { Some(Reference::parse(&self.workload)?) };
        let (workloads, mut objects, namespace) = if self.filename.is_empty() {
            read_cluster(flags, wanted.as_ref()).await?
        } else {
            self.read_files(flags, wanted.as_ref())?
        };
        let is_brief = self.filename.is_empty() && wanted.is_none();
        let preview =
            self.policy.as_deref().map(|policy| preview::name_of(policy, &namespace, &mut objects)).transpose()?;
        // A team opts a whole namespace in by its label, which passes over the pods that Lull can't help.
        let preview =
            preview.as_deref().map(|name| (name, if is_brief { OptIn::Namespace } else { OptIn::Annotation }));
        let mut items = Vec::new();
        for workload in &workloads {
            if let Some(template) = template(workload) {
                items.push(
                    explain(workload, &template, &workloads, &objects, preview).with_context(|| title(workload))?,
                );
            }
        }
        let what = if wanted.is_some() { self.workload.join("/") } else { "workload".into() };
        ensure!(is_brief || !items.is_empty(), "the files hold no {what}: add its file with another -f");
        Ok(Explanations { items, is_brief })
    }

    fn read_files(&self, flags: &Flags, wanted: Option<&Reference>) -> anyhow::Result<Input> {
        let namespace = flags.namespace.as_deref().unwrap_or("default");
        let mut read = files::read(&self.filename, namespace)?;
        let objects = Objects::from_files(&read);
        if let Some(wanted) = wanted {
            read.retain(|object| wanted.names(object));
        }
        Ok((read, objects, namespace.into()))
    }
}

async fn read_cluster(flags: &Flags, wanted: Option<&Reference>) -> anyhow::Result<Input> {
    let cluster = flags.connect().await?;
    let namespace = Some(cluster.namespace.as_str());
    let workloads = match wanted {
        Some(wanted) => vec![cluster.get(&wanted.kind.resource(), &wanted.name).await?],
        None => cluster.list_kinds(workload::lasting(), namespace, &ListParams::default()).await?,
    };
    Ok((workloads, Objects::fetch(&cluster, namespace).await?, cluster.namespace))
}

/// `preview` is a policy's name, and how the workload is taken to have opted in to it.
fn explain(
    workload: &Value,
    raw: &Value,
    all: &[Value],
    objects: &Objects,
    preview: Option<(&str, OptIn)>,
) -> anyhow::Result<Explanation> {
    let namespace = text(&workload["metadata"]["namespace"]);
    let mut pod: Pod = serde_path_to_error::deserialize(raw).context("its pod template")?;
    ensure!(!pod.spec.containers.is_empty(), "its pod template has no containers");
    let chosen = preview.map(|(name, _)| name.to_owned()).or_else(|| objects.policy_name(namespace, raw));
    match preview {
        Some((name, OptIn::Annotation)) => drop(pod.metadata.annotations.insert(POLICY.into(), name.into())),
        Some((_, OptIn::Namespace)) => drop(pod.metadata.annotations.remove(POLICY)),
        None => {}
    }
    let base = Explanation {
        namespace: namespace.into(),
        workload: title(workload),
        policy: chosen.clone(),
        preview: preview.is_some(),
        ..Explanation::default()
    };
    let Some(name) = chosen else {
        // A rollback may have taken away the annotation, and with it a port's name that a Service still has.
        let warnings = routes::faults(workload, ProxyNeeds::default(), all, objects);
        return Ok(Explanation { reason: Some(format!("annotate it with {POLICY}: default")), warnings, ..base });
    };
    if let Err(hidden) = objects.check_visible(namespace, &name) {
        return Ok(Explanation { outcome: Outcome::Unknown, reason: Some(hidden.to_string()), ..base });
    }

    let NextPod { pod, facts, admission } = objects.admit(workload, &name, pod)?;
    let patch = admission.patch(raw, &facts);
    let proxy_needs = routes::needs_of_next_pod(namespace, &name, &admission, objects);
    let is_unfit = match &admission {
        Admission::Skip(SkipReason::UnusablePolicy(_)) => preview.is_some(),
        _ => Trouble::of(&admission).is_some_and(|trouble| trouble.kind.is_fault()),
    };
    let base = Explanation { is_unfit, ..base };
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
                warnings.extend(publishes_unready_pods(service));
            }
            warnings.extend(routes::faults(workload, proxy_needs, all, objects));
            warnings.extend(objects.network_policy_warnings(namespace, raw, &injection.plan)?);
            let dropped = harms::dropped(workload, raw, &injection.plan, objects);
            let in_words = Dropped::describe(dropped.iter().copied()).join(", and will ");
            Explanation {
                outcome: Outcome::Injected,
                start: timeline::start(&injection.plan),
                stop: timeline::stop(&injection.plan, dropped.first().map(|dropped| dropped.because)),
                proxy: ProxiedPorts::of_injection(&injection).describe(),
                short_limits: (!dropped.is_empty()).then(|| format!("A stop will {in_words}.")),
                dropped,
                grace_period: Some(timeline::grace(&injection, grace_seconds)),
                left_out: injection.left_out.iter().map(ToString::to_string).collect(),
                warnings,
                patch,
                ..base
            }
        }
    })
}

fn publishes_unready_pods(service: &Value) -> Option<String> {
    let words = "has publishNotReadyAddresses, so it sends traffic to a pod until that has gone";
    (service["spec"]["publishNotReadyAddresses"] == true).then(|| format!("{} {words}", title(service)))
}

impl Finding for Explanations {
    fn is_good(&self) -> bool {
        self.items.iter().all(|item| !item.is_unfit)
    }
}
