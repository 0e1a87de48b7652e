//! The facts that only /proc has.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, BufRead, BufReader},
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

/// The share of about the last 10 s in which some task on the node waited for a CPU. Not every kernel keeps it.
pub fn cpu_pressure() -> Option<f64> {
    share_waiting(&fs::read_to_string("/proc/pressure/cpu").ok()?)
}

fn share_waiting(pressure: &str) -> Option<f64> {
    let percent: u8 = pressure.strip_prefix("some avg10=")?.split('.').next()?.parse().ok()?;
    Some(f64::from(percent) / 100.0)
}

/// How the node's cores have spent their time, all together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuTicks {
    /// Includes the time that a hypervisor took from the cores.
    pub busy: u64,
    pub idle: u64,
}

pub fn cpu_ticks() -> Option<CpuTicks> {
    ticks_in(&BufReader::new(File::open("/proc/stat").ok()?).lines().next()?.ok()?)
}

fn ticks_in(row: &str) -> Option<CpuTicks> {
    let ticks: Vec<u64> = row.split_whitespace().skip(1).map_while(|ticks| ticks.parse().ok()).collect();
    let [user, nice, system, idle, iowait, irq, softirq, steal, ..] = ticks[..] else { return None };
    Some(CpuTicks { busy: user + nice + system + irq + softirq + steal, idle: idle + iowait })
}

/// For each of these inodes, whether its socket's pingpong bit is clear. A socket that can't be read is left out.
///
/// The kernel formats a row for every socket of the pod, which takes twenty times as long as a filtered listing.
pub fn reply_overdue(inodes: &HashSet<u32>) -> HashMap<u32, bool> {
    // A kernel without IPv6 lacks the second table.
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().filter_map(|path| File::open(path).ok());
    let rows = tables.flat_map(|table| BufReader::new(table).lines().map_while(Result::ok));
    let mut found = HashMap::new();
    for (inode, is_overdue) in rows.filter_map(|row| inode_and_overdue(&row)) {
        if inodes.contains(&inode) {
            found.insert(inode, is_overdue);
        }
        if found.len() == inodes.len() {
            break;
        }
    }
    found
}

fn inode_and_overdue(row: &str) -> Option<(u32, bool)> {
    const INODE_COLUMN: usize = 9;
    const ACK_MODE_COLUMN: usize = 14;
    const PINGPONG_BIT: u32 = 1;
    let column = |index: usize| row.split_whitespace().nth(index)?.parse::<u32>().ok();
    Some((column(INODE_COLUMN)?, column(ACK_MODE_COLUMN)? & PINGPONG_BIT == 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_core_that_waits_for_a_disk_is_idle_and_one_that_was_stolen_is_busy() {
        assert_eq!(ticks_in("cpu  1 2 4 8 16 32 64 128 256 512"), Some(CpuTicks { busy: 231, idle: 24 }));
        assert_eq!(ticks_in("cpu  1 2"), None);
    }

    #[test]
    fn pressure_is_the_share_of_the_last_ten_seconds_in_whole_percents() {
        let pressure = "some avg10=80.84 avg60=46.59 avg300=18.09 total=590334827\nfull avg10=0.00 avg60=0.00\n";
        assert_eq!(share_waiting(pressure), Some(0.8));
        assert_eq!(share_waiting(""), None);
    }
}
