//! The agent's connections to its own pod, which it must be able to tell from traffic.

use crate::traffic::Socket;
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};
use tokio::time::Instant;

/// How long the app's end of a connection may still show after the agent has closed its own. An app
/// that is hung keeps it longer, and then it passes for work.
const LINGER: Duration = Duration::from_secs(10);

/// The agent's port of a connection, and the app's.
type Ports = (u16, u16);

#[derive(Clone, Default)]
pub struct OwnSockets(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    connections: HashMap<Ports, State>,
    /// For each of the app's ports, how many connections are being made whose own port is not yet known.
    dialing: HashMap<u16, usize>,
    opens: u64,
    /// How many connections were left when the old ones were last removed.
    len_after_pruning: usize,
}

enum State {
    Open,
    ClosedAt(Instant),
}

/// While this lives, its connection counts as the agent's own and open.
#[must_use]
pub struct Claim {
    own: OwnSockets,
    ports: Ports,
}

/// While this lives, every local connection to its port counts as the agent's own.
#[must_use]
pub struct Dialing {
    own: OwnSockets,
    their_port: u16,
}

impl OwnSockets {
    /// Whether this socket is the app's end of one of the agent's connections.
    pub fn made(&self, socket: &Socket) -> bool {
        let is_from_this_pod = socket.peer.ip() == socket.local.ip() || socket.peer.ip().is_loopback();
        if !is_from_this_pod {
            return false;
        }
        let app_port = socket.local.port();
        let ledger = self.ledger();
        let is_claimed = ledger.connections.get(&(socket.peer.port(), app_port)).is_some_and(State::may_show);
        is_claimed || ledger.dialing.get(&app_port).is_some_and(|&count| count > 0)
    }

    /// The caller keeps the guard until it has its claim, because another thread can see a
    /// connection before `connect` has returned.
    pub fn dialing(&self, their_port: u16) -> Dialing {
        *self.ledger().dialing.entry(their_port).or_default() += 1;
        Dialing { own: self.clone(), their_port }
    }

    /// How many of the connections accepted in this pod the agent made or accepted itself.
    pub fn opens(&self) -> u64 {
        self.ledger().opens
    }

    pub fn count_open(&self) {
        self.ledger().opens += 1;
    }

    pub fn claim(&self, ports: Ports) -> Claim {
        let mut ledger = self.ledger();
        // Pruning only when the table has doubled keeps its cost for each claim constant.
        if ledger.connections.len() > 2 * ledger.len_after_pruning {
            ledger.connections.retain(|_, state| state.may_show());
            ledger.len_after_pruning = ledger.connections.len();
        }
        ledger.connections.insert(ports, State::Open);
        Claim { own: self.clone(), ports }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Whether the kernel may still list the app's end of the connection.
    fn may_show(&self) -> bool {
        match self {
            Self::Open => true,
            Self::ClosedAt(at) => at.elapsed() < LINGER,
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.own.ledger().connections.insert(self.ports, State::ClosedAt(Instant::now()));
    }
}

impl Drop for Dialing {
    fn drop(&mut self) {
        if let Some(count) = self.own.ledger().dialing.get_mut(&self.their_port) {
            *count -= 1;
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
        let dialing = own.dialing(80);
        assert!(own.made(&to_port_80_from(1)));
        assert!(!own.made(&to_port_80_from(2)));
        drop(dialing);
        assert!(!own.made(&to_port_80_from(1)));
    }
}
