//! A port whose name the agent has taken over.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProxiedPort {
    pub name: String,
    /// The container that had the name.
    pub container: String,
    pub app_port: u16,
    pub listen_port: u16,
    pub protocol: Protocol,
    pub client_address: Option<ClientAddress>,
    /// A final `*` makes one a prefix.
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
        let matches = |listed: &String| listed.strip_suffix('*').map_or(listed == path, |stem| path.starts_with(stem));
        self.ignore_paths.iter().any(matches)
    }
}
