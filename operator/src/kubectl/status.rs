//! `kubectl lull status`: each workload's protection, and why any pod is not Ready.

use crate::{
    Finding,
    connection::{Cluster, Flags},
    objects::Objects,
    workload::{self, has_condition, items, template, text, title},
};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, ListParams};
use lull_crds::{Pods, READY_GATE};
use lull_operator::{
    names::{POLICY, SKIPPED},
    opt_in::policy_name,
    resolve::Revision,
    standing::{Marks, Standing},
};
use lull_plan::names::AGENT_CONTAINER;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

const AGENTS_AT_ONCE: usize = 16;
const AGENT_LIMIT: Duration = Duration::from_secs(5);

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
    /// How many pods it should have, where it says.
    desired: Option<u64>,
    pods: u32,
    ready: u32,
    #[serde(flatten)]
    counts: Pods,
    /// Why its pods are refused or skipped.
    problems: BTreeSet<String>,
    /// The reason, by pod.
    not_ready: BTreeMap<String, String>,
}

type Rows = BTreeMap<(String, String), Row>;

impl Options {
    pub async fn run(self, flags: &Flags) -> anyhow::Result<Status> {
        let cluster = flags.connect().await?;
        let namespace = Some(cluster.namespace.as_str()).filter(|_| !self.all_namespaces);
        let (objects, mut rows) = (Objects::fetch(&cluster, namespace).await?, Rows::new());
        let selected = ListParams { label_selector: self.selector, ..ListParams::default() };
        for resource in workload::rolling() {
            cluster
                .list(&resource, namespace, selected.clone())
                .await?
                .iter()
                .for_each(|workload| add_workload(&mut rows, workload, &objects));
        }
        let running = selected.fields("status.phase!=Succeeded,status.phase!=Failed");
        let mut pods = cluster.list(&ApiResource::erase::<Pod>(&()), namespace, running).await?;
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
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
    let (row, pod) = (row(rows, workload, title(workload)), template(workload).unwrap_or_default());
    let (named, on_namespace) =
        (pod["metadata"]["annotations"][POLICY].as_str().map(str::to_owned), objects.namespace_policy(&row.namespace));
    row.policy = policy_name(named.as_ref(), on_namespace.as_ref()).map(str::to_owned);
    row.desired = workload["spec"]["replicas"].as_u64().or(workload["status"]["desiredNumberScheduled"].as_u64());
    let decide = |name: &String| {
        objects.decide(&row.namespace, name, &Deserialize::deserialize(&pod)?, &objects.facts(&row.namespace)?)
    };
    row.problems.extend(row.policy.as_ref().and_then(|name| decide(name).err()).map(|refusal| refusal.to_string()));
}

fn add_pod(rows: &mut Rows, pod: &Value, not_ready: Option<String>, objects: &Objects) -> anyhow::Result<()> {
    let (row, marks) = (row(rows, pod, owner(pod)), Marks::of(&Deserialize::deserialize(&pod["metadata"])?));
    (row.pods, row.ready) = (row.pods + 1, row.ready + u32::from(not_ready.is_none()));
    row.not_ready.extend(not_ready.map(|reason| (text(&pod["metadata"]["name"]).into(), reason)));
    let is_current = |had: &Revision| {
        objects.policy(&row.namespace, &had.policy).is_ok_and(|policy| {
            let now = Revision::new(&policy, &objects.settings.clone().unwrap_or_default());
            now.spec == had.spec && (objects.settings.is_none() || now.settings == had.settings)
        })
    };
    let is_disabled = |name: &str| objects.policy(&row.namespace, name).is_ok_and(|policy| !policy.spec.enabled());
    if let Some((policy, standing)) =
        marks.standing(objects.namespace_policy(&row.namespace).as_ref(), is_current, is_disabled)
    {
        row.policy.get_or_insert(policy.into());
        standing.count_in(&mut row.counts);
        row.problems.extend((standing == Standing::Skipped).then(|| {
            format!("skipped: {}", pod["metadata"]["annotations"][SKIPPED].as_str().unwrap_or("its policy is disabled"))
        }));
    }
    Ok(())
}

fn owner(pod: &Value) -> String {
    let Some(owner) = items(&pod["metadata"]["ownerReferences"]).iter().find(|owner| owner["controller"] == true)
    else {
        return title(pod);
    };
    let (name, hash) = (text(&owner["name"]), format!("-{}", text(&pod["metadata"]["labels"]["pod-template-hash"])));
    match name.strip_suffix(&hash).filter(|_| owner["kind"] == "ReplicaSet") {
        Some(deployment) => format!("deployment/{deployment}"),
        None => format!("{}/{name}", text(&owner["kind"]).to_lowercase()),
    }
}

async fn why_not_ready(cluster: &Cluster, pod: &Value) -> Option<String> {
    if has_condition(pod, "Ready") {
        return None;
    }
    let status = &pod["status"];
    let containers = || items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
    let waiting = containers().find_map(|container| {
        let reason = container["state"]["waiting"]["reason"].as_str().filter(|reason| *reason != "PodInitializing")?;
        Some(format!("container {}: {reason}", text(&container["name"])))
    });
    if waiting.is_some() {
        return waiting;
    }
    if let Some(blockers) = blockers(cluster, pod).await.filter(|blockers| !blockers.is_empty()) {
        return Some(blockers.join("; "));
    }
    let unmet = |kind: &str| {
        items(&status["conditions"]).iter().find(|condition| condition["type"] == kind && condition["status"] != "True")
    };
    let first = ["PodScheduled", "Initialized", "ContainersReady", "Ready"].into_iter().find_map(unmet);
    let message = first.and_then(|condition| condition["message"].as_str()).unwrap_or("it is starting");
    Some(if message.contains(READY_GATE) {
        format!("the gate {READY_GATE} is not set: is lull-operator running?")
    } else {
        message.into()
    })
}

/// From the agent's /status, through the API server.
async fn blockers(cluster: &Cluster, pod: &Value) -> Option<Vec<String>> {
    let agent = items(&pod["spec"]["initContainers"]).iter().find(|container| container["name"] == AGENT_CONTAINER)?;
    let (metadata, port) = (&pod["metadata"], agent["ports"][0]["containerPort"].as_u64()?);
    let path = format!(
        "/api/v1/namespaces/{}/pods/{}:{port}/proxy/status",
        text(&metadata["namespace"]),
        text(&metadata["name"])
    );
    let asked = cluster.client.request::<Value>(http::Request::get(path).body(Vec::new()).ok()?);
    serde_json::from_value(tokio::time::timeout(AGENT_LIMIT, asked).await.ok()?.ok()?.get_mut("blockers")?.take()).ok()
}

impl Finding for Status {}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.items.is_empty() {
            return writeln!(f, "No workloads found.");
        }
        let head = ["NAMESPACE", "WORKLOAD", "POLICY", "READY", "PROTECTED", "STALE", "MISSED"].map(String::from);
        let rows = self.items.iter().map(|row| {
            let [protected, stale, missed] =
                [row.counts.protected, row.counts.stale, row.counts.missed].map(|count| count.to_string());
            let policy = row.policy.clone().unwrap_or("<none>".into());
            [
                row.namespace.clone(),
                row.workload.clone(),
                policy,
                format!("{}/{}", row.ready, row.desired.unwrap_or(row.pods.into())),
                protected,
                stale,
                missed,
            ]
        });
        writeln!(f, "{}", crate::table([head].into_iter().chain(rows)))?;
        for row @ Row { namespace, workload, .. } in &self.items {
            let renew = (row.counts.stale + row.counts.missed > 0)
                .then(|| "replace its stale and missed pods, as with kubectl rollout restart".to_owned());
            let unready = row.not_ready.iter().map(|(pod, reason)| format!("{pod} is not Ready: {reason}"));
            let notes: Vec<String> = row.problems.iter().cloned().chain(renew).chain(unready).collect();
            if !notes.is_empty() {
                // A pod's own words must not steer the terminal.
                let notes: Vec<String> = notes.iter().map(|note| note.replace(char::is_control, " ")).collect();
                writeln!(f, "\n{workload} in {namespace}:\n  {}", notes.join("\n  "))?;
            }
        }
        Ok(())
    }
}
