//! The agent's connections to its own pod, which it must be able to tell from traffic.

use crate::traffic::Socket;
use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};
use tokio::time::Instant;

/// How long the app's end of a connection may still get input after the agent has closed its own.
const LINGER: Duration = Duration::from_secs(10);
/// This many of the latest connections are remembered however old, since a stalled app closes its end late.
const LATEST_KEPT: u64 = 64;

/// What the app sees of a connection that the agent makes, but for its source port.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Call {
    /// The client's address, if the connection seems to come from there and not from the pod.
    pub posing_as: Option<IpAddr>,
    pub app_port: u16,
}

#[derive(Clone, Default)]
pub struct OwnSockets(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    /// By the agent's own port too.
    connections: HashMap<(Call, u16), Entry>,
    /// How many connections are being made whose own port is not yet known.
    dialing: HashMap<Call, usize>,
    opens: u64,
    claims: u64,
    /// How many connections were left when the old ones were last removed.
    len_after_pruning: usize,
}

#[derive(Default)]
struct Entry {
    /// How many claims came before.
    number: u64,
    closed_at: Option<Instant>,
    /// The client whose bytes the connection carries unread.
    tunnels: Option<SocketAddr>,
}

/// While this lives, its connection counts as the agent's own and open.
#[must_use]
pub struct Claim {
    own: OwnSockets,
    key: (Call, u16),
}

/// While this lives, every connection that looks like its call counts as the agent's own.
#[must_use]
pub struct Dialing {
    own: OwnSockets,
    call: Call,
}

impl OwnSockets {
    /// Whether this socket is the app's end of one of the agent's connections. A tunnel is not: its socket is given the
    /// client's address, and so is judged just as it would be without the proxy.
    pub fn recognise(&self, socket: &mut Socket) -> bool {
        let peer = socket.peer.ip();
        let is_from_this_pod = peer == socket.local.ip() || peer.is_loopback();
        let call = Call { posing_as: (!is_from_this_pod).then_some(peer), app_port: socket.local.port() };
        let ledger = self.ledger();
        let entry = ledger.connections.get(&(call, socket.peer.port()));
        let Some(entry) = entry.filter(|entry| entry.may_have_sent(socket.since_in)) else {
            return ledger.dialing.contains_key(&call);
        };
        socket.peer = entry.tunnels.unwrap_or(socket.peer);
        entry.tunnels.is_none()
    }

    /// The caller keeps the guard until it has its claim, because another thread can see a
    /// connection before `connect` has returned.
    pub fn dialing(&self, call: Call) -> Dialing {
        *self.ledger().dialing.entry(call).or_default() += 1;
        Dialing { own: self.clone(), call }
    }

    /// How many of the connections accepted in this pod the agent made or accepted itself.
    pub fn opens(&self) -> u64 {
        self.ledger().opens
    }

    pub fn count_open(&self) {
        self.ledger().opens += 1;
    }

    pub fn claim(&self, call: Call, source_port: u16) -> Claim {
        let mut ledger = self.ledger();
        let number = ledger.claims;
        ledger.claims += 1;
        // Pruning only when the table has doubled keeps its cost for each claim constant.
        if ledger.connections.len() > 2 * ledger.len_after_pruning {
            ledger
                .connections
                .retain(|_, entry| entry.may_have_sent(Duration::ZERO) || entry.number + LATEST_KEPT > number);
            ledger.len_after_pruning = ledger.connections.len();
        }
        ledger.connections.insert((call, source_port), Entry { number, ..Entry::default() });
        Claim { own: self.clone(), key: (call, source_port) }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Entry {
    /// Whether input of this age can be from this connection, and not from a later one with the same port.
    fn may_have_sent(&self, age: Duration) -> bool {
        self.closed_at.is_none_or(|at| at.elapsed().saturating_sub(age) < LINGER)
    }
}

impl Claim {
    pub fn source_port(&self) -> u16 {
        self.key.1
    }

    /// From now on the connection counts as this client's, and as one that the pod has just accepted.
    pub fn cede_to(&self, client: SocketAddr) {
        let mut ledger = self.own.ledger();
        ledger.opens = ledger.opens.saturating_sub(1);
        ledger.connections.entry(self.key).or_default().tunnels = Some(client);
    }

    /// Undoes `cede_to`, since what passes from now on is the proxy's doing.
    pub fn take_back(&self) {
        self.own.ledger().connections.entry(self.key).or_default().tunnels = None;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.own.ledger().connections.entry(self.key).or_default().closed_at = Some(Instant::now());
    }
}

impl Drop for Dialing {
    fn drop(&mut self) {
        let dialing = &mut self.own.ledger().dialing;
        if let Some(others @ 1..) = dialing.remove(&self.call).map(|count| count - 1) {
            dialing.insert(self.call, others);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to_port_80_from(host: u8) -> Socket {
        Socket {
            local: ([10, 0, 0, 1], 80).into(),
            peer: ([10, 0, 0, host], 40_000).into(),
            id: 0,
            queued: false,
            reply_overdue: false,
            peer_has_closed: false,
            bytes_in: 0,
            bytes_out: 0,
            segments_in: 0,
            segments_out: 0,
            since_in: Duration::ZERO,
            since_out: Duration::ZERO,
            since_ack: Duration::ZERO,
        }
    }

    #[test]
    fn a_connection_is_our_own_from_before_its_port_is_known() {
        let own = OwnSockets::default();
        let dialing = own.dialing(Call { posing_as: None, app_port: 80 });
        assert!(own.recognise(&mut to_port_80_from(1)));
        assert!(!own.recognise(&mut to_port_80_from(2)));
        drop(dialing);
        assert!(!own.recognise(&mut to_port_80_from(1)));
    }

    #[test]
    fn a_connection_that_poses_as_a_client_is_our_own_only_at_that_address() {
        let own = OwnSockets::default();
        let _claim = own.claim(Call { posing_as: Some([10, 0, 0, 2].into()), app_port: 80 }, 40_000);
        assert_eq!([1, 2, 3].map(|host| own.recognise(&mut to_port_80_from(host))), [false, true, false]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_connection_that_a_stalled_app_closes_late_is_our_own_and_a_new_one_from_its_port_is_not() {
        let own = OwnSockets::default();
        let call = Call { posing_as: None, app_port: 80 };
        for port in (1..1000).chain([40_000]).chain(1000..1040) {
            drop(own.claim(call, port));
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        assert!(own.recognise(&mut Socket { since_in: Duration::from_secs(41), ..to_port_80_from(1) }));
        assert!(!own.recognise(&mut to_port_80_from(1)));
        assert!(own.ledger().connections.len() < 200);
    }

    #[test]
    fn a_tunnel_shows_as_its_clients_own_connection_until_after_its_close() {
        let own = OwnSockets::default();
        let client = SocketAddr::from(([10, 0, 0, 9], 1234));
        own.claim(Call { posing_as: None, app_port: 80 }, 40_000).cede_to(client);
        let mut socket = to_port_80_from(1);
        assert!(!own.recognise(&mut socket));
        assert_eq!(socket.peer, client);
    }
}
