//! The network namespace's unix stream sockets that have a name. The kernel keeps no counters for them.

use std::fs;

const LISTENING: &str = "00010000";
const STREAM: &str = "0001";

pub struct UnixSocket {
    /// It is 0 for a connection that has not been accepted yet.
    pub inode: u32,
    /// A connection has the path of the listener that it came to.
    pub path: String,
    pub listens: bool,
}

pub fn sockets() -> Vec<UnixSocket> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    String::from_utf8_lossy(&table).lines().filter_map(socket_in).collect()
}

fn socket_in(row: &str) -> Option<UnixSocket> {
    let [_, _, _, flags, STREAM, _, inode, ref path @ ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let socket = UnixSocket { inode: inode.parse().ok()?, path: path.join(" "), listens: flags == LISTENING };
    (!path.is_empty()).then_some(socket)
}
