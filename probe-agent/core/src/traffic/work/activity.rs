//! Whether a connection has work in flight, as far as TCP's counters can tell.

use crate::traffic::input::socket::Socket;
use std::{ops::RangeInclusive, time::Duration};

/// A response that was being sent this recently may not be over.
pub const STILL_FLOWING_WITHIN: Duration = Duration::from_secs(1);
/// Longer than a delayed ACK takes, and than TLS takes to send its session tickets.
pub const PROMPT_REPLY_WITHIN: Duration = Duration::from_millis(250);
/// A TLS handshake and its first request come in this many segments.
const HANDSHAKE_SEGMENTS: RangeInclusive<u32> = 2..=8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Busy,
    /// The connection could be busy or idle, and has been still for this long.
    Unknown(Duration),
    Idle,
}

/// `streaming` says that the app sends its response in parts, so a pause need not be the end.
/// `is_established` says that the connection has had so many requests that no handshake can be under way.
pub fn activity(socket: &Socket, streaming: bool, is_established: bool) -> Activity {
    let Socket { segments_in, segments_out, since_in, since_out, since_ack, .. } = *socket;
    if awaits_output(socket) {
        return Activity::Busy;
    }
    if segments_out == 0 {
        return Activity::Unknown(since_in);
    }
    if since_out < STILL_FLOWING_WITHIN {
        return Activity::Busy;
    }
    // TLS 1.3 sends tickets just after a first request comes, and they look like its answer.
    let may_be_tickets = !is_established
        && HANDSHAKE_SEGMENTS.contains(&segments_in)
        && since_in.saturating_sub(since_out) < PROMPT_REPLY_WITHIN;
    // In a tie the response came last if there was one request, or if the client then acknowledged it.
    let acknowledged = since_ack < since_out && since_out - since_ack < PROMPT_REPLY_WITHIN;
    let tie_is_unsettled = socket.is_tied() && segments_in > 1 && !acknowledged;
    if streaming || may_be_tickets || tie_is_unsettled { Activity::Unknown(since_out) } else { Activity::Idle }
}

/// Whether the app surely has a request to answer, or the kernel has bytes to pass on.
pub fn awaits_output(socket: &Socket) -> bool {
    socket.queued || owes_an_answer(socket)
}

pub fn owes_an_answer(socket: &Socket) -> bool {
    let client_spoke_last = socket.segments_in > 0 && (socket.segments_out == 0 || socket.since_in < socket.since_out);
    client_spoke_last || (socket.is_tied() && socket.reply_overdue)
}

/// How many more segments the client has sent than the app, but for a request that waits. It stays the same while each
/// request is one segment and has been answered by one.
pub fn lead(socket: &Socket) -> i32 {
    let waiting = u32::from(owes_an_answer(socket));
    socket.segments_in.wrapping_sub(socket.segments_out).wrapping_sub(waiting).cast_signed()
}
