//! The two facts that only /proc has.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, BufRead, BufReader},
};

/// How many TCP connections have been accepted in this network namespace.
pub fn passive_opens() -> io::Result<u64> {
    let snmp = fs::read_to_string("/proc/net/snmp")?;
    tcp_counter(&snmp, "PassiveOpens").ok_or_else(|| io::Error::other("/proc/net/snmp has no PassiveOpens"))
}

/// /proc/net/snmp has two rows for TCP: the names of its counters, and then their values.
fn tcp_counter(snmp: &str, wanted: &str) -> Option<u64> {
    let mut rows = snmp.lines().filter(|line| line.starts_with("Tcp:"));
    let column = rows.next()?.split_whitespace().position(|name| name == wanted)?;
    rows.next()?.split_whitespace().nth(column)?.parse().ok()
}

/// The inodes of the sockets whose pingpong bit is clear. A socket that can't be read is left out, and stays in doubt.
pub fn reply_overdue() -> HashSet<u32> {
    // A kernel without IPv6 lacks the second table.
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().filter_map(|path| File::open(path).ok());
    let rows = tables.flat_map(|table| BufReader::new(table).lines().map_while(Result::ok));
    rows.filter_map(|row| inode_if_overdue(&row)).collect()
}

fn inode_if_overdue(row: &str) -> Option<u32> {
    const INODE_COLUMN: usize = 9;
    const ACK_MODE_COLUMN: usize = 14;
    const PINGPONG_BIT: u32 = 1;
    let column = |index: usize| row.split_whitespace().nth(index)?.parse::<u32>().ok();
    if column(ACK_MODE_COLUMN)? & PINGPONG_BIT == 0 { column(INODE_COLUMN) } else { None }
}
