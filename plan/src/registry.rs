//! The service registry that a pod is listed in.

use crate::{Http, Secret};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

/// How long a stop waits for the pod to be out of its registry. The agent goes on trying after that.
pub const DEREGISTRATION_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Registry {
    Consul(Entry),
    Eureka(Entry),
    Zookeeper(Entry),
    /// The endpoint that tells a Spring Cloud app, and the credentials for it.
    Actuator(Http, Access),
    /// The QoS port.
    Dubbo(u16),
}

impl Registry {
    /// `None` where the app registers itself.
    pub fn entry(&self) -> Option<&Entry> {
        match self {
            Self::Consul(entry) | Self::Eureka(entry) | Self::Zookeeper(entry) => Some(entry),
            Self::Actuator(..) | Self::Dubbo(_) => None,
        }
    }
}

/// An entry that the agent owns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// Of the registry. `$(HOST_IP)` in it stands for the node's address.
    pub address: String,
    pub service: String,
    pub port: u16,
    pub metadata: BTreeMap<String, String>,
    pub tags: Vec<String>,
    pub access: Access,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Access {
    pub token: Option<Secret>,
    /// A user name and its password.
    pub login: Option<(Secret, Secret)>,
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tls {
    /// `None` is the public roots.
    pub ca: Option<Secret>,
    /// A client certificate and its key.
    pub identity: Option<(Secret, Secret)>,
}
