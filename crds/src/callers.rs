//! What a policy says of a pod's callers.

use ipnet::{IpNet, Ipv4Net};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, net::IpAddr};

/// The bits that come before the IPv4 address in an IPv4-mapped one.
const MAPPED_PREFIX: u8 = 96;

/// Whether a class of caller is told from clients.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Recognition {
    #[default]
    Recognise,
    Traffic,
}

/// Whether the agent acts on what it knows of a service mesh's traffic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MeshTraffic {
    #[default]
    Recognise,
    Ignore,
}

/// An IP address or a CIDR. It is written back as its author wrote it, so a policy's revision follows its text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Network {
    text: String,
    network: IpNet,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is neither an IP address nor a CIDR: write one such as 10.0.0.7, 10.0.0.0/8 or fd00::/64")]
pub struct InvalidNetwork(String);

impl Network {
    /// An IPv4-mapped network is given as the IPv4 one, which is how the agent sees its callers.
    pub fn get(&self) -> IpNet {
        if let IpNet::V6(network) = self.network
            && let Some(address) = network.addr().to_ipv4_mapped()
            && let Some(prefix) = network.prefix_len().checked_sub(MAPPED_PREFIX)
            && let Ok(network) = Ipv4Net::new(address, prefix)
        {
            return network.trunc().into();
        }
        self.network.trunc()
    }
}

impl TryFrom<String> for Network {
    type Error = InvalidNetwork;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        // Programs differ on whether 010 is eight or ten. `IpNet` would take it, and `IpAddr` doesn't.
        let (address, prefix) =
            text.split_once('/').map_or((&*text, None), |(address, prefix)| (address, Some(prefix)));
        let network = address.parse::<IpAddr>().ok().and_then(|address| match prefix {
            Some(prefix) => IpNet::new(address, prefix.parse().ok()?).ok(),
            None => Some(address.into()),
        });
        match network {
            Some(network) => Ok(Self { text, network }),
            None => Err(InvalidNetwork(text)),
        }
    }
}

impl From<Network> for String {
    fn from(network: Network) -> Self {
        network.text
    }
}

impl JsonSchema for Network {
    fn schema_name() -> Cow<'static, str> {
        "Network".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        // The webhook checks the rest, as a CEL rule would not fit the cost budget of Kubernetes 1.30.
        // The pattern catches a host's name in the chart's values, which no webhook sees.
        json_schema!({"type": "string", "maxLength": 49, "pattern": "^[0-9A-Fa-f:.]+(/[0-9]{1,3})?$"})
    }
}
