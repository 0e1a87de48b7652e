//! One inbound connection, followed from look to look.

use super::{
    Socket,
    activity::{Activity, activity},
};
use crate::Time;
use std::time::Duration;

/// A segment this small is a protocol's own: a TLS alert, an HTTP/2 window update, a pong.
const CONTROL_BYTES: u64 = 32;
/// Enough to fill a rhythm's memory.
const MOST_REQUESTS_PER_LOOK: u32 = 64;

#[derive(Debug)]
pub struct Connection {
    pub socket: Socket,
    pub seen: Time,
    /// Requests before this moment are a probe's.
    counts_from: Time,
    /// Looks at which it had sent more with no new request.
    sends: u8,
    pub hold: Hold,
}

/// Whether a drain waits for this connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    No,
    /// For the request that it had when the wait ended.
    Yes {
        answered: bool,
    },
    /// No longer: it has gone on to another.
    StayedBusy,
}

#[derive(Debug, Default)]
pub struct Change {
    pub requests: Option<Requests>,
    /// How long the request took that has just been answered.
    pub answered_after: Option<Duration>,
}

/// The new requests of one look. The kernel has the time of the last; the others' are guessed.
#[derive(Debug)]
pub struct Requests {
    pub last: Time,
    step: Duration,
    earlier: u32,
}

impl Requests {
    pub fn guessed(&self) -> impl Iterator<Item = Time> {
        (1..=self.earlier).map(|back| self.last - self.step * back)
    }
}

impl Connection {
    pub fn new(socket: Socket, counts_from: Time, now: Time) -> Self {
        Self { socket, seen: now, counts_from, sends: 0, hold: Hold::No }
    }

    pub fn activity(&self) -> Activity {
        activity(&self.socket, self.sends >= 2)
    }

    pub fn update(&mut self, socket: Socket, closed: bool, now: Time) -> Change {
        let segments_in = socket.segments_in.wrapping_sub(self.socket.segments_in);
        let segments_out = socket.segments_out.wrapping_sub(self.socket.segments_out);
        let bytes_in = socket.bytes_in.saturating_sub(self.socket.bytes_in);
        let bytes_out = socket.bytes_out.saturating_sub(self.socket.bytes_out);
        let asked = segments_in > 0 && bytes_in > CONTROL_BYTES * u64::from(segments_in);

        let mut change = Change::default();
        // A small message is traffic too, unless it is the goodbye.
        if asked || segments_in > 0 && !closed {
            // An upload is many segments in and a download many out, but each is one request.
            let count = segments_in.min(segments_out).clamp(1, MOST_REQUESTS_PER_LOOK);
            let last = now.saturating_sub(socket.since_in);
            let step = last.saturating_sub(self.seen) / count;
            let earlier = (0..count).rev().find(|&back| last - step * back >= self.counts_from);
            change.requests = earlier.map(|earlier| Requests { last, step, earlier });
        }
        if !asked && bytes_out > CONTROL_BYTES && self.sends == 0 && self.activity() != Activity::Idle {
            let asked_at = self.seen.saturating_sub(self.socket.since_in);
            change.answered_after = Some(now.saturating_sub(socket.since_out).saturating_sub(asked_at));
        }

        if let Hold::Yes { answered } = self.hold {
            // Input that came before the output is the rest of the same request.
            let moved_on = asked && (answered || segments_out > 0 && socket.since_in <= socket.since_out);
            self.hold = if moved_on { Hold::StayedBusy } else { Hold::Yes { answered: answered || segments_out > 0 } };
        }
        self.sends = if asked { 0 } else { self.sends.saturating_add((segments_out > 0).into()) };
        (self.socket, self.seen) = (socket, now);
        change
    }
}
