//! Counts the datagrams that come to a UDP port that the pod serves.
//!
//! The kernel's count also has the answers to the pod's own DNS look-ups, and what the pod sends to itself. Those are
//! taken off, as far as the pod's sockets show that it can have asked for them.

use super::udp_roles::Roles;
use crate::{
    Time,
    kernel::udp::{self, Closes, Counters},
    traffic::Datagrams,
};
use lull_plan::Ports;
use std::time::Duration;

/// The pod's UDP sockets are listed this often, while the close feed is open.
const LISTING_PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct DatagramCounter {
    roles: Roles,
    next_listing: Time,
    /// `None` unless the pod has been seen to serve a port.
    count: Option<Count>,
}

struct Count {
    port: u16,
    /// Without it, look-ups pass for traffic, which errs toward waiting.
    closes: Option<Closes>,
    counters: Counters,
    /// The times of the last two looks.
    looks: [Time; 2],
    balance: Balance,
}

/// Sets the datagrams that came in against those that the pod may have asked for itself. The two can show one look apart.
#[derive(Default)]
struct Balance {
    unexplained: u64,
    spare_explanations: u64,
    sent_before: u64,
}

impl DatagramCounter {
    pub fn stop(&mut self) {
        *self = Self::default();
    }

    /// The datagrams that came before the last look, as only now can they be told from the pod's own.
    pub fn look(&mut self, ports: &Ports, now: Time) -> Option<Datagrams> {
        if now >= self.next_listing {
            self.next_listing = now + LISTING_PAUSE;
            self.roles = Roles::of(&udp::open_sockets(), &udp::ephemeral_ports());
        }
        match &mut self.count {
            Some(count) => count.take(&self.roles, now),
            None => {
                self.count = Count::start(self.roles.counted_port(ports)?, now);
                None
            }
        }
    }
}

impl Count {
    fn start(port: u16, now: Time) -> Option<Self> {
        let closes = Closes::open().inspect_err(|error| tracing::debug!("can't hear UDP sockets close: {error}")).ok();
        Some(Self { port, closes, counters: udp::counters()?, looks: [now; 2], balance: Balance::default() })
    }

    fn take(&mut self, roles: &Roles, now: Time) -> Option<Datagrams> {
        let before = std::mem::replace(&mut self.counters, udp::counters()?);
        let received = self.counters.received.saturating_sub(before.received);
        let sent = self.counters.sent.saturating_sub(before.sent);
        let closed = self.closes.as_ref().map(Closes::take).unwrap_or_default();
        let own = roles.most_own_datagrams(&closed, self.counters.looped_back.saturating_sub(before.looped_back));
        let count = self.balance.settle(received, sent, own);
        let [start, end] = self.looks;
        self.looks = [end, now];
        (count > 0).then_some(Datagrams { port: self.port, count, during: start..end })
    }
}

impl Balance {
    /// Takes what has happened since the last look, and returns how many of the datagrams before it were clients'.
    fn settle(&mut self, received: u64, sent: u64, most_own: u64) -> u64 {
        let explanations = most_own.min(sent + std::mem::replace(&mut self.sent_before, sent));
        let of_clients = self.unexplained.saturating_sub(explanations);
        let left = explanations.saturating_sub(self.unexplained);
        let received = received.saturating_sub(self.spare_explanations);
        self.unexplained = received.saturating_sub(left);
        self.spare_explanations = left.saturating_sub(received);
        of_clients
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn look_ups_and_the_pods_own_datagrams_are_taken_off_even_if_they_show_a_look_apart() {
        // Each look has the datagrams received and sent, and how many may be the pod's own.
        for (case, looks, expected) in [
            ("clients that get answers", &[[5, 5, 0], [3, 3, 0]][..], 8),
            ("clients that get none, beside TCP on loopback", &[[5, 0, 90]], 5),
            ("a look-up", &[[2, 2, 2]], 0),
            ("a look-up whose close comes late", &[[2, 2, 0], [0, 0, 2]], 0),
            ("a look-up whose close comes first", &[[0, 2, 2], [2, 0, 0]], 0),
            ("a helper that takes the app's metrics", &[[40, 40, 40], [9, 9, 9]], 0),
            ("clients beside look-ups", &[[7, 7, 2], [7, 7, 2]], 10),
            ("a client long after a look-up", &[[1, 1, 2], [0; 3], [0; 3], [1, 1, 0]], 1),
        ] {
            let mut balance = Balance::default();
            let settle = |&[received, sent, own]: &[u64; 3]| balance.settle(received, sent, own);
            assert_eq!(looks.iter().chain([&[0; 3]]).map(settle).sum::<u64>(), expected, "{case}");
        }
    }
}
