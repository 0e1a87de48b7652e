//! The facts that only /proc has.

use super::tcp_table;
use crate::verdict::Resets;
use std::{
    collections::{HashMap, HashSet},
    fs, io,
    net::IpAddr,
};

/// How many TCP connections have been accepted in this network namespace.
pub fn passive_opens() -> io::Result<u64> {
    let snmp = fs::read_to_string("/proc/net/snmp")?;
    counter(&snmp, "Tcp:", "PassiveOpens").ok_or_else(|| io::Error::other("/proc/net/snmp has no PassiveOpens"))
}

/// How many handshakes the listeners of this network namespace have turned away.
pub fn listen_drops() -> Option<u64> {
    counter(&fs::read_to_string("/proc/net/netstat").ok()?, "TcpExt:", "ListenDrops")
}

/// A table has two rows for each group: the names of its counters, and then their values.
pub(super) fn counter(table: &str, group: &str, wanted: &str) -> Option<u64> {
    let mut rows = table.lines().filter(|line| line.starts_with(group));
    let column = rows.next()?.split_whitespace().position(|name| name == wanted)?;
    rows.next()?.split_whitespace().nth(column)?.parse().ok()
}

/// The IPv4 router of this network namespace. In a pod it is an address of the node.
pub fn default_gateway() -> Option<IpAddr> {
    fs::read_to_string("/proc/net/route").ok()?.lines().find_map(|route| {
        let [_, "00000000", gateway, ..] = route.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        Some(u32::from_str_radix(gateway, 16).ok()?.to_ne_bytes().into())
    })
}

/// How many resets this network namespace has sent.
pub fn resets() -> Option<Resets> {
    let sent = counter(&fs::read_to_string("/proc/net/snmp").ok()?, "Tcp:", "OutRsts")?;
    let extended = fs::read_to_string("/proc/net/netstat").ok()?;
    let aborts = counter(&extended, "TcpExt:", "TCPAbortOnData")? + counter(&extended, "TcpExt:", "TCPAbortOnClose")?;
    Some(Resets { sent, aborts })
}

/// For each of these inodes, whether its socket's pingpong bit is clear. A socket that can't be read is left out.
pub fn reply_overdue(inodes: &HashSet<u32>) -> HashMap<u32, bool> {
    let wanted = tcp_table::rows().into_iter().flatten().filter(|row| inodes.contains(&row.inode));
    wanted.take(inodes.len()).map(|row| (row.inode, !row.is_interactive)).collect()
}
