//! The sockets in `/proc/net/tcp` and `tcp6`.
//!
//! The kernel formats a row for every socket of the pod, which takes twenty times as long as a filtered listing.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    net::{IpAddr, SocketAddr},
};

const ESTABLISHED: &str = "01";
const CLOSE_WAIT: &str = "08";
const LISTEN: &str = "0A";
const PINGPONG_BIT: u32 = 1;
/// This many rows fit in the agent's default memory limit.
const MOST_ROWS: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub local: SocketAddr,
    pub peer: SocketAddr,
    pub listens: bool,
    pub queued: bool,
    pub inode: u32,
    /// Its pingpong bit is set. The kernel clears that when it gives up waiting for a reply to carry its ACK.
    pub is_interactive: bool,
}

/// The listeners, and the connections that the pod has not closed. `None` if there is no table.
pub fn rows() -> Option<impl Iterator<Item = Row>> {
    // A kernel without IPv6 lacks the second table.
    let tables = [File::open("/proc/net/tcp").ok()?].into_iter().chain(File::open("/proc/net/tcp6").ok());
    let lines = tables.flat_map(|table| BufReader::new(table).lines().map_while(Result::ok));
    Some(lines.filter_map(|line| parse(&line)).take(MOST_ROWS))
}

fn parse(line: &str) -> Option<Row> {
    let columns: Vec<&str> = line.split_whitespace().collect();
    let [_, local, peer, state @ (ESTABLISHED | CLOSE_WAIT | LISTEN), queues, _, _, _, _, inode, ..] = columns[..]
    else {
        return None;
    };
    let ack_mode = columns.get(14).and_then(|column| column.parse::<u32>().ok());
    Some(Row {
        local: parse_address(local)?,
        peer: parse_address(peer)?,
        listens: state == LISTEN,
        queued: queues != "00000000:00000000",
        inode: inode.parse().ok()?,
        is_interactive: ack_mode.is_some_and(|mode| mode & PINGPONG_BIT != 0),
    })
}

/// An address is written as words of 32 bits in the machine's own byte order.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let word = |start: usize| Some(u32::from_str_radix(words.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    let address = match words.len() {
        8 => IpAddr::from(word(0)?),
        _ => IpAddr::from(<[u8; 16]>::try_from([word(0)?, word(8)?, word(16)?, word(24)?].concat()).ok()?),
    };
    Some(SocketAddr::new(address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{
        io::Write,
        net::{TcpListener, TcpStream},
    };

    #[test]
    fn a_listener_and_its_unread_connection_show_over_either_family() {
        for address in ["127.0.0.1:0", "[::1]:0"] {
            let listener = TcpListener::bind(address).unwrap();
            let local = listener.local_addr().unwrap();
            let mut client = TcpStream::connect(local).unwrap();
            let (accepted, peer) = listener.accept().unwrap();
            client.write_all(b"x").unwrap();
            accepted.peek(&mut [0]).unwrap();
            let found: Vec<Row> = rows().unwrap().filter(|row| row.local == local).collect();
            assert!(found.iter().any(|row| row.listens), "{found:?}");
            assert!(found.iter().any(|row| row.peer == peer && row.queued && !row.listens), "{found:?}");
        }
    }
}
