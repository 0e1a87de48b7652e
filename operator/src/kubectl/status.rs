//! `kubectl lull status`: each workload's protection, and why any pod is not Ready.

use crate::{
    connection::Flags,
    limit_defaults,
    objects::Objects,
    output::{Finding, table},
    unready::why_not_ready,
    workload::{self, items, template, text, title},
};
use futures::{StreamExt, stream};
use kube::api::ListParams;
use lull_crds::Pods;
use lull_operator::{
    admit::{Admission, PolicyState, SkipReason},
    names::{POLICY, SKIPPED},
    opt_in::policy_name,
    pod::Pod,
    resolve::Revision,
    standing::{Marks, Standing},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

const AGENTS_AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub struct Options {
    /// List every namespace.
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only workloads and pods with these labels, such as app=web.
    #[arg(short = 'l', long)]
    selector: Option<String>,
}

#[derive(Serialize)]
pub struct Status {
    items: Vec<Row>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    namespace: String,
    workload: String,
    policy: Option<String>,
    /// How many pods the workload should have, if it says.
    desired: Option<u64>,
    pods: u32,
    ready: u32,
    #[serde(flatten)]
    counts: Pods,
    /// Why its pods are refused or skipped, or why it can't scale up.
    problems: BTreeSet<String>,
    /// Why each pod that is not Ready is not, by its name.
    not_ready: BTreeMap<String, String>,
}

/// The rows by namespace and workload.
type Rows = BTreeMap<(String, String), Row>;

impl Options {
    pub async fn run(self, flags: &Flags) -> anyhow::Result<Status> {
        let cluster = flags.connect().await?;
        let namespace = if self.all_namespaces { None } else { Some(cluster.namespace.as_str()) };
        let objects = Objects::fetch(&cluster, namespace).await?;
        let selected = ListParams { label_selector: self.selector, ..ListParams::default() };
        let mut rows = Rows::new();
        for resource in workload::rolling() {
            for workload in cluster.list(&resource, namespace, selected.clone()).await? {
                add_workload(&mut rows, &workload, &objects);
            }
        }
        let pods = cluster.running_pods(namespace, selected).await?;
        let reasons: Vec<_> =
            stream::iter(&pods).map(|pod| why_not_ready(&cluster, pod)).buffered(AGENTS_AT_ONCE).collect().await;
        for (pod, reason) in pods.iter().zip(reasons) {
            add_pod(&mut rows, pod, reason, &objects)?;
        }
        Ok(Status { items: rows.into_values().collect() })
    }
}

fn row<'a>(rows: &'a mut Rows, object: &Value, workload: String) -> &'a mut Row {
    let namespace = text(&object["metadata"]["namespace"]).to_owned();
    rows.entry((namespace.clone(), workload.clone())).or_insert(Row { namespace, workload, ..Row::default() })
}

fn add_workload(rows: &mut Rows, workload: &Value, objects: &Objects) {
    let row = row(rows, workload, title(workload));
    row.desired = workload["spec"]["replicas"].as_u64().or(workload["status"]["desiredNumberScheduled"].as_u64());

    let template = template(workload).unwrap_or_default();
    let on_pod = template["metadata"]["annotations"][POLICY].as_str().map(str::to_owned);
    let on_namespace = objects.namespace_policy(&row.namespace);
    let Some(policy) = policy_name(on_pod.as_ref(), on_namespace.as_ref()) else { return };
    row.policy = Some(policy.into());

    let problems = template_problems(workload, &template, policy, objects);
    row.problems.extend(problems.unwrap_or_else(|error| vec![error.to_string()]));
}

fn template_problems(
    workload: &Value,
    template: &Value,
    policy: &str,
    objects: &Objects,
) -> anyhow::Result<Vec<String>> {
    let namespace = text(&workload["metadata"]["namespace"]);
    let facts = objects.facts(namespace)?;
    let pod = limit_defaults::apply(Pod::deserialize(template)?, &facts.limit_ranges);
    Ok(match objects.admit(namespace, policy, &pod, &facts) {
        Admission::Refuse(reason) => vec![reason.to_string()],
        Admission::Skip(SkipReason::UnusablePolicy(reason)) => vec![format!("new pods are not injected: {reason}")],
        // Any other skip is shown from the pods that it was applied to.
        Admission::Skip(SkipReason::Resolved(_)) => Vec::new(),
        Admission::Inject(injection) => objects.autoscaler_warnings(workload, &pod, &injection),
    })
}

fn add_pod(rows: &mut Rows, pod: &Value, not_ready: Option<String>, objects: &Objects) -> anyhow::Result<()> {
    let row = row(rows, pod, owner(pod));
    row.pods += 1;
    if let Some(reason) = not_ready {
        row.not_ready.insert(text(&pod["metadata"]["name"]).into(), reason);
    } else {
        row.ready += 1;
    }

    let marks = Marks::of(&Deserialize::deserialize(&pod["metadata"])?);
    let on_namespace = objects.namespace_policy(&row.namespace);
    let is_current = |had: &Revision| objects.is_current(&row.namespace, had);
    let is_disabled = |name: &str| objects.policy_state(&row.namespace, name) == PolicyState::Disabled;
    let Some((policy, standing)) = marks.standing(on_namespace.as_ref(), is_current, is_disabled) else {
        return Ok(());
    };
    row.policy.get_or_insert(policy.into());
    standing.count_in(&mut row.counts);
    if standing == Standing::Skipped {
        let reason = pod["metadata"]["annotations"][SKIPPED].as_str().unwrap_or("its policy is disabled");
        row.problems.insert(format!("skipped: {reason}"));
    }
    Ok(())
}

/// The title of the workload that a pod belongs to, or else its own.
fn owner(pod: &Value) -> String {
    let owners = items(&pod["metadata"]["ownerReferences"]);
    let Some(owner) = owners.iter().find(|owner| owner["controller"] == true) else { return title(pod) };
    let name = text(&owner["name"]);
    // A Deployment names each ReplicaSet after itself and the template's hash.
    let hash_suffix = format!("-{}", text(&pod["metadata"]["labels"]["pod-template-hash"]));
    match name.strip_suffix(&hash_suffix) {
        Some(deployment) if owner["kind"] == "ReplicaSet" => format!("deployment/{deployment}"),
        _ => format!("{}/{name}", text(&owner["kind"]).to_lowercase()),
    }
}

impl Row {
    fn cells(&self) -> [String; 7] {
        [
            self.namespace.clone(),
            self.workload.clone(),
            self.policy.clone().unwrap_or("<none>".into()),
            format!("{}/{}", self.ready, self.desired.unwrap_or(self.pods.into())),
            self.counts.protected.to_string(),
            self.counts.stale.to_string(),
            self.counts.missed.to_string(),
        ]
    }

    fn notes(&self) -> Vec<String> {
        let mut notes: Vec<String> = self.problems.iter().cloned().collect();
        if self.counts.stale + self.counts.missed > 0 {
            notes.push("replace its stale and missed pods, as with kubectl rollout restart".into());
        }
        notes.extend(self.not_ready.iter().map(|(pod, reason)| format!("{pod} is not Ready: {reason}")));
        // Text that comes from a pod must not steer the terminal.
        notes.iter().map(|note| note.replace(char::is_control, " ")).collect()
    }
}

impl Finding for Status {}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.items.is_empty() {
            return writeln!(f, "No workloads found.");
        }
        let head = ["NAMESPACE", "WORKLOAD", "POLICY", "READY", "PROTECTED", "STALE", "MISSED"].map(String::from);
        writeln!(f, "{}", table([head].into_iter().chain(self.items.iter().map(Row::cells))))?;
        for row in &self.items {
            let notes = row.notes();
            if !notes.is_empty() {
                writeln!(f, "\n{} in {}:\n  {}", row.workload, row.namespace, notes.join("\n  "))?;
            }
        }
        Ok(())
    }
}
