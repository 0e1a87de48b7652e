//! Opens the agent's outgoing connections, and records each as its own.

use super::{
    lookup::Lookup,
    own_sockets::{Call, Claim, OwnSockets},
};
use crate::runtime::blocking;
use anyhow::Context;
use lull_plan::Address;
use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
};
use tokio::net::{TcpSocket, TcpStream};

/// The connection was refused. The app has not seen this try, so it costs nothing to make another soon.
#[derive(Debug, thiserror::Error)]
#[error("nothing listens on {0}")]
pub struct Refused(String);

#[derive(Clone)]
pub struct Dialer {
    pub pod_ip: IpAddr,
    pub own: OwnSockets,
}

impl Dialer {
    /// The host and port as they stand in a URL. No host means the pod.
    pub fn authority(&self, address: &Address) -> String {
        let host = address.host.clone().unwrap_or_else(|| self.pod_ip.to_string());
        if host.contains(':') { format!("[{host}]:{}", address.port) } else { format!("{host}:{}", address.port) }
    }

    /// The caller keeps the claim for as long as the connection.
    pub async fn connect(&self, address: &Address) -> anyhow::Result<(TcpStream, Claim)> {
        self.connect_by(None, address).await
    }

    pub(super) fn keep_looking_up(&self, address: &Address) -> Lookup {
        let authority = self.authority(address);
        Lookup::start(move || resolve(authority.clone()))
    }

    /// Like `connect`, but a `lookup` of this address saves it one of its own.
    pub(super) async fn connect_by(
        &self,
        lookup: Option<&Lookup>,
        address: &Address,
    ) -> anyhow::Result<(TcpStream, Claim)> {
        let authority = self.authority(address);
        let targets = match lookup {
            Some(lookup) => lookup.addresses().await,
            None => resolve(authority.clone()).await.map_err(Into::into),
        };
        let mut failure = io::Error::from(io::ErrorKind::NotFound);
        for target in targets.with_context(|| format!("resolving {authority}"))? {
            match self.connect_to(target).await {
                Ok(connected) => return Ok(connected),
                Err(error) => failure = error,
            }
        }
        match failure.kind() {
            io::ErrorKind::ConnectionRefused => Err(Refused(authority).into()),
            _ => Err(anyhow::Error::new(failure).context(format!("connecting to {authority}"))),
        }
    }

    async fn connect_to(&self, target: SocketAddr) -> io::Result<(TcpStream, Claim)> {
        let (socket, any) = match target {
            SocketAddr::V4(_) => (TcpSocket::new_v4()?, IpAddr::from(Ipv4Addr::UNSPECIFIED)),
            SocketAddr::V6(_) => (TcpSocket::new_v6()?, IpAddr::from(Ipv6Addr::UNSPECIFIED)),
        };
        // The socket is bound first, so that its port is claimed before the app can see the connection.
        socket.bind(SocketAddr::new(any, 0))?;
        let claim = self.own.claim(Call { posing_as: None, app_port: target.port() }, socket.local_addr()?.port());
        let stream = socket.connect(target).await?;
        if target.ip() == self.pod_ip || target.ip().is_loopback() {
            self.own.count_open();
        }
        stream.set_nodelay(true)?;
        Ok((stream, claim))
    }
}

async fn resolve(authority: String) -> io::Result<Vec<SocketAddr>> {
    // An IP address needs no lookup, and so no thread.
    if let Ok(address) = authority.parse() {
        return Ok(vec![address]);
    }
    blocking::run(move || authority.to_socket_addrs().map(Iterator::collect)).await?
}
