//! Tells which listeners have turned clients away, who will try again later.

use crate::kernel::ListeningSocket;
use std::collections::HashMap;

#[derive(Default)]
pub struct Overflows {
    /// Each listener's drops at the last listing.
    drops: HashMap<u64, u32>,
    /// The network namespace's count of dropped handshakes, when it was last read.
    handshakes_dropped: Option<u64>,
}

impl Overflows {
    /// Returns the ports that are full now or have overflowed since the last call.
    ///
    /// A listener also counts the stray resets that it drops, which many health checks cause. So its drops mean an
    /// overflow only if `read_handshakes_dropped` has grown too, or can't be read.
    pub fn since_last_call(
        &mut self,
        listeners: &[ListeningSocket],
        read_handshakes_dropped: impl FnOnce() -> Option<u64>,
    ) -> Vec<u16> {
        let drops_before = |socket: &ListeningSocket| self.drops.get(&socket.listener.id).copied();
        if listeners.iter().all(|socket| !socket.is_full && drops_before(socket) == Some(socket.drops)) {
            return Vec::new();
        }
        let handshakes_dropped = read_handshakes_dropped();
        let were_handshakes = handshakes_dropped.is_none() || handshakes_dropped != self.handshakes_dropped;
        let has_dropped = |socket: &ListeningSocket| drops_before(socket).is_some_and(|drops| drops != socket.drops);
        let overflowed = listeners.iter().filter(|socket| socket.is_full || (were_handshakes && has_dropped(socket)));
        let ports = overflowed.map(|socket| socket.listener.port).collect();

        self.handshakes_dropped = handshakes_dropped;
        self.drops = listeners.iter().map(|socket| (socket.listener.id, socket.drops)).collect();
        ports
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::traffic::Listener;

    #[test]
    fn a_full_queue_and_dropped_handshakes_are_overflows_but_old_drops_and_stray_resets_are_not() {
        let mut overflows = Overflows::default();
        let listings = [
            ("drops from before the first listing", false, 9, Some(9), false),
            ("a stray reset", false, 10, Some(9), false),
            ("a dropped handshake", false, 11, Some(10), true),
            ("nothing new", false, 11, Some(10), false),
            ("a full queue", true, 11, Some(10), true),
            ("a drop of an unknown kind", false, 12, None, true),
        ];
        for (what, is_full, drops, handshakes, is_overflow) in listings {
            let socket = ListeningSocket {
                address: [0; 4].into(),
                listener: Listener { id: 1, port: 80 },
                inode: 1,
                is_full,
                drops,
            };
            assert_eq!(overflows.since_last_call(&[socket], || handshakes) == [80], is_overflow, "{what}");
        }
    }
}
