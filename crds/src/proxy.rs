//! The settings of a port whose traffic passes through the agent.

use crate::{Port, schema::add_rule};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = add_rules)]
pub struct Proxy {
    /// A port that a container declares, as a name or a number. Unless it is redirected, it must have
    /// a name, which the proxy takes over. Required.
    pub port: Port,

    /// The proxy's own TCP port, from 1024 to 65535. Default: the first free one above the agent's.
    #[schemars(with = "Option<u16>", range(min = 1024, max = 65535))]
    pub listen_port: Option<NonZeroU16>,

    /// Auto tells HTTP/1, cleartext HTTP/2 and anything else by a connection's first bytes. HTTP
    /// refuses anything else, and TCP passes every connection through untouched. Default: Auto, or
    /// HTTP with XForwardedFor.
    pub protocol: Option<Protocol>,

    /// How the app hears the caller's address: XForwardedFor appends it to that header, and
    /// ProxyProtocol begins each connection with a PROXY line (version 1). Default: it doesn't.
    pub client_address: Option<ClientAddress>,

    /// Paths whose requests are not traffic, such as health checks and scrapes. A final * matches
    /// any rest. Default: none.
    #[schemars(length(max = 32), inner(length(max = 256), regex(pattern = r"^/[^?#* ]*[*]?$")))]
    pub ignore_paths: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Protocol {
    Auto,
    #[serde(rename = "HTTP")]
    Http,
    #[serde(rename = "TCP")]
    Tcp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ClientAddress {
    XForwardedFor,
    ProxyProtocol,
}

fn add_rules(schema: &mut Schema) {
    // A connection that passed through unread could carry an X-Forwarded-For that the caller made up.
    add_rule(
        schema,
        "!has(self.clientAddress) || self.clientAddress != 'XForwardedFor' || !has(self.protocol) || self.protocol == 'HTTP'",
        "XForwardedFor needs protocol HTTP: remove protocol, or use ProxyProtocol",
    );
    add_rule(
        schema,
        "!has(self.ignorePaths) || !has(self.protocol) || self.protocol != 'TCP'",
        "under protocol TCP no path is read: remove one of the two",
    );
}
