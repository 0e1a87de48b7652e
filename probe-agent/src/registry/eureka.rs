//! Eureka's REST interface.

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

pub struct Eureka {
    rest: Rest,
    app: String,
    id: String,
}

impl Eureka {
    pub fn new(entry: Entry, pod: PodAccess) -> Self {
        Self { app: entry.service.to_uppercase(), id: pod.info.instance.clone(), rest: Rest::new(entry, pod) }
    }

    async fn call_instance(&mut self, method: Method) -> anyhow::Result<Option<String>> {
        self.rest.call(method, &["apps", &self.app, &self.id], None, None).await
    }
}

impl Registry for Eureka {
    const NAME: &str = "eureka";
    /// The server assumes this period when it decides whether too many heartbeats are missing.
    const HEARTBEAT: Duration = Duration::from_secs(30);

    async fn enter(&mut self, weight: Option<Weight>) -> anyhow::Result<()> {
        let entry = &self.rest.entry;
        let ip = self.rest.pod.dialer.pod_ip;
        let instance = json!({"instance": {
            "instanceId": self.id,
            "app": self.app,
            "hostName": ip,
            "ipAddr": ip,
            "vipAddress": entry.service,
            "secureVipAddress": entry.service,
            "status": "UP",
            "port": {"$": entry.port, "@enabled": "true"},
            "securePort": {"$": 443, "@enabled": "false"},
            "dataCenterInfo": {"@class": "com.netflix.appinfo.InstanceInfo$DefaultDataCenterInfo", "name": "MyOwn"},
            "leaseInfo": {"renewalIntervalInSecs": Self::HEARTBEAT.as_secs(), "durationInSecs": 3 * Self::HEARTBEAT.as_secs()},
            "metadata": weight::metadata(entry, weight),
        }});
        let registered = self.rest.call(Method::POST, &["apps", &self.app], None, Some(instance)).await?;
        registered.context("HTTP status 404: does the address end in /eureka?")?;
        // A status override that someone has set outlives a registration. Clearing it without a value would leave UNKNOWN.
        if !self.is_listed().await? {
            self.rest.call(Method::DELETE, &["apps", &self.app, &self.id, "status"], Some("value=UP"), None).await?;
        }
        Ok(())
    }

    /// Unlike a registration, this leaves alone a status override that someone has set.
    async fn reweigh(&mut self, weight: Weight) -> anyhow::Result<()> {
        let query = format!("{}={}", weight::METADATA_KEY, weight.whole(&self.rest.entry));
        let changed =
            self.rest.call(Method::PUT, &["apps", &self.app, &self.id, "metadata"], Some(&query), None).await?;
        changed.map(drop).context("the entry has gone")
    }

    async fn leave(&mut self) -> anyhow::Result<()> {
        self.call_instance(Method::DELETE).await.map(drop)
    }

    async fn is_listed(&mut self) -> anyhow::Result<bool> {
        let Some(answer) = self.call_instance(Method::GET).await? else { return Ok(false) };
        let instance = &serde_json::from_str::<Value>(&answer)?["instance"];
        Ok(instance["status"] == "UP" && instance["ipAddr"] == json!(self.rest.pod.dialer.pod_ip))
    }

    /// This only sends a heartbeat, which leaves alone a status override that someone has set since.
    async fn renew(&mut self) -> anyhow::Result<bool> {
        Ok(self.call_instance(Method::PUT).await?.is_some())
    }
}
