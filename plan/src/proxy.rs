//! A proxied port. The agent's own port takes over its name, so that Services send their traffic to the agent.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProxiedPort {
    pub name: String,
    /// The container whose port had the name before the agent took it.
    pub container: String,
    pub app_port: u16,
    pub listen_port: u16,
    pub protocol: Protocol,
    pub client_address: Option<ClientAddress>,
    /// Paths whose requests are not traffic. One that ends in `*` is a prefix.
    pub ignore_paths: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protocol {
    #[default]
    Auto,
    Http,
    Tcp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClientAddress {
    XForwardedFor,
    ProxyProtocol,
}

impl ProxiedPort {
    pub fn ignores(&self, path: &str) -> bool {
        self.ignore_paths.iter().any(|ignored| match ignored.strip_suffix('*') {
            Some(prefix) => path.starts_with(prefix),
            None => path == ignored,
        })
    }
}
