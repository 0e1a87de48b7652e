//! Eureka's REST interface.

use super::{Registry, rest::Rest};
use crate::steps::Tools;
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
    pub fn new(entry: Entry, tools: Tools) -> Self {
        Self { app: entry.service.to_uppercase(), id: tools.facts.instance.clone(), rest: Rest::new(entry, tools) }
    }

    async fn instance(&mut self, method: Method) -> anyhow::Result<Option<String>> {
        self.rest.call(method, &["apps", &self.app, &self.id], None, None).await
    }
}

impl Registry for Eureka {
    const NAME: &str = "eureka";
    /// The server's self-preservation counts on this.
    const HEARTBEAT: Duration = Duration::from_secs(30);

    async fn enter(&mut self) -> anyhow::Result<()> {
        let (entry, ip) = (&self.rest.entry, self.rest.tools.dialer.pod_ip);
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
            "metadata": entry.metadata,
        }});
        let registered = self.rest.call(Method::POST, &["apps", &self.app], None, Some(instance)).await?;
        registered.context("HTTP status 404: does the address end in /eureka?")?;
        // An override outlives a registration. Clearing it without a value would leave UNKNOWN.
        if !self.is_listed().await? {
            self.rest.call(Method::DELETE, &["apps", &self.app, &self.id, "status"], Some("value=UP"), None).await?;
        }
        Ok(())
    }

    async fn leave(&mut self) -> anyhow::Result<()> {
        self.instance(Method::DELETE).await.map(drop)
    }

    async fn is_listed(&mut self) -> anyhow::Result<bool> {
        let Some(answer) = self.instance(Method::GET).await? else { return Ok(false) };
        let instance = &serde_json::from_str::<Value>(&answer)?["instance"];
        Ok(instance["status"] == "UP" && instance["ipAddr"] == json!(self.rest.tools.dialer.pod_ip))
    }

    /// A heartbeat leaves alone an override that someone has set since.
    async fn renew(&mut self) -> anyhow::Result<bool> {
        Ok(self.instance(Method::PUT).await?.is_some())
    }
}
