//! Consul, through one of its agents, with a TTL check. An unready pod is removed and not marked
//! critical, because Spring's callers don't filter on health.

use super::{
    interface::Registry,
    rest::Rest,
    weight::{self, Weight},
};
use crate::steps::PodAccess;
use anyhow::Context;
use http::Method;
use lull_plan::Entry;
use serde_json::{Value, json};
use std::time::Duration;

pub struct Consul {
    rest: Rest,
    id: String,
}

impl Consul {
    pub fn new(entry: Entry, pod: PodAccess) -> Self {
        Self { id: pod.info.instance.clone(), rest: Rest::new(entry, pod) }
    }

    async fn call(&mut self, method: Method, path: &[&str], body: Option<Value>) -> anyhow::Result<Option<String>> {
        self.rest.call(method, &[&["v1", "agent"], path].concat(), None, body).await
    }
}

impl Registry for Consul {
    const NAME: &str = "consul";
    const HEARTBEAT: Duration = Duration::from_secs(5);

    async fn enter(&mut self, weight: Option<Weight>) -> anyhow::Result<()> {
        let entry = &self.rest.entry;
        let service = json!({
            "ID": self.id,
            "Name": entry.service,
            "Address": self.rest.pod.dialer.pod_ip,
            "Port": entry.port,
            "Tags": entry.tags,
            "Meta": weight::metadata(entry, weight),
            "Weights": weight.map(|weight| json!({"Passing": weight.whole(entry), "Warning": 1})),
            "Check": {"CheckID": self.id, "Name": "Lull", "TTL": "30s", "Status": "passing", "DeregisterCriticalServiceAfter": "1m"},
        });
        let registered = self.call(Method::PUT, &["service", "register"], Some(service)).await?;
        registered.context("HTTP status 404: is the address Consul's?")?;
        Ok(())
    }

    async fn leave(&mut self) -> anyhow::Result<()> {
        self.call(Method::PUT, &["service", "deregister", &self.id.clone()], None).await.map(drop)
    }

    async fn is_listed(&mut self) -> anyhow::Result<bool> {
        let Some(service) = self.call(Method::GET, &["service", &self.id.clone()], None).await? else {
            return Ok(false);
        };
        // An earlier pod of this name may have left an entry with its own address.
        let address = serde_json::from_str::<Value>(&service)?["Address"].take();
        Ok(address == json!(self.rest.pod.dialer.pod_ip))
    }

    async fn renew(&mut self) -> anyhow::Result<bool> {
        // The entry is read first, because older versions answer a pass of an unknown check with 500.
        if !self.is_listed().await? {
            return Ok(false);
        }
        let passed = self.call(Method::PUT, &["check", "pass", &self.id.clone()], None).await?;
        Ok(passed.is_some())
    }
}
