//! What the pod's UDP sockets are for: which ports it serves, and how many datagrams it can have asked for itself.

use crate::kernel::udp::UdpSocket;
use lull_plan::Ports;
use std::{collections::BTreeSet, ops::RangeInclusive};

const DNS_PORT: u16 = 53;
/// A resolver asks for an IPv4 and an IPv6 address on one socket.
const ANSWERS_TO_A_LOOKUP: u64 = 2;
/// The default ports of Nomad, memberlist, Consul and Alertmanager. Peers gossip there until the app says that it is
/// leaving, so no wait would end that.
const GOSSIP_PORTS: [u16; 5] = [4648, 7946, 8301, 8302, 9094];

#[derive(Default)]
pub struct Roles {
    /// The ports on which the pod takes datagrams from anyone outside it.
    served: BTreeSet<u16>,
    /// A socket stays open that may be sending to the pod itself, as an app's does to a helper that takes its metrics.
    has_inner_sender: bool,
}

impl Roles {
    pub fn of(open: &[UdpSocket], ephemeral: &RangeInclusive<u16>) -> Self {
        let (clients, servers): (Vec<&UdpSocket>, Vec<_>) =
            open.iter().partition(|socket| socket.peer.is_some() || ephemeral.contains(&socket.local.port()));
        let reachable = servers.into_iter().filter(|socket| !socket.local.ip().is_loopback());
        Self {
            served: reachable.map(|socket| socket.local.port()).collect(),
            has_inner_sender: clients.into_iter().any(may_send_to_the_pod),
        }
    }

    /// The port that the count goes by. The datagrams of a port that is no traffic can't be taken out of the count, so
    /// with one that is ignored or is for gossip there is none.
    pub fn counted_port(&self, ports: &Ports) -> Option<u16> {
        let is_listed = |port: &u16| ports.only.as_ref().is_some_and(|only| only.contains(port));
        let spoils_count = |port| ports.ignored.contains(port) || (GOSSIP_PORTS.contains(port) && !is_listed(port));
        if self.served.iter().any(spoils_count) {
            return None;
        }
        self.served.iter().copied().find(|&port| ports.carries_traffic(port))
    }

    /// `closed` and `looped_back`, the packets on loopback, are of the same span of time. The kernel doesn't say which
    /// of those packets are TCP, so they count only if some socket can have sent them.
    pub fn most_own_datagrams(&self, closed: &[UdpSocket], looped_back: u64) -> u64 {
        let lookups = closed.iter().filter(|socket| socket.peer.is_none_or(|peer| peer.port() == DNS_PORT)).count();
        // A DNS server's look-up passes on one client's query, which must still count.
        let answers = if self.served.contains(&DNS_PORT) { 1 } else { ANSWERS_TO_A_LOOKUP };
        let has_inner_sender = self.has_inner_sender || closed.iter().any(may_send_to_the_pod);
        answers * lookups as u64 + if has_inner_sender { looped_back } else { 0 }
    }
}

fn may_send_to_the_pod(client: &UdpSocket) -> bool {
    client.peer.is_none_or(|peer| peer.ip().is_loopback() || peer.ip() == client.local.ip())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is written as its own end, and then ">" and its peer if it is connected.
    fn sockets(all: &[&str]) -> Vec<UdpSocket> {
        let parse = |text: &&str| {
            let mut ends = text.split('>').map(|end| end.parse().unwrap());
            UdpSocket { local: ends.next().unwrap(), peer: ends.next() }
        };
        all.iter().map(parse).collect()
    }

    fn roles(open: &[&str]) -> Roles {
        Roles::of(&sockets(open), &(32768..=60999))
    }

    #[test]
    fn datagrams_count_if_the_pod_serves_a_port_and_none_that_is_ignored_or_for_gossip() {
        let only = |port: u16| Ports { only: Some([port].into()), ..Ports::default() };
        for (open, ports, expected) in [
            (&["0.0.0.0:8125", "[::]:53"][..], Ports::default(), Some(53)),
            (&["127.0.0.1:53", "0.0.0.0:40000", "10.0.0.5:53>10.0.0.9:53"], Ports::default(), None),
            (&["0.0.0.0:53", "0.0.0.0:8125"], Ports { ignored: [8125].into(), ..Ports::default() }, None),
            (&["0.0.0.0:53"], only(8080), None),
            (&["0.0.0.0:8301", "0.0.0.0:8600"], Ports::default(), None),
            (&["0.0.0.0:7946"], only(7946), Some(7946)),
        ] {
            assert_eq!(roles(open).counted_port(&ports), expected, "{open:?}");
        }
    }

    #[test]
    fn datagrams_are_the_pods_own_only_if_a_socket_of_its_can_have_asked_for_them() {
        let server = "0.0.0.0:8125";
        let lookup = "10.0.0.5:0>10.96.0.10:53";
        for (case, open, closed, expected) in [
            ("TCP on loopback", &[server][..], &[][..], 0),
            ("the same beside a client of another host", &[server, "10.0.0.5:40000>10.0.0.9:443"], &[], 0),
            ("a sender to loopback", &[server, "127.0.0.1:40000>127.0.0.1:8125"], &[], 90),
            ("a sender to the pod's address", &[server, "10.0.0.5:40000>10.0.0.5:8125"], &[], 90),
            ("a sender that is not connected", &[server, "0.0.0.0:40000"], &[], 90),
            ("a sender with a socket for each datagram", &[server], &["127.0.0.1:0>127.0.0.1:8125"], 90),
            ("a look-up", &[server], &[lookup], 2),
            ("a DNS server that passes a query on", &["0.0.0.0:53"], &[lookup], 1),
            ("any other relay", &[server], &["10.0.0.5:0>10.0.0.9:8125"], 0),
        ] {
            assert_eq!(roles(open).most_own_datagrams(&sockets(closed), 90), expected, "{case}");
        }
    }
}
