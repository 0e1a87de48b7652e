//! Breaks the ties in which a request and a response fell in one jiffy. The answer is costly to read, so it is read
//! only once the lull rule needs it, and kept until the connection is used again.

use crate::traffic::Socket;
use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

/// The kernel delays an ACK for 200 ms at most, and after that a still socket's pingpong bit doesn't change.
const SETTLED: Duration = Duration::from_millis(300);
/// The rule takes a connection that sent within a second for busy, whichever way its tie goes.
const NEEDED: Duration = Duration::from_millis(900);

#[derive(Default)]
pub struct Ties {
    reply_overdue: HashMap<Tie, bool>,
}

#[derive(PartialEq, Eq, Hash)]
struct Tie {
    socket: u64,
    segments_in: u32,
    segments_out: u32,
}

impl Ties {
    /// Fills in `reply_overdue`. Each socket's inode is at its own place in `inodes`.
    pub fn settle(
        &mut self,
        open: &mut [Socket],
        inodes: &[u32],
        read: impl FnOnce(&HashSet<u32>) -> HashMap<u32, bool>,
    ) {
        let known = std::mem::take(&mut self.reply_overdue);
        let mut unknown = Vec::new();
        for (socket, &inode) in open.iter_mut().zip(inodes) {
            // Sockets that no process holds all have inode 0.
            if !socket.is_tied() || socket.queued || socket.since_in < SETTLED || inode == 0 {
                continue;
            }
            match known.get(&Tie::of(socket)) {
                Some(&is_overdue) => self.keep(socket, is_overdue),
                None => unknown.push((socket, inode)),
            }
        }
        if unknown.iter().all(|(socket, _)| socket.since_in < NEEDED) {
            return;
        }
        let found = read(&unknown.iter().map(|(_, inode)| *inode).collect());
        for (socket, inode) in unknown {
            if let Some(&is_overdue) = found.get(&inode) {
                self.keep(socket, is_overdue);
            }
        }
    }

    fn keep(&mut self, socket: &mut Socket, is_overdue: bool) {
        socket.reply_overdue = is_overdue;
        self.reply_overdue.insert(Tie::of(socket), is_overdue);
    }
}

impl Tie {
    fn of(socket: &Socket) -> Self {
        Self { socket: socket.id, segments_in: socket.segments_in, segments_out: socket.segments_out }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tied(requests: u32, still_millis: u64) -> Socket {
        let still = Duration::from_millis(still_millis);
        Socket {
            id: 1,
            local: ([10, 0, 0, 1], 80).into(),
            peer: ([10, 0, 0, 2], 40_000).into(),
            queued: false,
            bytes_in: 0,
            bytes_out: 0,
            segments_in: requests,
            segments_out: requests,
            since_in: still,
            since_out: still,
            since_ack: still,
            reply_overdue: false,
            peer_has_closed: false,
        }
    }

    #[test]
    fn a_tie_is_read_once_when_it_is_needed_and_again_only_after_another_request() {
        let mut ties = Ties::default();
        let looks = [
            (tied(2, 100), false, false),
            (tied(2, 500), false, false),
            (tied(2, 950), true, true),
            (tied(2, 5000), false, true),
            (tied(3, 400), false, false),
            (tied(3, 1000), true, true),
        ];
        for (socket, should_read, should_be_overdue) in looks {
            let mut open = [socket];
            let mut has_read = false;
            ties.settle(&mut open, &[7], |_| {
                has_read = true;
                [(7, true)].into()
            });
            assert_eq!((has_read, open[0].reply_overdue), (should_read, should_be_overdue), "{socket:?}");
        }
    }
}
