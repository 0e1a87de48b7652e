//! What the kernel tells of UDP. It counts datagrams for a whole network namespace, and not for each socket.

use super::proc::counter;
use netlink_packet_core::Parseable;
use netlink_packet_sock_diag::inet::InetResponseHeader;
use netlink_sys::protocols::NETLINK_SOCK_DIAG;
use std::{
    fs, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    ops::RangeInclusive,
};

/// `SKNLGRP_INET_UDP_DESTROY` and `SKNLGRP_INET6_UDP_DESTROY`.
const DESTROY_GROUPS: [u32; 2] = [2, 4];
/// The size of `struct nlmsghdr`.
const NETLINK_HEADER: usize = 16;
/// The kernel's default range of the ports that it gives to clients.
const USUAL_EPHEMERAL_PORTS: RangeInclusive<u16> = 32768..=60999;
/// More closes than this between two looks are left for the next.
const MOST_CLOSES: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub received: u64,
    pub sent: u64,
    /// The packets of any protocol that the pod has sent to itself.
    pub looped_back: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UdpSocket {
    pub local: SocketAddr,
    /// `None` unless the socket is connected.
    pub peer: Option<SocketAddr>,
}

/// Hears of each UDP socket that closes, until it is dropped.
pub struct Closes(netlink_sys::Socket);

pub fn counters() -> Option<Counters> {
    let v4 = fs::read_to_string("/proc/net/snmp").ok()?;
    // A kernel without IPv6 lacks this table.
    let v6 = fs::read_to_string("/proc/net/snmp6").unwrap_or_default();
    let both =
        |name: &str| Some(counter(&v4, "Udp:", name)? + number_in_row(&v6, &format!("Udp6{name}"), 1).unwrap_or(0));
    let looped_back = number_in_row(&fs::read_to_string("/proc/net/dev").ok()?.replace(':', " "), "lo", 2)?;
    Some(Counters { received: both("InDatagrams")?, sent: both("OutDatagrams")?, looped_back })
}

fn number_in_row(table: &str, name: &str, column: usize) -> Option<u64> {
    let row = table.lines().find(|row| row.split_whitespace().next() == Some(name))?;
    row.split_whitespace().nth(column)?.parse().ok()
}

pub fn open_sockets() -> Vec<UdpSocket> {
    let tables = ["/proc/net/udp", "/proc/net/udp6"].map(|path| fs::read_to_string(path).unwrap_or_default());
    tables.iter().flat_map(|table| table.lines()).filter_map(parse_row).collect()
}

pub fn ephemeral_ports() -> RangeInclusive<u16> {
    let read = || {
        let range = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").ok()?;
        let (first, last) = range.trim().split_once(char::is_whitespace)?;
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    read().unwrap_or(USUAL_EPHEMERAL_PORTS)
}

fn parse_row(row: &str) -> Option<UdpSocket> {
    let [_, local, peer, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    Some(UdpSocket::new(parse_end(local)?, parse_end(peer)?))
}

/// An address is written as 32-bit words, each in the machine's own order.
fn parse_end(end: &str) -> Option<(IpAddr, u16)> {
    let (hex, port) = end.split_once(':')?;
    let word = |at: usize| Some(u32::from_str_radix(hex.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..hex.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let address = match <[u8; 4]>::try_from(bytes) {
        Ok(v4) => Ipv4Addr::from(v4).into(),
        Err(bytes) => Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).into(),
    };
    Some((address, u16::from_str_radix(port, 16).ok()?))
}

impl UdpSocket {
    fn new(local: (IpAddr, u16), peer: (IpAddr, u16)) -> Self {
        let [local, peer] = [local, peer].map(|(address, port)| SocketAddr::new(address.to_canonical(), port));
        Self { local, peer: (peer.port() != 0).then_some(peer) }
    }
}

impl Closes {
    pub fn open() -> io::Result<Self> {
        let mut socket = netlink_sys::Socket::new(NETLINK_SOCK_DIAG)?;
        socket.bind_auto()?;
        socket.set_non_blocking(true)?;
        DESTROY_GROUPS.into_iter().try_for_each(|group| socket.add_membership(group))?;
        Ok(Self(socket))
    }

    /// The sockets that have closed since the last call. The kernel has already taken their own ports back.
    pub fn take(&self) -> Vec<UdpSocket> {
        let next = || {
            let mut message = [0_u8; 128];
            self.0.recv(&mut &mut message[..], 0).ok()?;
            let id = InetResponseHeader::parse(&message[NETLINK_HEADER..]).ok()?.socket_id;
            Some(UdpSocket::new((id.source_address, id.source_port), (id.destination_address, id.destination_port)))
        };
        std::iter::from_fn(next).take(MOST_CLOSES).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn the_kernel_shows_a_sockets_peer_while_it_is_open_and_when_it_closes() {
        let closes = Closes::open().unwrap();
        for address in ["127.0.0.1:0", "[::1]:0"] {
            let [server, client] = [address; 2].map(|address| std::net::UdpSocket::bind(address).unwrap());
            let served = server.local_addr().unwrap();
            client.connect(served).unwrap();
            let open = open_sockets();
            assert!(open.contains(&UdpSocket { local: served, peer: None }));
            assert!(open.contains(&UdpSocket { local: client.local_addr().unwrap(), peer: Some(served) }));

            drop(client);
            let has_closed = |_| {
                std::thread::sleep(Duration::from_millis(10));
                closes.take().iter().any(|closed| closed.peer == Some(served))
            };
            assert!((0..6000).any(has_closed), "{address}");
        }
    }
}
