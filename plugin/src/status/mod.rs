//! `kubectl lull status`: each workload's protection, and why any pod is not Ready or has not gone.

mod terminating;
mod unready;
mod watch;

use crate::{
    agent::AGENTS_AT_ONCE,
    connection::{Cluster, Flags},
    history::verdict_of,
    inventory::Inventory,
    objects::{NextPod, Objects},
    output::{self, Finding, table, write_left_out},
    owners::Owners,
    routes::{self, AllRoutes},
    terminal::printable,
    workload::{is_terminating, template, text},
};
use futures::{StreamExt, stream};
use lull_admission::{
    admit::{Admission, PolicyState},
    names::{PROXIED, SKIPPED},
    proxied::ProxiedPorts,
    routes::ProxyNeeds,
    standing::{Marks, Standing},
    trouble::{Trouble, TroubleKind},
    workload::{BuiltIn, WorkloadId},
};
use lull_crds::{Pods, StopRecord};
use lull_resolve::{Revision, pod::Pod};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt,
    process::ExitCode,
};
use terminating::Terminating;
use unready::explain_not_ready;

const HEAD: [&str; 13] = [
    "NAMESPACE",
    "WORKLOAD",
    "POLICY",
    "READY",
    "PROTECTED",
    "OBSERVED",
    "STALE",
    "MISSED",
    "STOPS",
    "LOST",
    "IN-VAIN",
    "LAG",
    "LAST-STOP",
];

#[derive(clap::Args)]
pub struct Options {
    /// List every namespace.
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only workloads and pods with these labels, such as app=web.
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Then follow pods as they start and stop, until Ctrl-C. With -o json it prints only those lines.
    #[arg(short, long)]
    watch: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The worst comes first.
    items: Vec<Row>,
    left_out: Vec<String>,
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
    /// Why its pods are refused or skipped, why it can't scale up, or why a Service misses it.
    problems: BTreeSet<String>,
    /// Why each pod that is not Ready is not, by its name.
    not_ready: BTreeMap<String, String>,
    /// The deleted pods that have not gone, by their names. No count includes them.
    terminating: BTreeMap<String, Terminating>,
    /// How many stops are on record. The next three figures are of those.
    stops: usize,
    /// The requests that were seen to be lost.
    lost: u64,
    /// The stops that may have lost requests that could not be counted.
    unclear_stops: usize,
    in_vain_seconds: f64,
    /// The longest that its last stops went on getting requests.
    lag_seconds: Option<f64>,
    last_stop: Option<StopRecord>,
    /// Which way the proxy of its running pods takes each port.
    proxy: BTreeSet<String>,
    /// The same for the ports that its next pod takes by name. A redirect is never certain before its dry run.
    #[serde(skip)]
    next_by_name: Vec<String>,
    #[serde(skip)]
    proxy_needs: ProxyNeeds,
    #[serde(skip)]
    trouble: Option<TroubleKind>,
    #[serde(skip)]
    has_proxy: bool,
    #[serde(skip)]
    is_switched_off: bool,
}

/// The rows by namespace and title, which is the order of those that rank alike.
type Rows = BTreeMap<(String, String), Row>;

impl Options {
    pub async fn run(self, flags: &Flags, as_json: bool) -> anyhow::Result<ExitCode> {
        let cluster = flags.connect().await?;
        let namespace = if self.all_namespaces { None } else { Some(cluster.namespace.as_str()) };
        let objects = Objects::fetch(&cluster, namespace).await?;
        let inventory = Inventory::fetch(&cluster, namespace, self.selector.clone()).await?;
        let status = Status::of(&cluster, &inventory, &objects).await?;
        if !self.watch {
            return output::print(&status, as_json);
        }
        if !as_json {
            output::unless_reader_has_gone(output::write(&format!("{status}\n")))?;
        }
        watch::follow(&cluster, namespace, self.selector, inventory.owners, as_json).await?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Status {
    async fn of(cluster: &Cluster, inventory: &Inventory, objects: &Objects) -> anyhow::Result<Self> {
        let Inventory { workloads, pods, owners, left_out } = inventory;
        let mut rows = Rows::new();
        for workload in workloads {
            add_workload(&mut rows, workload, objects);
        }
        let (deleted, pods): (Vec<_>, Vec<_>) = pods.iter().partition(|pod| is_terminating(pod));
        let stops: Vec<_> =
            stream::iter(&deleted).map(|pod| Terminating::of(cluster, pod)).buffered(AGENTS_AT_ONCE).collect().await;
        for (pod, stop) in deleted.iter().zip(stops) {
            let row = row(&mut rows, &owners.of_pod(pod));
            row.terminating.insert(text(&pod["metadata"]["name"]).into(), stop);
            row.proxy_needs.add_names_of(&proxied_ports(pod)?);
        }
        let reasons: Vec<_> =
            stream::iter(&pods).map(|pod| explain_not_ready(cluster, pod)).buffered(AGENTS_AT_ONCE).collect().await;
        for (pod, reason) in pods.iter().zip(reasons) {
            add_pod(&mut rows, pod, reason, owners, objects)?;
        }
        let routes = AllRoutes::new(workloads, objects);
        for workload in workloads {
            let row = row(&mut rows, &WorkloadId::of_object(workload));
            row.problems.extend(routes.faults(workload, row.proxy_needs.clone()));
        }
        let mut items: Vec<Row> = rows.into_values().collect();
        items.sort_by_key(|row| Reverse((row.lost, row.unclear_stops, row.in_vain_seconds as u64)));
        Ok(Self { items, left_out: left_out.clone() })
    }
}

fn row<'a>(rows: &'a mut Rows, id: &WorkloadId) -> &'a mut Row {
    let (namespace, workload) = (id.namespace.clone(), id.to_string());
    rows.entry((namespace.clone(), workload.clone())).or_insert(Row { namespace, workload, ..Row::default() })
}

fn add_workload(rows: &mut Rows, workload: &Value, objects: &Objects) {
    let id = WorkloadId::of_object(workload);
    let row = row(rows, &id);
    row.desired = workload["spec"]["replicas"].as_u64().or(workload["status"]["desiredNumberScheduled"].as_u64());

    row.lag_seconds = objects.lag(&id).map(|lag| lag.as_secs_f64());
    let stops = objects.stops(&id);
    row.stops = stops.all().len();
    row.lost = stops.all().iter().filter_map(|stop| stop.verdict).map(|verdict| u64::from(verdict.lost())).sum();
    row.unclear_stops = stops.all().iter().filter(|stop| is_unclear(stop)).count();
    row.in_vain_seconds = stops.held_in_vain().as_secs_f64();
    row.last_stop = stops.all().last().cloned();
    // A pod with no controller has no next pod.
    if id.built_in() == Some(BuiltIn::Pod) {
        return;
    }

    let template = template(workload).unwrap_or_default();
    let Some(policy) = objects.policy_name(&row.namespace, &template) else { return };
    if let Err(error) = add_next_pod(row, workload, &template, &policy, objects) {
        row.problems.insert(error.to_string());
    }
    row.policy = Some(policy);
}

fn outcome_of(stop: &StopRecord) -> String {
    format!("{}{}", verdict_of(stop), if stop.killed { ", killed" } else { "" })
}

/// Nothing held an observed stop, so with no verdict it may have lost anything.
fn is_unclear(stop: &StopRecord) -> bool {
    stop.verdict.map_or(stop.observed, |verdict| verdict.lost() == 0 && !verdict.is_clean())
}

/// A skip that is no trouble is shown from the pods that it was applied to.
fn add_next_pod(
    row: &mut Row,
    workload: &Value,
    template: &Value,
    policy: &str,
    objects: &Objects,
) -> anyhow::Result<()> {
    let NextPod { pod, admission, .. } = objects.admit(workload, policy, Pod::deserialize(template)?)?;
    row.proxy_needs = routes::needs_of_next_pod(&row.namespace, policy, &admission, objects);
    if let Some(trouble) = Trouble::of(&admission) {
        row.trouble = Some(trouble.kind);
        row.problems.insert(match &admission {
            Admission::Refuse(reason) => reason.to_string(),
            Admission::Skip(reason) => format!("new pods are not injected: {reason}"),
            Admission::Inject(_) => trouble.to_string(),
        });
    }
    if let Admission::Inject(injection) = &admission {
        row.problems.extend(objects.autoscaler_warnings(workload, &pod, injection));
        row.next_by_name = ProxiedPorts { redirected: Vec::new(), ..ProxiedPorts::of_injection(injection) }.describe();
    }
    Ok(())
}

fn add_pod(
    rows: &mut Rows,
    pod: &Value,
    not_ready: Option<String>,
    owners: &Owners,
    objects: &Objects,
) -> anyhow::Result<()> {
    let row = row(rows, &owners.of_pod(pod));
    row.pods += 1;
    let ports = proxied_ports(pod)?;
    row.has_proxy |= pod["metadata"]["labels"].get(PROXIED).is_some();
    row.proxy.extend(ports.describe());
    row.proxy_needs.add_pod(&ports);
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
    row.is_switched_off |= standing != Standing::Skipped && is_disabled(policy);
    if standing == Standing::Skipped {
        let reason = pod["metadata"]["annotations"][SKIPPED].as_str().unwrap_or("its policy is disabled");
        row.problems.insert(format!("skipped: {reason}"));
    }
    Ok(())
}

fn proxied_ports(pod: &Value) -> anyhow::Result<ProxiedPorts> {
    let annotations: Option<_> = Deserialize::deserialize(&pod["metadata"]["annotations"])?;
    let statuses: Option<Vec<_>> = Deserialize::deserialize(&pod["status"]["initContainerStatuses"])?;
    Ok(ProxiedPorts::of_pod(&annotations.unwrap_or_default(), &statuses.unwrap_or_default()))
}

impl Row {
    fn cells(&self) -> [String; 13] {
        let of_stops = |figure: String| if self.stops > 0 { figure } else { String::new() };
        [
            self.namespace.clone(),
            self.workload.clone(),
            self.policy.clone().unwrap_or("<none>".into()),
            format!("{}/{}", self.ready, self.desired.unwrap_or(self.pods.into())),
            self.counts.protected.to_string(),
            self.counts.observed.to_string(),
            self.counts.stale.to_string(),
            self.counts.missed.to_string(),
            of_stops(self.stops.to_string()),
            of_stops(format!("{}{}", self.lost, if self.unclear_stops > 0 { "+?" } else { "" })),
            of_stops(format!("{:.0}s", self.in_vain_seconds)),
            self.lag_seconds.map(|lag| format!("{lag:.1}s")).unwrap_or_default(),
            self.last_stop.as_ref().map(outcome_of).unwrap_or_default(),
        ]
    }

    fn notes(&self) -> Vec<String> {
        let mut notes: Vec<String> = self.problems.iter().chain(&self.proxy).cloned().collect();
        let changes = self.next_by_name.iter().filter(|way| self.has_proxy && !self.proxy.contains(*way));
        notes.extend(changes.map(|way| format!("in new pods, {way}")));
        // A cluster's proxy that never fitted takes nothing from the next pods that these have.
        let next_pods_are_worse = self.trouble.is_some_and(|kind| kind.is_fault() || self.has_proxy);
        if next_pods_are_worse && self.pods > 0 {
            notes.push("keep its running pods until that is mended".into());
        } else if self.is_switched_off {
            notes.push("Lull is switched off for it. That needs no rollout, and new pods get no agent".into());
        } else if self.counts.stale + self.counts.missed > 0 {
            notes.push("replace its stale and missed pods, as with kubectl rollout restart".into());
        }
        notes.extend(self.not_ready.iter().map(|(pod, reason)| format!("{pod} is not Ready: {reason}")));
        for (pod, stop) in &self.terminating {
            notes.push(format!("{pod} has been terminating for {}s: {}", stop.seconds, stop.describe()));
        }
        notes.iter().map(|note| printable(note)).collect()
    }
}

impl Finding for Status {}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.items.is_empty() {
            writeln!(f, "No workloads found.")?;
        } else {
            writeln!(f, "{}", table([HEAD.map(String::from)].into_iter().chain(self.items.iter().map(Row::cells))))?;
        }
        for row in &self.items {
            let notes = row.notes();
            if !notes.is_empty() {
                writeln!(f, "\n{} in {}:\n  {}", row.workload, row.namespace, notes.join("\n  "))?;
            }
        }
        write_left_out(f, &self.left_out)
    }
}
