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

    /// The agent registers the pod with this Nacos server. Required, or another kind.
    pub nacos: Option<Nacos>,

    /// A Spring Cloud app registers itself, and the agent sets its status through the
    /// serviceregistry endpoint. Required, or another kind.
    pub actuator: Option<Actuator>,

    /// A Dubbo provider registers itself, and the agent takes it online and offline through its
    /// QoS port. Required, or another kind.
    pub dubbo: Option<Dubbo>,

    /// How long callers may go on using an entry that has gone. A duration with its unit (ms, s, m
    /// or h). Default: 35s for consul, zookeeper and actuator.consul, 40s for nacos, 95s for eureka and
    /// any other actuator, 5s for dubbo.
    pub caller_lag: Option<Duration>,

    /// The time over which the weight of an entry that the agent owns rises from a hundredth to all
    /// of it, after each start of the app. A duration with its unit (ms, s, m or h). Default: none.
    pub ramp: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// For consul the URL of one server or agent, such as http://consul-server-0.consul-server:8500,
    /// for eureka one such as http://eureka:8761/eureka,
    /// for nacos one such as http://nacos:8848, and for zookeeper host:port, with an optional root
    /// path in place of /services. Separate several servers with commas, except for consul.
    /// $(HOST_IP) is the node's address. Required.
    #[schemars(length(min = 1, max = 1024))]
    pub address: String,

    /// The name that callers look up. Required.
    #[schemars(regex(pattern = r"^[A-Za-z0-9][-A-Za-z0-9_.]{0,127}$"))]
    pub service: String,

    /// The port to register, as a name or a number. Default: the first in spec.ports, else the
    /// app's first.
    pub port: Option<Port>,

    /// Metadata to register with the entry. Its weight, 100 if unset, is where a ramp ends, except in
    /// nacos. Default: none.
    pub metadata: Option<BTreeMap<String, String>>,

    /// For consul, tags to register. Default: none.
    #[schemars(length(max = 32))]
    pub tags: Option<Vec<String>>,

    #[serde(flatten)]
    pub access: Access,

    /// Settings for TLS. For zookeeper they turn it on, and need ca. Default: the public roots.
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Nacos {
    #[serde(flatten)]
    pub entry: Entry,

    /// The namespace's ID, which may differ from its name. Default: public.
    #[schemars(regex(pattern = r"^[-A-Za-z0-9_]{0,128}$"))]
    pub namespace: Option<String>,

    /// The service's group. Default: DEFAULT_GROUP.
    #[schemars(regex(pattern = r"^[-A-Za-z0-9_.:]{1,128}$"))]
    pub group: Option<String>,

    /// The instance's cluster. Default: DEFAULT.
    #[schemars(regex(pattern = r"^[-A-Za-z0-9_]{1,64}$"))]
    pub cluster: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Access {
    /// A bearer token, such as Consul's ACL token. Not for zookeeper. Default: none.
    pub token: Option<SecretKeyRef>,

    /// A user name, for HTTP basic or ZooKeeper digest authentication, or a Nacos login.
    /// Default: none.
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

    /// The Consul agent that the app registers with, and the service that it registers. The agent
    /// then hides the entry in Consul itself, since the endpoint can't. Default: none.
    pub consul: Option<Entry>,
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
    Nacos(&'a Nacos),
    Actuator(&'a Actuator),
    Dubbo(&'a Dubbo),
}

/// How long Spring's load balancer caches an entry.
const SPRING_LAG: time::Duration = time::Duration::from_secs(35);
/// Spring's cache lies behind those of the Eureka client and the Eureka server.
const EUREKA_LAG: time::Duration = time::Duration::from_secs(95);
/// Spring's cache lies behind the server's push to its client.
const NACOS_LAG: time::Duration = time::Duration::from_secs(40);
const DUBBO_LAG: time::Duration = time::Duration::from_secs(5);

impl Registry {
    /// `None` if the policy sets no kind that this release knows.
    pub fn kind(&self) -> Option<RegistryKind<'_>> {
        self.kind_fields().into_iter().find_map(|(_, kind)| kind)
    }

    pub fn caller_lag(&self) -> time::Duration {
        let usual = match self.kind() {
            Some(RegistryKind::Consul(_) | RegistryKind::Zookeeper(_)) => SPRING_LAG,
            Some(RegistryKind::Actuator(Actuator { consul: Some(_), .. })) => SPRING_LAG,
            Some(RegistryKind::Nacos(_)) => NACOS_LAG,
            // Where the registry is unknown, the longest lag is the safe one.
            Some(RegistryKind::Eureka(_) | RegistryKind::Actuator(_)) | None => EUREKA_LAG,
            Some(RegistryKind::Dubbo(_)) => DUBBO_LAG,
        };
        self.caller_lag.map_or(usual, Duration::get)
    }

    /// The name and value of each field that selects a kind. A new field doesn't compile until it is named here.
    fn kind_fields(&self) -> [(&'static str, Option<RegistryKind<'_>>); 6] {
        let Self { consul, eureka, zookeeper, nacos, actuator, dubbo, caller_lag: _, ramp: _ } = self;
        [
            ("consul", consul.as_ref().map(RegistryKind::Consul)),
            ("eureka", eureka.as_ref().map(RegistryKind::Eureka)),
            ("zookeeper", zookeeper.as_ref().map(RegistryKind::Zookeeper)),
            ("nacos", nacos.as_ref().map(RegistryKind::Nacos)),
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
            let is_absent = match kind.split_once('.') {
                Some((parent, _)) => format!("!has(self.{parent}) || !has(self.{kind})"),
                None => format!("!has(self.{kind})"),
            };
            add_rule(schema, &format!("{is_absent} || {rule}"), &format!("{kind}: {message}"));
        }
    };
    let with_address = ["consul", "eureka", "zookeeper", "nacos", "actuator.consul"];
    let with_login = ["consul", "eureka", "zookeeper", "nacos", "actuator", "actuator.consul"];
    require(&with_login, "has(it.username) == has(it.password)", "write both username and password, or neither");
    require(&with_login, "!(has(it.token) && has(it.username))", "write a token or a username, not both");
    require(
        &with_address,
        "!it.address.contains('@')",
        "an address shows in the pod's spec: put credentials in username and password",
    );
    require(
        &["consul", "actuator.consul"],
        "it.address.matches('^https?://[^, ]+$')",
        "write address as one URL, such as http://consul-server-0.consul-server:8500",
    );
    require(
        &["eureka"],
        "it.address.matches('^https?://[^, ]+(, ?https?://[^, ]+)*$')",
        "write address as URLs, such as http://eureka:8761/eureka",
    );
    require(
        &["nacos"],
        "it.address.matches('^https?://[^, ]+(, ?https?://[^, ]+)*$')",
        "write address as URLs, such as http://nacos:8848",
    );
    require(
        &["consul", "eureka", "nacos", "actuator.consul"],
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
    require(&["eureka", "zookeeper", "nacos"], "!has(it.tags)", "only consul has tags: write metadata");
    require(&["actuator.consul"], "!has(it.tags) && !has(it.metadata)", "the app sets its own tags and metadata");
    require(
        &["actuator"],
        "!has(it.consul) || !(has(it.port) || has(it.path) || has(it.scheme) || has(it.token) || has(it.username))",
        "with consul the endpoint is not called: move its other fields under consul, or remove them",
    );
    require(
        &["nacos"],
        "!has(self.ramp) || !has(it.metadata) || !('weight' in it.metadata)",
        "a ramp ends at Nacos's own weight of 1, so remove metadata.weight",
    );
    require(&["actuator", "dubbo"], "!has(self.ramp)", "the app owns this entry and its weight, so remove ramp");
    require(
        &["consul", "eureka", "zookeeper"],
        "!has(self.ramp) || !has(it.metadata) || !('weight' in it.metadata) || it.metadata['weight'].matches('^[1-9][0-9]{1,3}$')",
        "with ramp, write metadata.weight as a whole number from 10 to 9999",
    );
}
