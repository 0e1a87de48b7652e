//! The latest response on a connection, as far as the looks at it show.

use super::{
    activity::{PROMPT_REPLY_WITHIN, STILL_FLOWING_WITHIN},
    pauses::{Pause, Progress},
    subscriptions::Stream,
};
use crate::{
    Time,
    traffic::input::{shape::Shape, socket::Socket},
};
use std::time::Duration;

/// A response that has grown at this many looks is a stream.
const MIN_LOOKS_TO_BE_A_STREAM: u32 = 2;
/// A stream has ended once it has been quiet for this long, and for three times its longest pause.
const SHORTEST_END: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Response {
    pub asked_at: Time,
    /// The `answer` of this shape counts all that the app has sent so far.
    pub shape: Shape,
    segments: u32,
    /// The small messages that the client has sent since its request.
    segments_in: u32,
    /// At how many looks the app had sent more, since the look that showed the request.
    looks_with_output: u32,
    pauses: u32,
    /// `None` if the response has not paused, or once `Habits` has learned from the pause.
    pub pause: Option<Pause>,
}

impl Response {
    pub fn new(asked_at: Time, shape: Shape, segments: u32) -> Self {
        Self { asked_at, shape, segments, segments_in: 0, looks_with_output: 0, pauses: 0, pause: None }
    }

    pub fn progress(&self) -> Progress {
        Progress { bytes: self.shape.answer.into(), pauses: self.pauses }
    }

    pub fn has_grown(&self) -> bool {
        self.looks_with_output > 0
    }

    pub fn is_streaming(&self) -> bool {
        self.looks_with_output >= MIN_LOOKS_TO_BE_A_STREAM
    }

    /// `quiet` is how long the app had been quiet at the look before, and `gap` the time between the two outputs.
    pub fn note_quiet(&mut self, quiet: Duration, gap: Duration) {
        // More output may lie in the gap, so only the quiet that was seen is sure.
        if self.segments > 0 && gap >= STILL_FLOWING_WITHIN && quiet >= PROMPT_REPLY_WITHIN {
            let length = gap.min(quiet + STILL_FLOWING_WITHIN).max(self.longest_pause());
            self.pause = Some(Pause { length, after: self.progress() });
            self.pauses = self.pauses.saturating_add(1);
        }
    }

    pub fn add_input(&mut self, segments: u32) {
        self.segments_in = self.segments_in.saturating_add(segments);
    }

    pub fn add_output(&mut self, segments: u32, bytes: u64) {
        self.segments = self.segments.saturating_add(segments);
        self.shape.answer = self.shape.answer.saturating_add(u32::try_from(bytes).unwrap_or(u32::MAX));
        if segments > 0 {
            self.looks_with_output = self.looks_with_output.saturating_add(1);
        }
    }

    /// Marks the response as over, once `Habits` has learned from it.
    pub fn end(&mut self) {
        self.looks_with_output = self.looks_with_output.min(1);
        self.pause = None;
    }

    pub fn longest_pause(&self) -> Duration {
        self.pause.unwrap_or_default().length
    }

    /// Whether the response has been quiet for so long that the app must have ended it.
    pub fn has_gone_quiet(&self, socket: &Socket) -> bool {
        socket.since_out > SHORTEST_END.max(3 * self.longest_pause())
    }

    /// Returns `None` for a response that came in one piece, and for what is really a series of tiny requests.
    pub fn as_stream(&self, socket: &Socket) -> Option<Stream> {
        let is_dialogue = self.segments_in > self.looks_with_output / 2;
        ((self.is_streaming() || self.pause.is_some()) && !is_dialogue).then(|| Stream {
            id: socket.id,
            caller: socket.peer.ip(),
            port: socket.local.port(),
            arrived: self.asked_at,
            parts: self.segments,
            bytes: self.shape.answer.into(),
            request: self.shape.request,
        })
    }
}
