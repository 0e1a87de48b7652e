//! The callers and connections that a report names.

use crate::Caller;
use serde::{Deserialize, Serialize};
use std::{
    fmt,
    net::{IpAddr, SocketAddr},
};

/// Someone who calls the pod, in as much detail as the report has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Party {
    Caller(Caller),
    Connection(ClientConnection),
    /// A caller of which only the address matters. It is after `Caller` because serde takes the first variant
    /// that fits.
    Host {
        address: IpAddr,
    },
    /// What a report of format 1 says instead. These words are for people, and must not be parsed.
    Words(String),
}

/// One caller's connection to the pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClientConnection {
    pub peer: SocketAddr,
    /// The pod's port.
    pub port: u16,
}

impl Party {
    /// `None` for the words of format 1.
    pub fn address(&self) -> Option<IpAddr> {
        match self {
            Self::Caller(Caller { address, .. }) | Self::Host { address } => Some(*address),
            Self::Connection(connection) => Some(connection.peer.ip()),
            Self::Words(_) => None,
        }
    }
}

impl From<Caller> for Party {
    fn from(caller: Caller) -> Self {
        Self::Caller(caller)
    }
}

impl From<ClientConnection> for Party {
    fn from(connection: ClientConnection) -> Self {
        Self::Connection(connection)
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Caller(caller) => caller.fmt(f),
            Self::Connection(connection) => connection.fmt(f),
            Self::Host { address } => address.fmt(f),
            Self::Words(words) => f.write_str(words),
        }
    }
}

impl fmt::Display for ClientConnection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} to :{}", self.peer, self.port)
    }
}
