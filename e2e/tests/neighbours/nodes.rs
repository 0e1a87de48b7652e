//! Three nodes. These pause a kube-proxy and drain a node, so they run one at a time.

use crate::{beside_control, compare};
use anyhow::{Context, Result};
use futures::future::try_join_all;
use lull_e2e::{
    App, Load, Namespace, cluster,
    faults::missed_during,
    has_condition,
    nodes::{self, affinity_to},
    operator,
    rows::{self, Method, Outcome},
    stream,
};
use lull_fixture::Stream;
use serde_json::{Value, json};
use std::{collections::BTreeSet, time::Duration};
use tokio::time::sleep;

const PAUSE: Duration = Duration::from_secs(10);
/// The name of the Service that lists the nodes for a balancer outside the cluster.
const BALANCER_SERVICE: &str = "balanced";

async fn load_from<'a>(node: &str, namespace: &'a Namespace, stream: Stream) -> Result<Load<'a>> {
    let load = Load::start_with(namespace, &[stream], &json!({"spec": affinity_to(&[node])})).await?;
    load.answered(200).await?;
    Ok(load)
}

async fn collect_outcome(load: Load<'_>, exits: Vec<lull_e2e::Exit>) -> Result<Outcome> {
    load.answered(50).await?;
    Ok(Outcome { tally: load.stop().await?, exits })
}

#[tokio::test]
async fn a_kube_proxy_that_stands_still_for_10_seconds_of_a_rollout_loses_nothing() -> Result<()> {
    let (ours, control) = tokio::try_join!(Namespace::new("paused"), Namespace::new("control"))?;
    let app = App::plain(&[]).with_pod(&affinity_to(&["node-2", "node-3"]));
    let start = async |namespace, method: Method| {
        Namespace::deploy(namespace, &method.apply_to(app.clone())).await?;
        load_from("node-1", namespace, stream(30.0, 20)).await
    };
    let (load, control_load) = tokio::try_join!(start(&ours, Method::Lull), start(&control, Method::Sleep(5)))?;

    // The pause is counted from the moment when the last old pod is deleted.
    let old = [&ours, &control].map(|namespace| (namespace, namespace.app_pods().remove(0)));
    let (paused, is_paused) = tokio::sync::oneshot::channel();
    let pause = nodes::with_kube_proxy_paused("node-1", async {
        paused.send(()).ok().context("nobody rolls")?;
        for (namespace, pod) in &old {
            namespace.pod_when(pod, "deleted", |pod| pod["metadata"]["deletionTimestamp"].is_string()).await?;
        }
        sleep(PAUSE).await;
        Ok(())
    });
    let roll = async {
        is_paused.await?;
        tokio::try_join!(ours.roll(), control.roll())
    };
    let ((), (exits, control_exits)) = tokio::try_join!(pause, roll)?;
    let (with_lull, without) =
        tokio::try_join!(collect_outcome(load, exits), collect_outcome(control_load, control_exits))?;
    compare("A paused kube-proxy", with_lull, Method::Sleep(5), &without).map(drop)
}

/// Calls enter at one node, which passes them to the pods of another from its own address.
#[tokio::test]
async fn a_node_port_that_masquerades_loses_nothing() -> Result<()> {
    let scenario = async |method: Method| {
        let namespace = Namespace::new("masquerade").await?;
        let app = App::plain(&[]).with_pod(&affinity_to(&["node-2", "node-3"])).with_replicas(2);
        namespace.deploy(&method.apply_to(app)).await?;
        let (host, port) = (nodes::address("node-2").await?, nodes::expose(&namespace, "Cluster").await?);
        let load = load_from("node-1", &namespace, Stream { host, port, ..stream(30.0, 1000) }).await?;
        collect_outcome(load, namespace.roll().await?).await
    };
    beside_control("A NodePort", Method::NoHook, scenario).await.map(drop)
}

/// Does what a cloud's controller does for its balancer: it lists the nodes that have a Ready pod. It never returns.
async fn list_nodes_with_ready_pods<T>(namespace: &Namespace) -> Result<T> {
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": BALANCER_SERVICE}, "spec": {"clusterIP": "None"}});
    namespace.apply(&service).await?;
    loop {
        let pods = namespace.app_pods();
        let ready = pods.iter().filter(|pod| has_condition(pod, "Ready"));
        let addresses: BTreeSet<&str> = ready.filter_map(|pod| pod["status"]["hostIP"].as_str()).collect();
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": BALANCER_SERVICE, "labels": {"kubernetes.io/service-name": BALANCER_SERVICE}},
            "addressType": "IPv4",
            "ports": [{"port": 8080}],
            "endpoints": addresses.iter().map(|address| json!({"addresses": [address]})).collect::<Vec<_>>(),
        });
        namespace.apply(&slice).await?;
        sleep(Duration::from_millis(250)).await;
    }
}

/// Replaces the app's pods with `replace`, under a balancer that calls this port of their nodes and hears of them late.
async fn replace_pods_behind_balancer(
    namespace: &Namespace,
    port: u16,
    replace: impl AsyncFn() -> Result<()>,
) -> Result<Outcome> {
    let scenario = async {
        let stream = Stream { host: BALANCER_SERVICE.into(), port, ..rows::lagged(stream(30.0, 20)) };
        let lag = stream.lag.unwrap_or_default();
        let load = load_from("node-1", namespace, stream).await?;
        let old = namespace.app_pods();
        replace().await?;
        let exits = try_join_all(old.iter().map(|pod| namespace.exit_of(pod))).await?;
        sleep(lag).await;
        collect_outcome(load, exits).await
    };
    tokio::select! {
        ended = scenario => ended,
        failed = list_nodes_with_ready_pods(namespace) => failed,
    }
}

/// The successor is on another node, so the old pod's node has nothing else to give its callers.
#[tokio::test]
async fn a_node_port_that_keeps_traffic_local_loses_nothing() -> Result<()> {
    let scenario = async |method: Method| {
        let namespace = Namespace::new("local").await?;
        let on = |node: &str| method.apply_to(App::plain(&[]).with_pod(&affinity_to(&[node])));
        namespace.deploy(&on("node-2")).await?;
        let port = nodes::expose(&namespace, "Local").await?;
        replace_pods_behind_balancer(&namespace, port, async || {
            namespace.apply(&on("node-3").deployment).await.map(drop)
        })
        .await
    };
    beside_control("A local NodePort", Method::Sleep(5), scenario).await.map(drop)
}

/// A node's successor can start only once the old pod has given the port up.
#[tokio::test]
async fn a_daemon_set_with_a_host_port_loses_nothing() -> Result<()> {
    let scenario = async |method: Method| {
        let namespace = Namespace::privileged("host-port", &json!({})).await?;
        let port = if method == Method::Lull { 8081 } else { 8082 };
        let app = App::plain(&[])
            .with(&json!({"kind": "DaemonSet", "spec": {"replicas": null, "strategy": null}}))
            .with_container(&json!({"ports": [{"name": "http", "containerPort": 8080, "hostPort": port}]}));
        namespace.apply(&method.apply_to(app).deployment).await?;
        namespace.ready_pods(nodes::NAMES.len() as u64).await?;
        let restart = async || namespace.kubectl(&["rollout", "restart", "daemonset/app"], "").await.map(drop);
        replace_pods_behind_balancer(&namespace, port, restart).await
    };
    beside_control("A DaemonSet's hostPort", Method::Sleep(5), scenario).await.map(drop)
}

#[tokio::test]
async fn draining_the_node_of_the_leader_and_of_pods_under_a_budget_loses_nothing_and_misses_no_pod() -> Result<()> {
    let leader = operator::leader().await?;
    let drained = cluster::node_of(&leader)?;
    let others: Vec<&str> = nodes::NAMES.into_iter().filter(|node| *node != drained).collect();
    let kubectl = async |arguments: &[&str]| cluster::run(&[&["kubectl"], arguments].concat(), "").await.map(drop);

    // With the other nodes shut, both pods of each app come to the leader's.
    let (ours, control) = tokio::try_join!(Namespace::new("drain"), Namespace::new("control"))?;
    kubectl(&[&["cordon"], &others[..]].concat()).await?;
    let deployed = tokio::try_join!(
        deploy_with_disruption_budget(&ours, Method::Lull),
        deploy_with_disruption_budget(&control, Method::NoHook)
    );
    kubectl(&[&["uncordon"], &others[..]].concat()).await?;
    let (old, control_old) = deployed?;
    let (load, control_load) = tokio::try_join!(
        load_from(others[0], &ours, stream(30.0, 3000)),
        load_from(others[0], &control, stream(30.0, 3000))
    )?;

    let drain = ["drain", drained, "--delete-emptydir-data", "--ignore-daemonsets", "--force", "--timeout=180s"];
    let missed = missed_during(kubectl(&drain)).await;
    kubectl(&["uncordon", drained]).await?;
    assert_eq!(missed?, 0);
    assert_ne!(operator::name(&operator::leader().await?), operator::name(&leader));
    ours.ready_pods(2).await?;
    assert!(ours.app_pods().iter().all(operator::is_injected));

    let exits = try_join_all(old.iter().map(|pod| ours.exit_of(pod))).await?;
    let control_exits = try_join_all(control_old.iter().map(|pod| control.exit_of(pod))).await?;
    let (with_lull, without) =
        tokio::try_join!(collect_outcome(load, exits), collect_outcome(control_load, control_exits))?;
    compare("A node's drain", with_lull, Method::NoHook, &without).map(drop)
}

async fn deploy_with_disruption_budget(namespace: &Namespace, method: Method) -> Result<Vec<Value>> {
    namespace.deploy(&method.apply_to(App::plain(&[]).with_replicas(2))).await?;
    namespace.kubectl(&["create", "poddisruptionbudget", "app", "--selector=app=app", "--min-available=1"], "").await?;
    Ok(namespace.app_pods())
}
