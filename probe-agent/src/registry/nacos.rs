//! An ephemeral instance in Nacos, through the client API of Nacos 3 or the one of Nacos 1 and 2.

use super::{
    interface::Registry,
    nacos_client::{Api, Call, NacosClient},
    weight::Weight,
};
use crate::steps::PodAccess;
use anyhow::{Context, bail};
use http::Method;
use lull_plan::{Entry, NacosScope};
use serde::Deserialize;
use serde_json::json;
use std::{net::IpAddr, time::Duration};

/// The codes in the answer to a heartbeat, in the new API and in the old.
const RENEWED: [u32; 2] = [0, 10200];
const NO_SUCH_INSTANCE: [u32; 2] = [21003, 20404];
/// The weight of an instance that was given none.
const FULL_WEIGHT: f64 = 1.0;
/// r-nacos takes a change to exactly 1 for no change, and keeps a weight in 32 bits.
const ALL_BUT_FULL_WEIGHT: f64 = 0.999_999_9;

pub struct Nacos {
    client: NacosClient,
    instance: Instance,
}

struct Instance {
    entry: Entry,
    scope: NacosScope,
    ip: IpAddr,
    weight: f64,
}

#[derive(Deserialize)]
struct Listing {
    #[serde(alias = "hosts")]
    data: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    ip: String,
    port: u32,
}

#[derive(Deserialize)]
struct Coded {
    code: u32,
}

impl Nacos {
    pub fn new(entry: Entry, scope: NacosScope, pod: PodAccess) -> Self {
        let instance = Instance { entry: entry.clone(), scope, ip: pod.dialer.pod_ip, weight: FULL_WEIGHT };
        Self { client: NacosClient::new(entry, pod), instance }
    }

    async fn register(&mut self, weight: f64) -> anyhow::Result<()> {
        self.instance.weight = weight;
        self.client.call(|api| self.instance.registration(api)).await.map(drop)
    }
}

impl Instance {
    fn service_name(&self, api: Api) -> String {
        match api {
            Api::V3 => self.entry.service.clone(),
            Api::V1 => format!("{}@@{}", self.scope.group, self.entry.service),
        }
    }

    /// A call about the service, with more parameters after those that name it.
    fn of_service(&self, api: Api, method: Method, path: &'static [&str], more: &[(&'static str, String)]) -> Call {
        let names = [
            ("namespaceId", self.scope.namespace.clone()),
            ("groupName", self.scope.group.clone()),
            ("serviceName", self.service_name(api)),
        ];
        Call { method, path, parameters: [&names, more].concat() }
    }

    /// Builds a call about this instance.
    fn of_instance(&self, api: Api, method: Method, path: &'static [&str], more: &[(&'static str, String)]) -> Call {
        let names = [
            ("clusterName", self.scope.cluster.clone()),
            ("ip", self.ip.to_string()),
            ("port", self.entry.port.to_string()),
            ("ephemeral", "true".into()),
        ];
        self.of_service(api, method, path, &[&names, more].concat())
    }

    fn registration(&self, api: Api) -> Call {
        let details = [("weight", self.weight.to_string()), ("metadata", json!(self.entry.metadata).to_string())];
        self.of_instance(api, Method::POST, &[], &details)
    }

    fn heartbeat(&self, api: Api) -> Call {
        match api {
            Api::V3 => self.of_instance(api, Method::POST, &[], &[("heartBeat", "true".into())]),
            // A server that has lost the instance makes it anew from this.
            Api::V1 => {
                let beat = json!({
                    "serviceName": self.service_name(api),
                    "cluster": self.scope.cluster,
                    "ip": self.ip,
                    "port": self.entry.port,
                    "weight": self.weight,
                    "metadata": self.entry.metadata,
                });
                self.of_instance(api, Method::PUT, &["beat"], &[("beat", beat.to_string())])
            }
        }
    }

    fn listing(&self, api: Api) -> Call {
        let cluster = match api {
            Api::V3 => "clusterName",
            Api::V1 => "clusters",
        };
        let filters = [(cluster, self.scope.cluster.clone()), ("healthyOnly", "false".into())];
        self.of_service(api, Method::GET, &["list"], &filters)
    }
}

impl Registry for Nacos {
    const NAME: &str = "nacos";
    /// The server calls an instance unhealthy after 15 s without one, and removes it after 30 s.
    const HEARTBEAT: Duration = Duration::from_secs(5);

    async fn enter(&mut self, weight: Option<Weight>) -> anyhow::Result<()> {
        self.register(weight.map_or(FULL_WEIGHT, Weight::fraction)).await
    }

    async fn reweigh(&mut self, weight: Weight) -> anyhow::Result<()> {
        if weight.fraction() >= FULL_WEIGHT {
            self.register(ALL_BUT_FULL_WEIGHT).await?;
        }
        self.register(weight.fraction()).await
    }

    async fn leave(&mut self) -> anyhow::Result<()> {
        self.client.call(|api| self.instance.of_instance(api, Method::DELETE, &[], &[])).await.map(drop)
    }

    /// The client API can't read one instance, so this reads all of the service's.
    async fn is_listed(&mut self) -> anyhow::Result<bool> {
        let answer = self.client.call(|api| self.instance.listing(api)).await?;
        let listing: Listing = serde_json::from_str(&answer).ok().context("the answer is no list of instances")?;
        let Instance { ip, entry, .. } = &self.instance;
        Ok(listing.data.iter().any(|listed| listed.ip.parse() == Ok(*ip) && listed.port == u32::from(entry.port)))
    }

    async fn renew(&mut self) -> anyhow::Result<bool> {
        let answer = self.client.call(|api| self.instance.heartbeat(api)).await?;
        let Coded { code } = serde_json::from_str(&answer).ok().context("the answer to a heartbeat has no code")?;
        match code {
            _ if RENEWED.contains(&code) => Ok(true),
            _ if NO_SUCH_INSTANCE.contains(&code) => Ok(false),
            _ => bail!("a heartbeat got the code {code}"),
        }
    }
}
