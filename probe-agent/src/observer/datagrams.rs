//! Counts the datagrams that come to a UDP port that the pod serves.
//!
//! The kernel's count also has the answers to the pod's own DNS look-ups, and what the pod sends to itself. Those are
//! taken off: a look-up shows as a socket that closes, and the pod's own datagrams as packets on loopback.

use crate::{
    Time,
    kernel::udp::{self, Closes, Counters},
    traffic::Datagrams,
};
use lull_plan::Ports;
use std::time::Duration;

/// A resolver asks for an IPv4 and an IPv6 address on one socket.
const ANSWERS_TO_A_LOOKUP: u64 = 2;
/// A pod that serves no UDP port is checked for one this often, while the close feed is open.
const SEARCH_PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct DatagramCounter {
    served: Option<Served>,
    next_search: Time,
}

struct Served {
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
        let Some(served) = &mut self.served else {
            if now >= self.next_search {
                self.next_search = now + SEARCH_PAUSE;
                self.served = Served::find(ports, now);
            }
            return None;
        };
        let before = std::mem::replace(&mut served.counters, udp::counters()?);
        let growth = Counters {
            received: served.counters.received.saturating_sub(before.received),
            sent: served.counters.sent.saturating_sub(before.sent),
            looped_back: served.counters.looped_back.saturating_sub(before.looped_back),
        };
        let count = served.balance.settle(growth, served.closes.as_ref().map_or(0, Closes::take_count));
        let [start, end] = served.looks;
        served.looks = [end, now];
        (count > 0).then_some(Datagrams { port: served.port, count, during: start..end })
    }
}

impl Served {
    fn find(ports: &Ports, now: Time) -> Option<Self> {
        let served = udp::served_ports();
        // The datagrams of a port that is ignored can't be taken out of the count.
        if served.iter().any(|port| ports.ignored.contains(port)) {
            return None;
        }
        let port = served.into_iter().filter(|&port| ports.carries_traffic(port)).min()?;
        let closes = Closes::open().inspect_err(|error| tracing::debug!("can't hear UDP sockets close: {error}")).ok();
        Some(Self { port, closes, counters: udp::counters()?, looks: [now; 2], balance: Balance::default() })
    }
}

impl Balance {
    /// Takes what has happened since the last look, and returns how many of the datagrams before it were clients'.
    fn settle(&mut self, growth: Counters, closed_sockets: u64) -> u64 {
        let sent = growth.sent + std::mem::replace(&mut self.sent_before, growth.sent);
        let explanations = (ANSWERS_TO_A_LOOKUP * closed_sockets + growth.looped_back).min(sent);
        let of_clients = self.unexplained.saturating_sub(explanations);
        let left = explanations.saturating_sub(self.unexplained);
        let received = growth.received.saturating_sub(self.spare_explanations);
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
        // Each look has the datagrams received and sent, the packets on loopback and the sockets closed.
        for (case, looks, expected) in [
            ("clients that get answers", &[[5, 5, 0, 0], [3, 3, 0, 0]][..], 8),
            ("clients that get none, beside TCP on loopback", &[[5, 0, 90, 0]], 5),
            ("a look-up", &[[2, 2, 0, 1]], 0),
            ("a look-up whose close comes late", &[[2, 2, 0, 0], [0, 0, 0, 1]], 0),
            ("a look-up whose close comes first", &[[0, 2, 0, 1], [2, 0, 0, 0]], 0),
            ("a helper that takes the app's metrics", &[[40, 40, 40, 0], [9, 9, 9, 0]], 0),
            ("clients beside look-ups", &[[7, 7, 0, 1], [7, 7, 0, 1]], 10),
            ("a client long after a look-up", &[[1, 1, 0, 1], [0; 4], [0; 4], [1, 1, 0, 0]], 1),
        ] {
            let mut balance = Balance::default();
            let settle = |&[received, sent, looped_back, closed]: &[u64; 4]| {
                balance.settle(Counters { received, sent, looped_back }, closed)
            };
            assert_eq!(looks.iter().chain([&[0; 4]]).map(settle).sum::<u64>(), expected, "{case}");
        }
    }
}
