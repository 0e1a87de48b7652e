//! A request and an answer in one jiffy may have come in either order: the app answered at once, or its client asked
//! again as soon as it had an answer.

use crate::traffic::{Ending, Socket};
use std::time::Duration;

/// A drain has asked the kernel about any tie that is older than this.
const SETTLED: Duration = Duration::from_secs(1);

/// What became of a connection's last request. One with no tie counts as answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tie {
    Answered,
    Unclear,
    Unanswered,
}

impl Tie {
    pub fn of(ending: &Ending) -> Self {
        let Ending { socket, before: Some(before), .. } = ending else { return Self::Answered };
        if !socket.is_tied() || socket.segments_in == 1 {
            return Self::Answered;
        }
        let is_as_before = before.segments_out == socket.segments_out && before.segments_in == socket.segments_in;
        if is_as_before && before.reply_overdue {
            return Self::Unanswered;
        }
        // A request would have acknowledged the answer before it.
        let was_acknowledged_later = is_as_before && (before.queued || before.since_ack < before.since_out);
        if was_acknowledged_later || socket.since_in >= SETTLED {
            return Self::Answered;
        }
        let by_count = if ending.is_plain { Self::by_count(socket) } else { Self::Answered };
        if ending.is_plain && before.is_tied() {
            return by_count;
        }
        // The look before showed who had spoken last, so what has passed since tells more than the whole counts.
        let asked = socket.segments_in.wrapping_sub(before.segments_in).saturating_add(ending.was_waiting.into());
        match (asked > socket.segments_out.wrapping_sub(before.segments_out), by_count) {
            (false, _) => Self::Answered,
            (true, Self::Unanswered) => Self::Unanswered,
            (true, Self::Answered | Self::Unclear) => Self::Unclear,
        }
    }

    /// The counts tell only where each request and each answer has been one segment.
    fn by_count(socket: &Socket) -> Self {
        match socket.segments_in.wrapping_sub(socket.segments_out) {
            0 => Self::Answered,
            1 if socket.segments_out > 1 => Self::Unanswered,
            _ => Self::Unclear,
        }
    }
}
