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
use std::{collections::VecDeque, time::Duration};

/// The pod's UDP sockets are listed this often, while the close feed is open.
const LISTING_PAUSE: Duration = Duration::from_secs(2);
/// A datagram waits this long to be explained, since a busy kernel is slow to tell that a look-up's socket has closed.
const EXPLANATION_LIMIT: Duration = Duration::from_millis(500);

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
    looked_at: Time,
    balance: Balance,
}

/// Sets the datagrams that came in against those that the pod may have asked for itself.
#[derive(Default)]
struct Balance {
    /// The looks that may still be explained, oldest first.
    unsettled: VecDeque<Unsettled>,
    /// Explanations that showed at the last look, before their datagrams did.
    spare_explanations: u64,
}

/// What is left of one look's counts. Each datagram that the pod has sent can explain one that it has received.
struct Unsettled {
    at: Time,
    received: u64,
    sent: u64,
}

impl DatagramCounter {
    pub fn stop(&mut self) {
        *self = Self::default();
    }

    /// The datagrams that have now turned out to be clients'. They are given as if they had just come, so that the time
    /// that this took never passes for silence.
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
        Some(Self { port, closes, counters: udp::counters()?, looked_at: now, balance: Balance::default() })
    }

    fn take(&mut self, roles: &Roles, now: Time) -> Option<Datagrams> {
        let before = std::mem::replace(&mut self.counters, udp::counters()?);
        let received = self.counters.received.saturating_sub(before.received);
        let sent = self.counters.sent.saturating_sub(before.sent);
        let closed = self.closes.as_ref().map(Closes::take).unwrap_or_default();
        let own = roles.most_own_datagrams(&closed, self.counters.looped_back.saturating_sub(before.looped_back));
        let count = self.balance.settle(received, sent, own, now);
        let last_look = std::mem::replace(&mut self.looked_at, now);
        (count > 0).then_some(Datagrams { port: self.port, count, during: last_look..now })
    }
}

impl Balance {
    /// Takes what has happened since the last look, and returns how many datagrams can no longer be explained.
    fn settle(&mut self, received: u64, sent: u64, most_own: u64, now: Time) -> u64 {
        let received = received.saturating_sub(self.spare_explanations);
        self.unsettled.push_back(Unsettled { at: now, received, sent });
        let explanations = take_off(most_own, self.unsettled.iter_mut().map(|look| &mut look.sent));
        let used = take_off(explanations, self.unsettled.iter_mut().map(|look| &mut look.received));
        self.spare_explanations = explanations - used;

        let next_overdue = || self.unsettled.pop_front_if(|look| now >= look.at + EXPLANATION_LIMIT);
        std::iter::from_fn(next_overdue).map(|look| look.received).sum()
    }
}

/// Takes up to `wanted` off these counts in turn, and returns how much that was.
fn take_off<'a>(wanted: u64, counts: impl Iterator<Item = &'a mut u64>) -> u64 {
    let mut taken = 0;
    for count in counts {
        let share = (wanted - taken).min(*count);
        *count -= share;
        taken += share;
    }
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn look_ups_and_the_pods_own_datagrams_are_taken_off_even_if_they_show_some_looks_apart() {
        // The looks are 100 ms apart. Each has the datagrams received and sent, and how many may be the pod's own.
        for (case, looks, expected) in [
            ("clients that get answers", &[[5, 5, 0], [3, 3, 0]][..], 8),
            ("clients that get none, beside TCP on loopback", &[[5, 0, 90]], 5),
            ("a look-up", &[[2, 2, 2]], 0),
            ("a look-up whose close comes late", &[[2, 2, 0], [0; 3], [0; 3], [0; 3], [0, 0, 2]], 0),
            ("clients that get none, beside an inner sender", &[[6, 1, 90], [6, 1, 90]], 10),
            ("a look-up whose close comes first", &[[0, 2, 2], [2, 0, 0]], 0),
            ("a helper that takes the app's metrics", &[[40, 40, 40], [9, 9, 9]], 0),
            ("clients beside look-ups", &[[7, 7, 2], [7, 7, 2]], 10),
            ("a client long after a look-up", &[[1, 1, 2], [0; 3], [0; 3], [1, 1, 0]], 1),
        ] {
            let mut balance = Balance::default();
            let settle = |(index, &[received, sent, own]): (u32, &[u64; 3])| {
                balance.settle(received, sent, own, index * Duration::from_millis(100))
            };
            let with_silence = looks.iter().chain(&[[0; 3]; 5]);
            assert_eq!((0..).zip(with_silence).map(settle).sum::<u64>(), expected, "{case}");
        }
    }
}
