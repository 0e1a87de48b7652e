//! Where the load goes: a port of a Service that selects the workload's pods.

use super::protocol::Protocol;
use crate::{
    connection::Cluster,
    workload::{is_headless, items, selects, text},
};
use anyhow::{Context, ensure};
use k8s_openapi::api::core::v1::Service;
use kube::api::{ApiResource, ListParams};
use serde_json::{Value, json};
use std::net::IpAddr;

#[derive(clap::Args)]
#[group(id = "target")]
pub struct Options {
    /// Default: the one Service that selects the workload's pods.
    #[arg(long)]
    service: Option<String>,
    /// The Service's port, by name or number. Default: its only one, or the one named like --protocol or http.
    #[arg(long)]
    port: Option<String>,
    /// Default: what the port's appProtocol, its name or a gRPC probe shows, or else http.
    #[arg(long, value_enum)]
    protocol: Option<Protocol>,
    /// The path to GET, with any query, or the gRPC method to call with an empty message. Choose one that takes as long
    /// as real requests do. Default: /, or gRPC's standard health check.
    #[arg(long)]
    path: Option<String>,
    /// Use TLS, and don't verify the certificate.
    #[arg(long)]
    https: bool,
}

pub struct Target {
    pub url: String,
    pub protocol: Protocol,
    /// For the load's pod. They fix the name of a Service that has a cluster IP, so that no rollout is blamed for DNS.
    pub host_aliases: Vec<Value>,
}

impl Options {
    pub async fn find(&self, cluster: &Cluster, workload: &Value) -> anyhow::Result<Target> {
        let mut services =
            cluster.list(&ApiResource::erase::<Service>(&()), Some(&cluster.namespace), ListParams::default()).await?;
        services.retain(|service| selects(service, &workload["spec"]["template"]));
        let service = self.choose_service(&services)?;
        let port = self.choose_port(service)?;

        let scheme = if self.https { "https" } else { "http" };
        let host = format!("{}.{}.svc", text(&service["metadata"]["name"]), cluster.namespace);
        // A headless Service's name leads straight to the pods, so the port is theirs.
        let number = if is_headless(service) { container_port(&port["targetPort"], workload)? } else { &port["port"] };
        let cluster_ip = text(&service["spec"]["clusterIP"]).parse::<IpAddr>().ok();
        let pod_port = container_port(&port["targetPort"], workload).ok();
        let protocol =
            self.protocol.unwrap_or_else(|| Protocol::of_port(port, pod_port, &workload["spec"]["template"]["spec"]));
        let path = self.path.as_deref().unwrap_or(protocol.usual_path());
        Ok(Target {
            protocol,
            url: format!("{scheme}://{host}:{number}/{}", path.trim_start_matches('/')),
            host_aliases: cluster_ip.iter().map(|ip| json!({"ip": ip, "hostnames": [host]})).collect(),
        })
    }

    fn choose_service<'a>(&self, services: &'a [Value]) -> anyhow::Result<&'a Value> {
        ensure!(!services.is_empty(), "no Service selects the workload's pods");
        let matching = services.iter().filter(|service| match &self.service {
            Some(name) => service["metadata"]["name"] == *name,
            None => services.len() == 1 || !is_headless(service),
        });
        let names: Vec<&str> = services.iter().map(|service| text(&service["metadata"]["name"])).collect();
        exactly_one(matching).with_context(|| format!("choose a Service with --service: {}", names.join(", ")))
    }

    fn choose_port<'a>(&self, service: &'a Value) -> anyhow::Result<&'a Value> {
        let ports: Vec<&Value> =
            items(&service["spec"]["ports"]).iter().filter(|port| port["protocol"] == "TCP").collect();
        let matching = ports.iter().copied().filter(|port| match self.port.as_deref() {
            Some(wanted) => port["name"] == wanted || port["port"].as_u64() == wanted.parse().ok(),
            None => ports.len() == 1 || port["name"] == self.protocol.unwrap_or(Protocol::Http).name(),
        });
        let numbers: Vec<String> = ports.iter().map(|port| port["port"].to_string()).collect();
        exactly_one(matching).with_context(|| format!("choose a port with --port: {}", numbers.join(", ")))
    }
}

/// The number that a Service's `targetPort` stands for in the workload's pods.
fn container_port<'a>(target: &'a Value, workload: &'a Value) -> anyhow::Result<&'a Value> {
    if target.is_number() {
        return Ok(target);
    }
    let containers = items(&workload["spec"]["template"]["spec"]["containers"]);
    let mut ports = containers.iter().flat_map(|container| items(&container["ports"]));
    let named = ports.find(|port| port["name"] == *target);
    Ok(&named.with_context(|| format!("no container has the Service's targetPort {target}"))?["containerPort"])
}

fn exactly_one<T>(mut found: impl Iterator<Item = T>) -> Option<T> {
    let first = found.next()?;
    found.next().is_none().then_some(first)
}
