//! The two facts that only /proc has.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, BufRead, BufReader},
};

/// How many TCP connections have been accepted in this network namespace.
pub fn passive_opens() -> io::Result<u64> {
    let snmp = fs::read_to_string("/proc/net/snmp")?;
    let mut rows = snmp.lines().filter(|line| line.starts_with("Tcp:")).map(str::split_whitespace);
    let value = rows
        .next()
        .zip(rows.next())
        .and_then(|(names, values)| names.zip(values).find(|(name, _)| *name == "PassiveOpens"));
    value
        .and_then(|(_, value)| value.parse().ok())
        .ok_or_else(|| io::Error::other("/proc/net/snmp has no PassiveOpens"))
}

/// The inodes of the sockets whose pingpong bit is clear. One that can't be read stays in doubt.
pub fn reply_overdue() -> HashSet<u32> {
    const INODE: usize = 9;
    const QUICK_AND_PINGPONG: usize = 14;
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().filter_map(|path| File::open(path).ok());
    let rows = tables.flat_map(|table| BufReader::new(table).lines().map_while(Result::ok));
    rows.filter_map(|row| {
        let field = |index: usize| row.split_whitespace().nth(index)?.parse::<u32>().ok();
        field(INODE).filter(|_| field(QUICK_AND_PINGPONG).is_some_and(|bits| bits & 1 == 0))
    })
    .collect()
}
