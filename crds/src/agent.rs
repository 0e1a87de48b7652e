//! The settings of the sidecar that Lull adds.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, num::NonZeroU16};

/// With a lower limit, in bytes, container runtimes fail to start the agent.
const LEAST_MEMORY: f64 = 12.0 * 1024.0 * 1024.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    /// The TCP port of the agent's /readyz, /livez, /status and /metrics, from 1024 to 65535.
    /// Default: 5855, or the next free port if the pod declares that one.
    #[schemars(with = "Option<u16>", range(min = 1024, max = 65535))]
    pub port: Option<NonZeroU16>,

    /// The agent's requests and limits, used as written. Default: small values that keep the pod's
    /// QoS class and fit the namespace's LimitRanges.
    pub resources: Option<Resources>,

    /// How much the agent logs: error, warn, info or debug. At debug it says why a stop still waits,
    /// and follows each proxied connection. Default: info.
    pub log_level: Option<LogLevel>,

    /// Another image of the agent, to try it on a few workloads. The chart's agent.allowedImages must
    /// list it. Default: the chart's.
    #[schemars(length(min = 1, max = 512), regex(pattern = r"^[A-Za-z0-9][A-Za-z0-9._:/@-]*$"))]
    pub image: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Resources {
    /// What the agent reserves, in Kubernetes quantities, such as cpu: 10m and memory: 16Mi.
    /// Default: none.
    #[schemars(schema_with = "quantities")]
    #[serde(deserialize_with = "or_empty", skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, Quantity>,

    /// The most that the agent may use, in Kubernetes quantities, such as memory: 64Mi. Default: none.
    #[schemars(schema_with = "quantities")]
    #[serde(deserialize_with = "or_empty", skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, Quantity>,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidResources {
    #[error("{resource} is {text:?}: write a quantity such as 10m or 16Mi")]
    NotAQuantity { resource: String, text: String },
    #[error("the request for {resource} is {request}, above its limit of {limit}")]
    RequestAboveLimit { resource: String, request: String, limit: String },
    #[error("the limit of memory is {0}: write at least 12Mi")]
    TooLittleMemory(String),
}

impl Resources {
    /// Refuses amounts that would get every pod refused, or its agent killed.
    /// The CRD can't state these rules within its budget for CEL.
    pub fn check(&self) -> Result<(), InvalidResources> {
        for (name, quantity) in self.requests.iter().chain(&self.limits) {
            let Quantity(text) = quantity;
            let Some(size) = amount(quantity).filter(|&size| size >= 0.0) else {
                return Err(InvalidResources::NotAQuantity { resource: name.clone(), text: text.clone() });
            };
            if let Some(Quantity(limit)) = self.limit_below(name, size) {
                return Err(InvalidResources::RequestAboveLimit {
                    resource: name.clone(),
                    request: text.clone(),
                    limit: limit.clone(),
                });
            }
        }
        if let Some(Quantity(limit)) = self.limit_below("memory", LEAST_MEMORY) {
            return Err(InvalidResources::TooLittleMemory(limit.clone()));
        }
        Ok(())
    }

    /// The limit for the resource `name`, if it has one that is less than `size`.
    fn limit_below(&self, name: &str, size: f64) -> Option<&Quantity> {
        let limit = self.limits.get(name)?;
        if amount(limit)? < size { Some(limit) } else { None }
    }

    pub fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.limits.is_empty()
    }
}

/// The quantity in cores or bytes, or `None` if it is malformed.
pub fn amount(Quantity(text): &Quantity) -> Option<f64> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let factor = match &text[number.len()..] {
        "n" => 1e-9,
        "u" => 1e-6,
        "m" => 1e-3,
        "" => 1.0,
        "k" => 1e3,
        "M" => 1e6,
        "G" => 1e9,
        "T" => 1e12,
        "P" => 1e15,
        "E" => 1e18,
        "Ki" => 1024.0,
        "Mi" => 1024_f64.powi(2),
        "Gi" => 1024_f64.powi(3),
        "Ti" => 1024_f64.powi(4),
        "Pi" => 1024_f64.powi(5),
        "Ei" => 1024_f64.powi(6),
        _ => return None,
    };
    Some(number.parse::<f64>().ok()? * factor)
}

/// Reads null as no amounts.
fn or_empty<'de, D: serde::Deserializer<'de>>(amounts: D) -> Result<BTreeMap<String, Quantity>, D::Error> {
    Option::deserialize(amounts).map(Option::unwrap_or_default)
}

fn quantities(_: &mut SchemaGenerator) -> Schema {
    let quantity = |description: &str| {
        json_schema!({
            "description": description,
            "x-kubernetes-int-or-string": true,
            "minimum": 0,
            "maxLength": 32,
            "pattern": r"^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$",
        })
    };
    json_schema!({
        "type": "object",
        "properties": {
            "cpu": quantity("In cores or millicores, such as 10m. Default: none."),
            "memory": quantity("In bytes, such as 16Mi. Default: none."),
            "ephemeral-storage": quantity("In bytes, such as 16Mi. Default: none."),
        },
    })
}
