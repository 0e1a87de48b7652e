//! A port whose traffic passes through the agent.

use crate::is_default;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProxiedPort {
    /// Only a redirected port may have none.
    pub name: String,
    /// The container that declares the port.
    pub container: String,
    pub app_port: u16,
    pub listen_port: u16,
    /// The pod's kernel redirects the port's connections to `listen_port`. Otherwise that has taken the port's name.
    #[serde(skip_serializing_if = "is_default")]
    pub redirected: bool,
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
