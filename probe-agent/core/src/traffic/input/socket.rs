//! What the kernel tells of a socket.

use lull_plan::ClientConnection;
use std::{net::SocketAddr, time::Duration};

/// A listening TCP socket. Its `id` is new each time a server starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listener {
    pub id: u64,
    pub port: u16,
}

/// One look at a TCP connection, as the kernel counts it. "In" is from the peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Socket {
    pub id: u64,
    pub local: SocketAddr,
    pub peer: SocketAddr,
    /// Bytes wait to be read by the app, or to be acknowledged by the peer.
    pub queued: bool,
    pub bytes_in: u64,
    pub bytes_out: u64,
    /// `segments_in` and `segments_out` count only the segments that carry data.
    pub segments_in: u32,
    pub segments_out: u32,
    /// The three `since_` times count in jiffies, so events up to 10 ms apart can tie.
    pub since_in: Duration,
    pub since_out: Duration,
    pub since_ack: Duration,
    /// The kernel gave up waiting for a reply to carry its ACK: its pingpong bit is clear. This is
    /// known only during a drain.
    pub reply_overdue: bool,
    /// The peer has sent its FIN, and the pod has not.
    pub peer_has_closed: bool,
}

impl Socket {
    /// Whether the last input and the last output fell in the same jiffy, so that their order is unknown.
    pub fn is_tied(&self) -> bool {
        self.segments_in > 0 && self.segments_out > 0 && self.since_in == self.since_out
    }
}

impl From<Socket> for ClientConnection {
    fn from(socket: Socket) -> Self {
        Self { peer: socket.peer, port: socket.local.port() }
    }
}
