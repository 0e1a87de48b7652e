//! The `registry` of a policy.

use crate::{
    duration::Duration,
    port::Port,
    request::{Scheme, SecretKeyRef},
    schema::{add_rule, both_or_neither, exactly_one_of},
};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = add_registry_rules)]
pub struct Registry {
    /// The agent registers the pod with this Consul agent. Required, or another kind.
    pub consul: Option<Entry>,

    /// The agent registers the pod with this Eureka server. Required, or another kind.
    pub eureka: Option<Entry>,

    /// The agent registers the pod in ZooKeeper, in Curator's format. Required, or another kind.
    pub zookeeper: Option<Entry>,

    /// A Spring Cloud app registers itself, and the agent sets its status through the
    /// serviceregistry endpoint. Required, or another kind.
    pub actuator: Option<Actuator>,

    /// A Dubbo provider registers itself, and the agent takes it online and offline through its
    /// QoS port. Required, or another kind.
    pub dubbo: Option<Dubbo>,

    /// How long callers may go on using an entry that has gone. A duration with its unit (ms, s, m
    /// or h). Default: 35s for consul and zookeeper, 95s for eureka and actuator, 5s for dubbo.
    pub caller_lag: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// For consul a URL such as http://consul:8500, for eureka one such as http://eureka:8761/eureka,
    /// and for zookeeper host:port, with an optional root path in place of /services. Separate
    /// several eureka or zookeeper servers with commas. $(HOST_IP) is the node's address. Required.
    #[schemars(length(min = 1, max = 1024))]
    pub address: String,

    /// The name that callers look up. Required.
    #[schemars(regex(pattern = r"^[A-Za-z0-9][-A-Za-z0-9_.]{0,127}$"))]
    pub service: String,

    /// The port to register, as a name or a number. Default: the first in spec.ports, else the
    /// app's first.
    pub port: Option<Port>,

    /// Metadata to register with the entry. Default: none.
    pub metadata: Option<BTreeMap<String, String>>,

    /// For consul, tags to register. Default: none.
    #[schemars(length(max = 32))]
    pub tags: Option<Vec<String>>,

    #[serde(flatten)]
    pub access: Access,

    /// Settings for TLS. For zookeeper they turn it on, and need ca. Default: the public roots.
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Access {
    /// A bearer token, such as Consul's ACL token. Not for zookeeper. Default: none.
    pub token: Option<SecretKeyRef>,

    /// A user name, for HTTP basic or ZooKeeper digest authentication. Default: none.
    pub username: Option<SecretKeyRef>,

    /// That user's password. Default: none.
    pub password: Option<SecretKeyRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = |schema: &mut Schema| both_or_neither(schema, ["certificate", "key"]))]
pub struct Tls {
    /// The CA to trust, as PEM. Default: the public roots.
    pub ca: Option<SecretKeyRef>,

    /// A client certificate, as PEM. Default: none.
    pub certificate: Option<SecretKeyRef>,

    /// That certificate's key, as PEM. Default: none.
    pub key: Option<SecretKeyRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Actuator {
    /// The management port, as a name or a number. Default: the first in spec.ports, else the app's
    /// first.
    pub port: Option<Port>,

    /// The endpoint's path. Default: /actuator/serviceregistry.
    #[schemars(length(max = 2048))]
    pub path: Option<String>,

    /// HTTP or HTTPS. Default: HTTP.
    pub scheme: Option<Scheme>,

    #[serde(flatten)]
    pub access: Access,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dubbo {
    /// The QoS port, as a name or a number. Default: 22222.
    pub port: Option<Port>,
}

/// The one kind that a `Registry` sets. Match on it without `_`, so that a new kind doesn't compile until it is handled.
#[derive(Clone, Copy, Debug)]
pub enum RegistryKind<'a> {
    Consul(&'a Entry),
    Eureka(&'a Entry),
    Zookeeper(&'a Entry),
    Actuator(&'a Actuator),
    Dubbo(&'a Dubbo),
}

/// How long Spring's load balancer caches an entry.
const SPRING_LAG: time::Duration = time::Duration::from_secs(35);
/// Spring's cache lies behind those of the Eureka client and the Eureka server.
const EUREKA_LAG: time::Duration = time::Duration::from_secs(95);
const DUBBO_LAG: time::Duration = time::Duration::from_secs(5);

impl Registry {
    /// `None` if the policy sets no kind that this release knows.
    pub fn kind(&self) -> Option<RegistryKind<'_>> {
        self.kind_fields().into_iter().find_map(|(_, kind)| kind)
    }

    pub fn caller_lag(&self) -> time::Duration {
        let usual = match self.kind() {
            Some(RegistryKind::Consul(_) | RegistryKind::Zookeeper(_)) => SPRING_LAG,
            // Where the registry is unknown, the longest lag is the safe one.
            Some(RegistryKind::Eureka(_) | RegistryKind::Actuator(_)) | None => EUREKA_LAG,
            Some(RegistryKind::Dubbo(_)) => DUBBO_LAG,
        };
        self.caller_lag.map_or(usual, Duration::get)
    }

    /// The name and value of each field that selects a kind. A new field doesn't compile until it is named here.
    fn kind_fields(&self) -> [(&'static str, Option<RegistryKind<'_>>); 5] {
        let Self { consul, eureka, zookeeper, actuator, dubbo, caller_lag: _ } = self;
        [
            ("consul", consul.as_ref().map(RegistryKind::Consul)),
            ("eureka", eureka.as_ref().map(RegistryKind::Eureka)),
            ("zookeeper", zookeeper.as_ref().map(RegistryKind::Zookeeper)),
            ("actuator", actuator.as_ref().map(RegistryKind::Actuator)),
            ("dubbo", dubbo.as_ref().map(RegistryKind::Dubbo)),
        ]
    }
}

fn add_registry_rules(schema: &mut Schema) {
    exactly_one_of(schema, &Registry::default().kind_fields().map(|(name, _)| name));
    // In a rule, `it` stands for the field of each of the kinds in turn.
    let mut require = |kinds: &[&str], rule: &str, message: &str| {
        for kind in kinds {
            let rule = rule.replace("it.", &format!("self.{kind}."));
            add_rule(schema, &format!("!has(self.{kind}) || {rule}"), &format!("{kind}: {message}"));
        }
    };
    let with_address = ["consul", "eureka", "zookeeper"];
    let with_login = ["consul", "eureka", "zookeeper", "actuator"];
    require(&with_login, "has(it.username) == has(it.password)", "write both username and password, or neither");
    require(&with_login, "!(has(it.token) && has(it.username))", "write a token or a username, not both");
    require(
        &with_address,
        "!it.address.contains('@')",
        "an address shows in the pod's spec: put credentials in username and password",
    );
    require(
        &["consul"],
        "it.address.matches('^https?://[^, ]+$')",
        "write address as one URL, such as http://consul:8500",
    );
    require(
        &["eureka"],
        "it.address.matches('^https?://[^, ]+(, ?https?://[^, ]+)*$')",
        "write address as URLs, such as http://eureka:8761/eureka",
    );
    require(
        &["consul", "eureka"],
        "!has(it.tls) || !it.address.contains('http://')",
        "with tls, the address must begin with https://",
    );
    require(
        &["zookeeper"],
        "it.address.matches('^[^/]+:[0-9]+(/[^/]+)*$')",
        "write address as host:port, such as zookeeper:2181",
    );
    require(&["zookeeper"], "!has(it.tls) || has(it.tls.ca)", "write tls.ca");
    require(&["zookeeper"], "!has(it.token)", "write username and password in place of token");
    require(&["eureka", "zookeeper"], "!has(it.tags)", "only consul has tags: write metadata");
}
