//! The agent's connections to its own pod, which it must be able to tell from traffic.

use crate::traffic::Socket;
use anyhow::Context;
use lull_plan::Address;
use std::{
    collections::HashMap,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};
use tokio::{
    net::{TcpSocket, TcpStream},
    time::Instant,
};

/// How long after we close a connection the app's end of it may still show. An app that is hung
/// keeps it longer, and then it passes for work.
const LINGER: Duration = Duration::from_secs(10);

/// The app has not seen this try, so it costs nothing to make another soon.
#[derive(Debug, thiserror::Error)]
#[error("nothing listens on {0}")]
pub struct Refused(String);

#[derive(Clone, Default)]
pub struct OwnSockets(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    /// Our port and theirs, with when we closed it.
    connections: HashMap<(u16, u16), Option<Instant>>,
    /// Their ports, with one more owner for each connection whose own port is not yet known.
    dialing: HashMap<u16, Arc<()>>,
    opens: u64,
    /// How many it held after the old ones were last dropped.
    after_pruning: usize,
}

/// Keeps a connection in the ledger as open.
#[must_use]
pub struct Claim {
    own: OwnSockets,
    ports: (u16, u16),
}

#[derive(Clone)]
pub struct Dialer {
    pub pod_ip: IpAddr,
    pub own: OwnSockets,
}

impl OwnSockets {
    /// Whether this is the app's end of one of ours.
    pub fn made(&self, socket: &Socket) -> bool {
        let from_here = socket.peer.ip() == socket.local.ip() || socket.peer.ip().is_loopback();
        let ports = (socket.peer.port(), socket.local.port());
        let ledger = self.ledger();
        let is_claimed =
            ledger.connections.get(&ports).is_some_and(|closed| closed.is_none_or(|at| at.elapsed() < LINGER));
        from_here && (is_claimed || ledger.dialing.get(&ports.1).is_some_and(|dials| Arc::strong_count(dials) > 1))
    }

    /// Keep this until the claim: another thread can see a connection before `connect` has returned.
    #[must_use]
    pub fn dialing(&self, their_port: u16) -> Arc<()> {
        self.ledger().dialing.entry(their_port).or_default().clone()
    }

    /// How many of the connections accepted in this pod the agent made or accepted itself.
    pub fn opens(&self) -> u64 {
        self.ledger().opens
    }

    pub fn count_open(&self) {
        self.ledger().opens += 1;
    }

    pub fn claim(&self, ports: (u16, u16)) -> Claim {
        let mut ledger = self.ledger();
        if ledger.connections.len() > 2 * ledger.after_pruning {
            ledger.connections.retain(|_, closed| closed.is_none_or(|at| at.elapsed() < LINGER));
            ledger.after_pruning = ledger.connections.len();
        }
        ledger.connections.insert(ports, None);
        Claim { own: self.clone(), ports }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.own.ledger().connections.insert(self.ports, Some(Instant::now()));
    }
}

impl Dialer {
    /// The host as it stands in a URL.
    pub fn authority(&self, address: &Address) -> String {
        let host = address.host.clone().unwrap_or_else(|| self.pod_ip.to_string());
        if host.contains(':') { format!("[{host}]:{}", address.port) } else { format!("{host}:{}", address.port) }
    }

    pub async fn connect(&self, address: &Address) -> anyhow::Result<(TcpStream, Claim)> {
        let authority = self.authority(address);
        let mut failure = io::Error::from(io::ErrorKind::NotFound);
        for target in tokio::net::lookup_host(&authority).await.with_context(|| format!("resolving {authority}"))? {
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
        // Bound first, so that its port is known before the app can see it.
        socket.bind(SocketAddr::new(any, 0))?;
        let claim = self.own.claim((socket.local_addr()?.port(), target.port()));
        let stream = socket.connect(target).await?;
        if target.ip() == self.pod_ip || target.ip().is_loopback() {
            self.own.count_open();
        }
        stream.set_nodelay(true)?;
        Ok((stream, claim))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_is_our_own_from_before_its_port_is_known() {
        let (own, at) = (OwnSockets::default(), |port: u16| SocketAddr::from(([10, 0, 0, 1], port)));
        let [since_in, since_out, since_ack] = [Duration::ZERO; 3];
        let (id, queued, reply_overdue, bytes_in, bytes_out, segments_in, segments_out) = Default::default();
        let socket = Socket {
            local: at(80),
            peer: at(40_000),
            id,
            queued,
            reply_overdue,
            bytes_in,
            bytes_out,
            segments_in,
            segments_out,
            since_in,
            since_out,
            since_ack,
        };
        let dialing = own.dialing(80);
        assert!(own.made(&socket) && !own.made(&Socket { peer: ([10, 0, 0, 2], 40_000).into(), ..socket }));
        drop(dialing);
        assert!(!own.made(&socket));
    }
}
