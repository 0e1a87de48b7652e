//! Busy callers of servers that exit at once, through Services that nobody has edited.

use crate::{PROXIED, blunt, deploy, namespace, status};
use anyhow::{Result, ensure};
use lull_e2e::{
    Load, Namespace,
    protocols::{self, Manner, Protocol, Server},
    rows::Method,
};
use lull_fixture::{Connections, Stream};
use serde_json::json;

/// About a dozen of these are in flight at any moment, so that no control escapes a loss by luck.
fn calls(service: &str, connections: Connections) -> [Stream; 1] {
    [Stream { host: service.into(), connections, ..lull_e2e::stream(30.0, 400) }]
}

async fn after(
    step: impl Future<Output = Result<()>>,
    what: &str,
    namespace: &Namespace,
    load: &Load<'_>,
) -> Result<()> {
    load.answered(150).await?;
    let old = namespace.app_pods();
    step.await?;
    for pod in old {
        println!("{what}: gone after {:.1?}", namespace.exit_of(&pod).await?.took());
    }
    load.answered(30).await?;
    let tally = load.tally().await?;
    ensure!(tally.failed == 0, "{what}: {:?}", tally.failures);
    Ok(())
}

/// The first revision has no Lull, and the rollback goes back to that.
async fn rolls_and_rolls_back(server: Server, protocol: Protocol, service: &str) -> Result<()> {
    let namespace = namespace("rollback").await?;
    let row = blunt(server, protocol);
    deploy(&namespace, &row.app).await?;
    let plain = namespace.app_pods();
    namespace.apply(&row.app.clone().policy(PROXIED).deployment).await?;
    namespace.exit_of(&plain[0]).await?;
    // DNS may still give the address of the pod that had no Lull.
    tokio::time::sleep(std::time::Duration::from_secs(6)).await;
    let load = Load::start_with(&namespace, &calls(service, Connections::Pooled), &row.caller).await?;

    after(async { namespace.roll().await.map(drop) }, "a rollout", &namespace, &load).await?;
    let undo =
        async { namespace.kubectl(&["rollout", "undo", "deployment/app", "--to-revision=1"], "").await.map(drop) };
    after(undo, "a rollback", &namespace, &load).await?;
    ensure!(!lull_e2e::operator::is_injected(&namespace.app_pods()[0]));
    ensure!(namespace.events("ProxyBypassed").await?.is_empty());
    Ok(())
}

/// A pod that has no proxy yet cuts the connections that are kept, so those begin once it is on.
async fn turns_on_and_off(server: Server, protocol: Protocol, service: &str) -> Result<()> {
    let namespace = namespace("on-off").await?;
    let row = blunt(server, protocol);
    let apply = async |policy: &str| namespace.apply(&row.app.clone().policy(policy).deployment).await.map(drop);
    // A gRPC client always keeps its connection, so that server has the proxy from the start.
    let first = if protocol == Protocol::Grpc { Vec::new() } else { calls(service, Connections::Fresh).into() };
    deploy(&namespace, &row.app.clone().policy(if first.is_empty() { PROXIED } else { "default" })).await?;
    let load = Load::start_with(&namespace, &first, &row.caller).await?;
    if !first.is_empty() {
        after(apply(PROXIED), "turning it on", &namespace, &load).await?;
    }
    load.add(&calls(service, Connections::Pooled)).await?;
    after(apply("default"), "turning it off", &namespace, &load).await
}

async fn control_loses(server: Server, protocol: Protocol, service: &str) -> Result<()> {
    let namespace = Namespace::privileged("control", &json!({})).await?;
    let row = blunt(server, protocol);
    deploy(&namespace, &Method::Sleep(5).apply_to(row.app)).await?;
    let load = Load::start_with(&namespace, &calls(service, Connections::Pooled), &row.caller).await?;
    load.answered(100).await?;
    namespace.roll().await?;
    let failed = load.tally().await?.failed;
    println!("the control with sleep 5 lost {failed}");
    ensure!(failed > 0, "the control lost nothing, so this proves nothing");
    Ok(())
}

async fn loses_nothing(server: Server, protocol: Protocol, service: &str) -> Result<()> {
    rolls_and_rolls_back(server, protocol, service).await?;
    turns_on_and_off(server, protocol, service).await?;
    control_loses(server, protocol, service).await
}

#[tokio::test]
async fn node_loses_nothing_through_a_numeric_service() -> Result<()> {
    loses_nothing(Server::Node, Protocol::Pooled, "app").await
}

#[tokio::test]
async fn node_loses_nothing_through_a_headless_service() -> Result<()> {
    loses_nothing(Server::Node, Protocol::Pooled, "app-pods").await
}

#[tokio::test]
async fn node_loses_nothing_over_ipv6() -> Result<()> {
    loses_nothing(Server::Node, Protocol::Pooled, "app-v6").await
}

#[tokio::test]
async fn grpc_go_loses_nothing_through_a_numeric_service() -> Result<()> {
    loses_nothing(Server::Go, Protocol::Grpc, "app").await
}

#[tokio::test]
async fn grpc_go_loses_nothing_through_a_headless_service() -> Result<()> {
    loses_nothing(Server::Go, Protocol::Grpc, "app-pods").await
}

/// The namespace's Pod Security decides the way of each new pod, so that the chart needs no upgrade.
#[tokio::test]
async fn a_grpc_channel_loses_nothing_as_a_named_port_comes_to_be_redirected_and_is_taken_by_name_again() -> Result<()>
{
    let namespace = namespace("both-ways").await?;
    let row = protocols::row("redirect", Server::Go, Protocol::Grpc, Manner::Blunt);
    let enforce = async |level: &str| {
        let label = format!("pod-security.kubernetes.io/enforce={level}");
        namespace.kubectl(&["label", "--overwrite", "namespace", &namespace.name, &label], "").await
    };
    enforce("baseline").await?;
    namespace.deploy(&row.app.policy(PROXIED)).await?;
    let load = Load::start_with(&namespace, &calls("app", Connections::Pooled), &row.caller).await?;
    for (level, way) in [("privileged", "by a redirect"), ("baseline", "by its name")] {
        enforce(level).await?;
        let foretells = status(&namespace).await?.contains("in new pods, the proxy takes port 8080 by its name");
        ensure!(foretells == (level == "baseline"));
        after(async { namespace.roll().await.map(drop) }, way, &namespace, &load).await?;
        let told = status(&namespace).await?;
        ensure!(told.contains(way) && !told.contains("in new pods"), "{told}");
    }
    Ok(())
}
