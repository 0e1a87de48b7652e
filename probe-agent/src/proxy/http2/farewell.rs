//! How a stop ends an HTTP/2 connection: a GOAWAY that refuses nothing, a ping, and a last GOAWAY once no stream is open.
//! Any sooner, a stream that crossed it would reach the app though the client had been told that it may send it again.
//!
//! A gRPC client fails a call that it begins at the moment when it reads a GOAWAY, unless it may retry. No server can
//! prevent that, so the proxy sends few, and each just after a request, when the next is furthest off.

use crate::{
    lifecycle::Shedding,
    proxy::{cue::Cue, port::Port},
};
use lull_framing::http2::frame;
use std::{rc::Rc, task::Context, time::Duration};
use tokio::time::sleep;

pub const PING: [u8; 8] = *b"lull-bye";

/// A client that comes back to a stopping pod has no other pod. gRPC takes a connection that ends at once
/// for a failure, and fails its calls while it backs off.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);
const LONGEST_LIFE: Duration = Duration::from_secs(4);
/// A connection that makes no request for this long is told all the same.
const WAIT_FOR_REQUEST: Duration = Duration::from_millis(500);

pub enum Farewell {
    /// The cue is the stop.
    Unneeded(Cue),
    /// The cue is the end of the wait.
    AwaitingRequest(Cue),
    WarningDue,
    AwaitingPong,
    AwaitingLastStream,
    Said,
}

impl Farewell {
    pub fn new(port: Rc<Port>) -> Self {
        // Each time that a client comes back, it may stay about twice as long.
        let life = port.time_spent_shedding().clamp(SHORTEST_LIFE, LONGEST_LIFE);
        Self::Unneeded(Cue::new(async move {
            sleep(life).await;
            port.until(|shedding| *shedding != Shedding::Off).await;
        }))
    }

    /// Returns whether there is now something to send, as `note_request` does.
    pub fn poll(&mut self, cx: &mut Context) -> bool {
        if let Self::Unneeded(stop) = self
            && stop.has_just_come(cx)
        {
            *self = Self::AwaitingRequest(Cue::new(sleep(WAIT_FOR_REQUEST)));
        }
        let has_waited = if let Self::AwaitingRequest(end) = self { end.has_just_come(cx) } else { false };
        has_waited && self.note_request()
    }

    pub fn note_request(&mut self) -> bool {
        self.advance_if(matches!(self, Self::AwaitingRequest(_)), Self::WarningDue)
    }

    /// Returns whether the pong was awaited.
    pub fn note_pong(&mut self) -> bool {
        self.advance_if(matches!(self, Self::AwaitingPong), Self::AwaitingLastStream)
    }

    /// The frames that are due. No GOAWAY may name a stream above `limit`. `last_stream` is `None` while any is open.
    pub fn take_frames(&mut self, limit: u32, last_stream: Option<u32>) -> Option<Vec<u8>> {
        if self.advance_if(matches!(self, Self::WarningDue), Self::AwaitingPong) {
            tracing::debug!("shed with GOAWAY");
            return Some([frame::go_away(limit, frame::NO_ERROR), frame::encode(frame::PING, 0, 0, &PING)].concat());
        }
        let last_stream = last_stream?;
        self.advance_if(matches!(self, Self::AwaitingLastStream), Self::Said)
            .then(|| frame::go_away(last_stream, frame::NO_ERROR))
    }

    fn advance_if(&mut self, is_time: bool, next: Self) -> bool {
        if is_time {
            *self = next;
        }
        is_time
    }
}
