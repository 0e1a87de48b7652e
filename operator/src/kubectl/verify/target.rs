//! Where the load goes: a port of a Service that selects the workload's pods.

use crate::{
    connection::Cluster,
    workload::{items, selects, text},
};
use anyhow::{Context, ensure};
use k8s_openapi::api::core::v1::Service;
use kube::api::{ApiResource, ListParams};
use serde_json::Value;

#[derive(clap::Args)]
#[group(id = "target")]
pub struct Options {
    /// Default: the one Service that selects the workload's pods.
    #[arg(long)]
    service: Option<String>,
    /// The Service's port, by name or number. Default: its only one, or the one named http.
    #[arg(long)]
    port: Option<String>,
    /// The path to GET, with any query. Choose one that takes as long as real requests do.
    #[arg(long, default_value = "/")]
    path: String,
    /// Use TLS, and don't verify the certificate.
    #[arg(long)]
    https: bool,
}

impl Options {
    pub async fn url(&self, cluster: &Cluster, workload: &Value) -> anyhow::Result<String> {
        let mut services =
            cluster.list(&ApiResource::erase::<Service>(&()), Some(&cluster.namespace), ListParams::default()).await?;
        services.retain(|service| selects(service, &workload["spec"]["template"]));
        ensure!(!services.is_empty(), "no Service selects the workload's pods");
        let is_wanted = |service: &Value| match &self.service {
            Some(name) => service["metadata"]["name"] == *name,
            None => services.len() == 1 || service["spec"]["clusterIP"] != "None",
        };
        let names = list(services.iter().map(|service| text(&service["metadata"]["name"]).into()));
        let service = only(services.iter().filter(|service| is_wanted(service)))
            .with_context(|| format!("choose a Service with --service: {names}"))?;

        let ports: Vec<&Value> =
            items(&service["spec"]["ports"]).iter().filter(|port| port["protocol"] == "TCP").collect();
        let wanted = self.port.as_deref().or((ports.len() > 1).then_some("http"));
        let matching = ports.iter().filter(|port| {
            wanted.is_none_or(|wanted| port["name"] == wanted || port["port"].as_u64() == wanted.parse().ok())
        });
        let port = only(matching).with_context(|| {
            format!("choose a port with --port: {}", list(ports.iter().map(|port| port["port"].to_string())))
        })?;

        let (scheme, name) = (if self.https { "https" } else { "http" }, text(&service["metadata"]["name"]));
        // A headless Service's name leads straight to the pods.
        let number =
            if service["spec"]["clusterIP"] == "None" { of_pod(&port["targetPort"], workload)? } else { &port["port"] };
        Ok(format!("{scheme}://{name}.{}.svc:{number}/{}", cluster.namespace, self.path.trim_start_matches('/')))
    }
}

fn of_pod<'a>(target: &'a Value, workload: &'a Value) -> anyhow::Result<&'a Value> {
    let mut ports = items(&workload["spec"]["template"]["spec"]["containers"])
        .iter()
        .flat_map(|container| items(&container["ports"]));
    let number = if target.is_number() {
        Some(target)
    } else {
        ports.find(|port| port["name"] == *target).map(|port| &port["containerPort"])
    };
    number.with_context(|| format!("no container has the Service's targetPort {target}"))
}

fn only<T>(mut found: impl Iterator<Item = T>) -> Option<T> {
    found.next().filter(|_| found.next().is_none())
}

fn list(names: impl Iterator<Item = String>) -> String {
    names.collect::<Vec<_>>().join(", ")
}
