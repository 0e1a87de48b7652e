//! The operator among many pods. They have a scheduling gate, so none runs a container.

use crate::target::Target;
use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use lull_e2e::{
    App, Namespace, cluster, history,
    operator::{self, sum},
    process::OnNode,
};
use serde_json::{Value, json};
use std::time::Duration;

const SIZES: [usize; 2] = [500, 5_000];
/// Each is labelled with one of the cluster's policies, and has a policy of its own that one pod in five names.
const NAMESPACES: usize = 300;
/// Each namespace has this many Deployments, which the operator judges. They have no replicas, and full records.
const WORKLOADS_EACH: usize = 4;
/// The ReplicaSet controller makes 20 a second by default.
const PODS_PER_SECOND: u32 = 50;
const IDLE: Duration = Duration::from_secs(30);
/// The upper ends of the operator's buckets, in seconds.
const BUCKETS: [&str; 11] =
    ["0.00025", "0.0005", "0.001", "0.002", "0.003", "0.004", "0.005", "0.01", "0.025", "0.1", "+Inf"];

pub async fn measure() -> Result<Vec<Target>> {
    let writes = operator::flow_schema(
        "lull-writes",
        "workload-low",
        &["create", "update", "patch", "delete"],
        &["", "apps", "lull.dev", "events.k8s.io", "admissionregistration.k8s.io"],
    );
    cluster::run(&["kubectl", "apply", "-f", "-"], &writes.to_string()).await?;
    let namespaces = prepare().await?;
    workloads_have_settled().await?;

    let mut table = String::new();
    let mut targets = Vec::new();
    let mut costs = Vec::new();
    let mut present = 0;
    for size in SIZES {
        eprintln!("fleet: growing to {size} pods");
        let before = operator::metrics().await?;
        let cpu_before = cpu_seconds().await?;
        let mut pace = tokio::time::interval(Duration::from_secs(1) / PODS_PER_SECOND);
        for index in present..size {
            pace.tick().await;
            create(&namespaces[index % NAMESPACES], index / NAMESPACES).await?;
        }
        counted(size).await?;
        let cpu_each =
            (cpu_seconds().await? - cpu_before) * 1000.0 / (size - std::mem::replace(&mut present, size)) as f64;
        let p99 = p99_millis(&before, &operator::metrics().await?)?;
        let grown = peak_mebibytes().await?;

        // New replicas have to list them all.
        operator::scale(0).await?;
        operator::scale(2).await?;
        counted(size).await?;
        let listing = cpu_seconds().await?;
        let peak = grown.max(peak_mebibytes().await?);
        let writes_before = api_writes().await?;
        anyhow::ensure!(writes_before > 0.0, "the API server doesn't count the operator's writes");
        tokio::time::sleep(IDLE).await;
        let idle_writes = api_writes().await? - writes_before;
        let idle = (cpu_seconds().await? - listing) * 1000.0 / IDLE.as_secs_f64();

        table += &format!("| {size} | {cpu_each:.2} | {listing:.2} | {idle:.1} |\n");
        costs.push([cpu_each, listing / size as f64]);
        targets.extend([
            Target::at_most(format!("{size} pods: admission p99 in ms, as its bucket's upper end"), p99, 5.0),
            Target::at_most(format!("{size} pods: the operator's peak MiB"), peak, 64.0),
            Target::at_most(
                format!("{size} pods: writes in {IDLE:?} with no change, but for the Lease"),
                idle_writes,
                0.0,
            ),
        ]);
    }
    println!(
        "\n| Pods | CPU ms for each new pod | CPU seconds to start and list | Idle millicores |\n|---|---|---|---|\n{table}"
    );
    let growth = (costs[1][0] / costs[0][0]).max(costs[1][1] / costs[0][1]);
    targets.push(Target::at_most("The operator's CPU for each pod, at 5000 over that at 500", growth, 1.25));
    Ok(targets)
}

async fn prepare() -> Result<Vec<Namespace>> {
    let shared =
        [json!({}), json!({"presets": ["spring-boot"]}), json!({"proxy": [{"port": "http"}, {"port": "grpc"}]})];
    for (index, spec) in shared.iter().enumerate() {
        let metadata = json!({"name": format!("shared-{index}")});
        let policy = json!({"apiVersion": "lull.dev/v1alpha1", "kind": "ClusterGracefulPolicy", "metadata": metadata, "spec": spec});
        cluster::run(&["kubectl", "apply", "-f", "-"], &policy.to_string()).await?;
    }
    let prepare_one = async |index: usize| {
        let label = json!({"lull.dev/policy": format!("shared-{}", index % shared.len())});
        let namespace = Namespace::labelled("fleet", &label).await?;
        let own = json!({"presets": ["spring-boot"], "shutdown": {"timeout": format!("{index}s")}});
        namespace.apply_policy("own", &own).await?;
        for workload in 0..WORKLOADS_EACH {
            let name = json!({"metadata": {"name": format!("app-{workload}")}});
            namespace.apply(&App::plain(&[]).with_replicas(0).with(&name).deployment).await?;
            history::set_stops(&namespace, &format!("deployment.app-{workload}"), &full_record()).await?;
        }
        anyhow::Ok(namespace)
    };
    stream::iter(0..NAMESPACES).map(prepare_one).buffered(8).try_collect().await
}

/// Ten stops with the longest texts that the operator writes, and with lessons of each kind that it must keep.
fn full_record() -> Value {
    let traffic = ["OldConnections", "LongWork", "SparseCallers"].map(|reason| json!({"port": 8080, "reason": reason}));
    let stop = |index: usize| {
        json!({
            "pod": format!("app-6d9f7bbcc-{index:05}"), "uid": format!("{index:036}"),
            "time": k8s_openapi::jiff::Timestamp::now().to_string(),
            "outcome": "Drained", "message": "m".repeat(300), "detail": "d".repeat(1024),
            "heldMs": 90_000, "lagMs": 8000, "verdict": {"exitMs": 100}, "waitedInVainFor": traffic,
        })
    };
    (0..10).map(stop).collect()
}

/// The cluster's own controllers take minutes over so many Deployments, on the cores that the operator needs.
async fn workloads_have_settled() -> Result<()> {
    let list = ["kubectl", "get", "deployments", "-A", "-o", "jsonpath={.items[*].status.conditions[*].reason}"];
    for _ in 0..60 {
        if cluster::run(&list, "").await?.stdout.matches("NewReplicaSetAvailable").count()
            >= NAMESPACES * WORKLOADS_EACH
        {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_secs(10)).await;
    }
    anyhow::bail!("the Deployments have not settled in ten minutes")
}

async fn create(namespace: &Namespace, index: usize) -> Result<()> {
    let held = App::plain(&[]).with_pod(&json!({"schedulingGates": [{"name": "bench"}]}));
    let held = if index % 5 == 1 { held.policy("own") } else { held };
    namespace.apply(&held.pod(&format!("pod-{index}"))).await.map(drop)
}

async fn counted(pods: usize) -> Result<()> {
    let count =
        async || Ok((sum(&operator::metrics().await?, &["lull_pods", "protected"]) >= pods as f64).then_some(()));
    lull_e2e::until("the operator to count the pods", count).await?;
    // For the statuses that follow.
    tokio::time::sleep(Duration::from_secs(3)).await;
    Ok(())
}

fn p99_millis(before: &str, after: &str) -> Result<f64> {
    let within = |end: &str| {
        let words = ["lull_admission_duration_seconds_bucket", "\"pods\"", &format!("le=\"{end}\"")];
        sum(after, &words) - sum(before, &words)
    };
    eprintln!("fleet: admissions within {BUCKETS:?}: {:?}", BUCKETS.map(within));
    let end = BUCKETS
        .into_iter()
        .find(|end| within(end) > 0.0 && within(end) >= 0.99 * within("+Inf"))
        .context("no admission was timed")?;
    Ok(end.parse::<f64>()? * 1000.0)
}

/// As the API server counts them.
async fn api_writes() -> Result<f64> {
    Ok(sum(
        &operator::kubectl(&["get", "--raw", "/metrics"]).await?,
        &["apiserver_flowcontrol_dispatched_requests_total", "lull-writes"],
    ))
}

async fn of_each(read: impl AsyncFn(OnNode) -> Result<f64>) -> Result<Vec<f64>> {
    futures::future::try_join_all(
        operator::pods().await?.iter().map(async |pod| read(OnNode::find(pod, "operator").await?).await),
    )
    .await
}

async fn cpu_seconds() -> Result<f64> {
    Ok(of_each(async |process| process.cpu_seconds().await).await?.into_iter().sum())
}

async fn peak_mebibytes() -> Result<f64> {
    Ok(of_each(async |process| process.mebibytes("VmHWM").await).await?.into_iter().fold(0.0, f64::max))
}
