//! The proxy under the chart's `agent.redirect`, on a dual-stack node that enforces NetworkPolicies.

#![cfg(test)]

mod by_name;
mod connections;
mod rollouts;
mod stops;
mod verify;

use anyhow::Result;
use lull_e2e::{
    App, Namespace, merged,
    protocols::{self, Manner, Protocol, Server},
    rows::Row,
};
use serde_json::{Value, json};

const PROXIED: &str = "proxied";

/// A namespace that allows the redirect's container, with the policy `PROXIED`.
async fn namespace(purpose: &str) -> Result<Namespace> {
    let namespace = Namespace::privileged(purpose, &json!({})).await?;
    namespace.set_policy(PROXIED, &json!({"proxy": [{"port": 8080}]})).await?;
    Ok(namespace)
}

/// A real server that exits at once on SIGTERM, and whose port has no name.
fn blunt(server: Server, protocol: Protocol) -> Row {
    let mut row = protocols::row("redirect", server, protocol, Manner::Blunt);
    let probe = &mut row.app.deployment["spec"]["template"]["spec"]["containers"][0]["readinessProbe"];
    if let Some(http_get) = probe.get_mut("httpGet") {
        http_get["port"] = json!(8080);
    }
    Row { app: row.app.with_container(&json!({"ports": [{"containerPort": 8080}]})), ..row }
}

/// Like `Namespace::deploy`, but the Services give the port's number. The Service `app-v6` has only IPv6.
async fn deploy(namespace: &Namespace, app: &App) -> Result<Value> {
    let [deployment, service, headless] = app.objects();
    let ipv6 = merged(service.clone(), &json!({"metadata": {"name": "app-v6"}, "spec": {"ipFamilies": ["IPv6"]}}));
    for service in [service, headless, ipv6] {
        namespace.apply(&merged(service, &json!({"spec": {"ports": [{"port": 8080, "targetPort": 8080}]}}))).await?;
    }
    namespace.apply(&deployment).await?;
    namespace.ready_pods(deployment["spec"]["replicas"].as_u64().unwrap_or(1)).await
}

async fn status(namespace: &Namespace) -> Result<String> {
    Ok(lull_e2e::operator::plugin(&["status", "-n", &namespace.name], "").await?.1)
}
