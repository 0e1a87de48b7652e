//! What the kernel tells of UDP. It counts datagrams for a whole network namespace, and not for each socket.

use super::proc::counter;
use netlink_sys::protocols::NETLINK_SOCK_DIAG;
use std::{
    fs, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    ops::RangeInclusive,
};

/// `SKNLGRP_INET_UDP_DESTROY` and `SKNLGRP_INET6_UDP_DESTROY`.
const DESTROY_GROUPS: [u32; 2] = [2, 4];
const UNCONNECTED: &str = "07";
/// The kernel's default range of the ports that it gives to clients.
const USUAL_EPHEMERAL_PORTS: RangeInclusive<u16> = 32768..=60999;
/// More closes than this between two looks are not counted.
const MOST_CLOSES: u64 = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub received: u64,
    pub sent: u64,
    /// The packets of any protocol that the pod has sent to itself.
    pub looped_back: u64,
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

/// The ports on which the pod takes datagrams from anyone outside it.
pub fn served_ports() -> Vec<u16> {
    let ephemeral = ephemeral_ports().unwrap_or(USUAL_EPHEMERAL_PORTS);
    let tables = ["/proc/net/udp", "/proc/net/udp6"].map(|path| fs::read_to_string(path).unwrap_or_default());
    tables
        .iter()
        .flat_map(|table| table.lines())
        .filter_map(served_port)
        .filter(|port| !ephemeral.contains(port))
        .collect()
}

fn ephemeral_ports() -> Option<RangeInclusive<u16>> {
    let range = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").ok()?;
    let (first, last) = range.trim().split_once(char::is_whitespace)?;
    Some(first.parse().ok()?..=last.parse().ok()?)
}

fn served_port(row: &str) -> Option<u16> {
    let [_, local, _, UNCONNECTED, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let (address, port) = local.split_once(':')?;
    (!parse_address(address)?.is_loopback()).then_some(u16::from_str_radix(port, 16).ok()?)
}

/// An address is written as 32-bit words, each in the machine's own order.
fn parse_address(hex: &str) -> Option<IpAddr> {
    let word = |at: usize| Some(u32::from_str_radix(hex.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..hex.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    match <[u8; 4]>::try_from(bytes) {
        Ok(v4) => Some(Ipv4Addr::from(v4).into()),
        Err(bytes) => Some(Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical()),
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

    /// How many sockets have closed since the last call. Each has a message of its own, which need not be read.
    pub fn take_count(&self) -> u64 {
        (0..MOST_CLOSES).take_while(|_| self.0.recv(&mut &mut [0_u8; 1][..], 0).is_ok()).count() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unconnected_socket_that_is_not_on_loopback_serves() {
        let loopback = format!("{:08X}", u32::from_ne_bytes([127, 0, 0, 1]));
        let any = "0".repeat(32);
        for (local, state, expected) in [
            ("00000000:0035", "07", Some(53)),
            (&format!("{any}:1FBD"), "07", Some(8125)),
            (&format!("{loopback}:0035"), "07", None),
            ("00000000:0035", "01", None),
            ("local_address", "st", None),
        ] {
            assert_eq!(
                served_port(&format!(" 12: {local} 00000000:0000 {state} 00000000:00000000")),
                expected,
                "{local}"
            );
        }
    }
}
