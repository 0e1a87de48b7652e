//! One inbound connection, followed from look to look.

use super::{
    activity::{Activity, activity, awaits_output, lead},
    response::Response,
};
use crate::{
    Time,
    traffic::{
        arrivals::rhythm::GAPS_KEPT,
        input::{shape::Shape, socket::Socket},
    },
};
use std::time::Duration;

/// A segment this small belongs to the protocol itself: a TLS alert, an HTTP/2 window update, a pong.
const CONTROL_BYTES: u64 = 32;
/// An alert or a GOAWAY that only announces a close is no larger than this.
const FAREWELL_BYTES: u64 = 64;
/// A handshake and its first request can show at two looks, but not at this many.
const LOOKS_PAST_A_HANDSHAKE: u8 = 3;
/// A dialogue has at least this many messages of the client's, and fewer bytes than this in answer to each.
const MIN_MESSAGES_OF_A_DIALOGUE: u64 = 8;
const MAX_BYTES_FOR_A_MESSAGE: u64 = 4096;
/// About what a full segment carries.
const FULL_SEGMENT: u64 = 1400;

#[derive(Debug)]
pub struct Connection {
    pub socket: Socket,
    pub first_seen: Time,
    pub last_seen: Time,
    /// The client has sent what only a protocol with control messages has, such as HTTP/2.
    pub has_control_messages: bool,
    /// At how many looks in a row it has had new requests and the same `lead`.
    pub looks_in_step: u8,
    /// Requests before this moment are part of a probe.
    counts_from: Time,
    /// At how many looks the client had sent a request.
    looks_with_requests: u8,
    pub response: Response,
    pub hold: DrainHold,
}

/// Whether a drain waits for this connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrainHold {
    No,
    /// The drain waits for the request that the connection had when the drain began.
    Yes(Exchange),
    /// The connection has gone on to another request, which the drain doesn't wait for.
    StayedBusy,
}

/// What has passed on a connection since the drain began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exchange {
    segments_in: u64,
    segments_out: u64,
    bytes_out: u64,
}

/// What has happened on a connection since the last look.
#[derive(Debug)]
pub struct Change {
    pub requests: Option<Requests>,
    /// How long the request took that has just been answered.
    pub answered_after: Option<Duration>,
    /// The response that a new request has shown to be over.
    pub ended: Option<Response>,
    /// The app has sent more than a farewell.
    pub has_answered_more: bool,
}

/// The new requests of one look. The kernel has the time of the last, and the others are spread evenly before it.
#[derive(Debug)]
pub struct Requests {
    pub last: Time,
    /// The shape of each request, assuming that they are alike.
    pub shape: Shape,
    /// The connection had a request before.
    pub is_reuse: bool,
    step: Duration,
    earlier: u32,
}

/// How much a socket's counters have grown between two looks.
struct Growth {
    segments_in: u32,
    segments_out: u32,
    bytes_in: u64,
    bytes_out: u64,
}

impl Requests {
    pub fn count(&self) -> u32 {
        self.earlier + 1
    }

    /// The times of all but the last.
    pub fn guessed(&self) -> impl Iterator<Item = Time> {
        (1..=self.earlier).map(|back| self.last - self.step * back)
    }
}

impl Growth {
    /// An upload is many segments in and a download many out, but each is one request.
    fn requests(&self) -> u32 {
        self.segments_in.min(self.segments_out).max(1)
    }

    fn shape(&self) -> Shape {
        let requests = self.requests();
        let each = |bytes: u64| bytes / u64::from(requests);
        Shape::of_exchange(self.segments_in / requests, each(self.bytes_in), each(self.bytes_out))
    }

    fn between(before: &Socket, after: &Socket) -> Self {
        Self {
            segments_in: after.segments_in.wrapping_sub(before.segments_in),
            segments_out: after.segments_out.wrapping_sub(before.segments_out),
            bytes_in: after.bytes_in.saturating_sub(before.bytes_in),
            bytes_out: after.bytes_out.saturating_sub(before.bytes_out),
        }
    }

    /// Whether the client has sent more than control messages.
    fn has_request(&self) -> bool {
        self.segments_in > 0 && self.bytes_in > CONTROL_BYTES * u64::from(self.segments_in)
    }

    fn has_output(&self) -> bool {
        self.segments_out > 0
    }
}

impl Exchange {
    fn with(self, growth: &Growth) -> Self {
        // What the client sends before the first answer is all one request.
        let further = if self.segments_out > 0 { growth.segments_in } else { 0 };
        Self {
            segments_in: self.segments_in + u64::from(further),
            segments_out: self.segments_out + u64::from(growth.segments_out),
            bytes_out: self.bytes_out.saturating_add(growth.bytes_out),
        }
    }

    /// Whether the client goes on making calls that are as small as control messages, as over HTTP/2. A client that only
    /// reads a stream speaks at most half as often as the app, since the app answers each of its pings too.
    fn is_dialogue(self) -> bool {
        let writes = self.segments_out.saturating_sub(self.bytes_out / FULL_SEGMENT);
        self.segments_in.min(self.segments_out) >= MIN_MESSAGES_OF_A_DIALOGUE
            && 4 * self.segments_in >= 3 * writes
            && self.bytes_out < MAX_BYTES_FOR_A_MESSAGE * self.segments_in
    }
}

impl Connection {
    pub fn new(socket: Socket, counts_from: Time, now: Time) -> Self {
        let response = Response::new(now.saturating_sub(socket.since_in), Shape::of(&socket), socket.segments_out);
        let looks_with_requests = u8::from(socket.segments_in > 0);
        Self {
            socket,
            first_seen: now,
            last_seen: now,
            has_control_messages: false,
            looks_in_step: 0,
            counts_from,
            looks_with_requests,
            response,
            hold: DrainHold::No,
        }
    }

    pub fn is_reused(&self) -> bool {
        self.looks_with_requests > 1
    }

    pub fn activity(&self) -> Activity {
        activity(&self.socket, self.response.is_streaming(), self.looks_with_requests >= LOOKS_PAST_A_HANDSHAKE)
    }

    pub fn update(&mut self, socket: Socket, closed: bool, now: Time) -> Change {
        let growth = Growth::between(&self.socket, &socket);
        // Only a protocol that has a handshake says farewell.
        let is_farewell = closed && socket.segments_in > 1 && growth.bytes_out <= FAREWELL_BYTES;
        let mut change = Change {
            requests: self.new_requests(&socket, &growth, closed, now),
            answered_after: self.time_to_answer(&socket, &growth, now),
            ended: None,
            // An app that writes to a client that has gone is never acknowledged.
            has_answered_more: growth.has_output() && !is_farewell && (!closed || growth.bytes_out > 0),
        };
        self.update_hold(&socket, &growth);
        self.has_control_messages |= growth.segments_in > 0 && !growth.has_request() && !closed;
        if growth.has_request() {
            let is_in_step = lead(&socket) == lead(&self.socket) && !socket.is_tied();
            self.looks_in_step = if is_in_step { self.looks_in_step.saturating_add(1) } else { 0 };
            self.looks_with_requests = self.looks_with_requests.saturating_add(1);
            let segments = growth.segments_out.div_ceil(growth.requests());
            let response = Response::new(now.saturating_sub(socket.since_in), growth.shape(), segments);
            change.ended = Some(std::mem::replace(&mut self.response, response));
        } else if !is_farewell {
            self.follow_response(&socket, &growth, now);
        }
        self.socket = socket;
        self.last_seen = now;
        change
    }

    fn follow_response(&mut self, socket: &Socket, growth: &Growth, now: Time) {
        // Output that follows a small message answers it, and output that gets as many back is a ping.
        let follows_input =
            awaits_output(&self.socket) || (growth.segments_in > 0 && socket.since_in >= socket.since_out);
        self.response.add_input(growth.segments_in);
        if growth.segments_out > growth.segments_in && !follows_input {
            let last_output = self.last_seen.saturating_sub(self.socket.since_out);
            let gap = now.saturating_sub(socket.since_out).saturating_sub(last_output);
            self.response.note_quiet(self.socket.since_out, gap);
        }
        self.response.add_output(growth.segments_out, growth.bytes_out);
    }

    fn new_requests(&self, socket: &Socket, growth: &Growth, closed: bool, now: Time) -> Option<Requests> {
        // A small message is a request too, unless it only announced the close.
        let has_small_message = growth.segments_in > 0 && !closed;
        if !growth.has_request() && !has_small_message {
            return None;
        }
        let count = growth.requests().min(GAPS_KEPT as u32);
        let last = now.saturating_sub(socket.since_in);
        let step = last.saturating_sub(self.last_seen) / count;
        let earlier = (0..count).rev().find(|&back| last - step * back >= self.counts_from)?;
        Some(Requests { last, shape: growth.shape(), is_reuse: self.socket.segments_out > 0, step, earlier })
    }

    /// If the request that was waiting at the last look has had the first of its answer, how long that took.
    fn time_to_answer(&self, socket: &Socket, growth: &Growth, now: Time) -> Option<Duration> {
        let was_waiting = !self.response.has_grown() && self.activity() != Activity::Idle;
        let is_answered = !growth.has_request() && growth.bytes_out > CONTROL_BYTES;
        if !was_waiting || !is_answered {
            return None;
        }
        let asked_at = self.last_seen.saturating_sub(self.socket.since_in);
        let answered_at = now.saturating_sub(socket.since_out);
        Some(answered_at.saturating_sub(asked_at))
    }

    fn update_hold(&mut self, socket: &Socket, growth: &Growth) {
        let DrainHold::Yes(before) = self.hold else { return };
        let exchange = before.with(growth);
        // Input that came before the output is the rest of the same request.
        let input_follows_output =
            before.segments_out > 0 || (growth.has_output() && socket.since_in <= socket.since_out);
        let has_gone_on = (growth.has_request() && input_follows_output) || exchange.is_dialogue();
        self.hold = if has_gone_on { DrainHold::StayedBusy } else { DrainHold::Yes(exchange) };
    }
}
