//! The checks that a start or a stop can wait for.

use crate::{
    Duration, Exec, Port, Request,
    request::HOST,
    schema::{add_rule, exactly_one_of},
};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = |schema: &mut Schema| exactly_one_of(schema, &["httpGet", "tcpSocket", "grpc", "exec", "metric"]))]
pub struct Check {
    /// Passes on a status from 200 to 399. Required, or another kind.
    pub http_get: Option<Request>,

    /// Passes if a connection opens. Required, or another kind.
    pub tcp_socket: Option<TcpSocket>,

    /// Passes if the standard gRPC health service says SERVING. Required, or another kind.
    pub grpc: Option<Grpc>,

    /// Passes if a command in the app's container exits with 0. Required, or another kind.
    pub exec: Option<Exec>,

    /// Passes if a Prometheus metric is within its bounds. Required, or another kind.
    pub metric: Option<Metric>,

    /// The limit of one try. A duration with its unit (ms, s, m or h). Default: 5s.
    #[schemars(transform = crate::duration::in_a_list)]
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TcpSocket {
    /// A host name or an IP address. Default: the pod's address.
    #[schemars(regex(pattern = HOST))]
    pub host: Option<String>,

    /// The port, as a name or a number. Default: the first in spec.ports, else the app's first.
    pub port: Option<Port>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Grpc {
    #[serde(flatten)]
    pub address: TcpSocket,

    /// The service to ask about. Default: the server as a whole.
    #[schemars(length(max = 256))]
    pub service: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = |schema: &mut Schema| add_rule(schema, "has(self.atLeast) || has(self.atMost)", "write atLeast, atMost or both"))]
pub struct Metric {
    /// The metric's name, without labels. The page to read it from is /metrics unless path is set. Required.
    #[schemars(regex(pattern = r"^[A-Za-z_:][A-Za-z0-9_:]{0,255}$"))]
    pub name: String,

    /// Labels that a series must have. The series that match are summed. Default: any.
    pub labels: Option<BTreeMap<String, String>>,

    /// The least that passes. Required, or atMost.
    pub at_least: Option<f64>,

    /// The most that passes. Required, or atLeast.
    pub at_most: Option<f64>,

    #[serde(flatten)]
    pub source: Request,
}

impl Check {
    pub fn timeout(&self) -> time::Duration {
        self.timeout.map_or(time::Duration::from_secs(5), Duration::get)
    }
}
