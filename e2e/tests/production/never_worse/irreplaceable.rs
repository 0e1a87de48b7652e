//! Pods whose successor can't start until they have gone, under busy keep-alive clients and a blocked request.

use anyhow::Result;
use lull_e2e::{
    App, Load, Namespace, merged,
    never_worse::{blocked, compare, pooled, settled_load},
    operator::is_injected,
    stream,
};
use lull_fixture::Stream;
use serde_json::{Value, json};
use std::{
    sync::atomic::{AtomicU16, Ordering},
    time::Duration,
};

const NEW_CLIENTS_A_SECOND: f64 = 4.0;

/// Deletes the pod behind a Service with these fields, and returns for how long new clients were refused.
async fn outage(namespace: &Namespace, app: &App, service: &Value) -> Result<Duration> {
    let spec = merged(json!({"selector": {"app": "app"}, "ports": [{"port": 8080}]}), service);
    namespace
        .apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "only"}, "spec": spec}))
        .await?;
    namespace.deploy(app).await?;
    let pod = namespace.app_pods().into_iter().min_by_key(|pod| pod["metadata"]["name"].to_string()).unwrap();
    let _old_clients = settled_load(namespace, &[pooled("only"), blocked("only")]).await?;
    let fresh = Stream { host: "only".into(), ..stream(NEW_CLIENTS_A_SECOND, 0) };
    let new_clients = Load::start_with(namespace, &[fresh], &json!({"metadata": {"name": "new-clients"}})).await?;
    new_clients.answered(20).await?;

    let exit = namespace.end(&pod).await?;
    if is_injected(&pod) {
        println!("{}: {:?}", namespace.name, exit.report()?);
    }
    namespace.ready_pods(app.deployment["spec"]["replicas"].as_u64().unwrap_or(1)).await?;
    new_clients.answered(8).await?;
    Ok(Duration::from_secs_f64(new_clients.stop().await?.failed as f64 / NEW_CLIENTS_A_SECOND))
}

#[tokio::test]
async fn the_primary_of_two() -> Result<()> {
    let service = json!({"selector": {"statefulset.kubernetes.io/pod-name": "app-0"}});
    let app = App::plain(&[]).stateful().with_replicas(2);
    let outages = compare("primary", async |namespace| outage(namespace, &app, &service).await).await?;
    outages.ensure_at_most_more(6, "a primary refused new clients", |outage| *outage)
}

#[tokio::test]
async fn a_nodes_collector() -> Result<()> {
    let app = App::plain(&[]).with(&json!({"kind": "DaemonSet", "spec": {"replicas": null, "strategy": null}}));
    let service = json!({"internalTrafficPolicy": "Local"});
    let outages = compare("collector", async |namespace| outage(namespace, &app, &service).await).await?;
    outages.ensure_at_most_more(6, "a node's collector refused new clients", |outage| *outage)
}

#[tokio::test]
async fn one_replica_with_a_host_port() -> Result<()> {
    let next_port = AtomicU16::new(18_080);
    let outages = compare("host-port", async |namespace| {
        let port =
            json!({"name": "http", "containerPort": 8080, "hostPort": next_port.fetch_add(1, Ordering::Relaxed)});
        outage(namespace, &App::plain(&[]).with_container(&json!({"ports": [port]})), &json!({})).await
    });
    outages.await?.ensure_at_most_more(6, "a pod with a host port refused new clients", |outage| *outage)
}
