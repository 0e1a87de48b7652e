//! Whether the end of one connection may have lost a request, and the signs that it did not.

use super::tie::Tie;
use crate::{Time, traffic::Ending};
use lull_plan::ClientConnection;
use std::time::Duration;

/// A TLS alert, a GOAWAY or the last chunk of a stream is no larger than this.
const FAREWELL_BYTES: u64 = 128;
/// A TLS alert, with Java's padding and a FIN, is no larger than this. Any answer to a request is.
const ALERT_BYTES: u64 = 48;
/// What a client answers to a farewell is no larger than this.
const REPLY_BYTES: u64 = 64;
/// After this much quiet, a small exchange is not one of many.
const QUIET: Duration = Duration::from_millis(100);
/// The kernel reports a close once the client has acknowledged it, which it may put off for this long.
const DELAYED_ACK: Duration = Duration::from_millis(60);
/// Times of the kernel's can be out by this much.
const JIFFY: Duration = Duration::from_millis(10);
/// A process that exits has closed all its sockets within this time, and they have been reported.
const EXIT: Duration = Duration::from_millis(300);
/// A server that has said farewell waits up to a second for its client to close.
const WAIT_FOR_THE_CLIENT: Duration = Duration::from_millis(1500);

/// Between which two looks a port closed.
#[derive(Clone, Copy, Debug)]
pub struct Closing {
    pub open_at: Time,
    pub closed_by: Time,
}

#[derive(Clone, Copy, Debug)]
pub struct Suspect {
    pub connection: ClientConnection,
    pub closed_at: Time,
    /// The client's last message was a request, which got no answer.
    pub is_unanswered: bool,
    /// The app read the client's FIN, and its own was acknowledged. Only then can the client have closed first.
    pub has_closed_both_ways: bool,
    last_output: Time,
    /// The app spoke last, and said more than a farewell if the client had asked something. Or it waited for the reply
    /// to a farewell, as over a WebSocket.
    ended_in_order: bool,
    /// The app closed the connection in reply to a new request, as Tomcat does while it shuts down.
    was_turned_away: bool,
}

impl Suspect {
    /// `None` if no request can have been open.
    pub fn of(ending: &Ending, now: Time) -> Option<Self> {
        let socket = &ending.socket;
        let client_spoke_last =
            socket.segments_in > 0 && (socket.segments_out == 0 || socket.since_in < socket.since_out);
        let tie = Tie::of(ending);
        let is_unanswered = if ending.takes_turns {
            // Its client's last words may be only a farewell.
            was_only_dismissed(ending) || (client_spoke_last && has_asked_again(ending))
        } else {
            ending.is_plain && (client_spoke_last || tie == Tie::Unanswered)
        };
        let is_in_doubt = (ending.may_hide_a_request && !said_farewell(ending)) || tie != Tie::Answered;
        (ending.is_clients && (is_unanswered || is_in_doubt)).then(|| Self {
            connection: (*socket).into(),
            closed_at: now,
            is_unanswered,
            has_closed_both_ways: !socket.queued,
            last_output: now.saturating_sub(socket.since_out),
            ended_in_order: (!client_spoke_last && !was_only_dismissed(ending)) || shook_hands(ending),
            was_turned_away: has_asked_again(ending) && was_only_dismissed(ending),
        })
    }

    /// Whether the app lived on past the close of its port, and ended this connection with output of its own.
    pub fn outlived(&self, port: Closing) -> bool {
        let answered_later = self.last_output > port.closed_by + JIFFY;
        let waited = self.last_output + JIFFY >= port.open_at && self.closed_at > port.closed_by + EXIT;
        (answered_later || waited) && !self.was_turned_away && self.closed_at <= self.last_output + WAIT_FOR_THE_CLIENT
    }

    /// A busy connection does so by chance too, so this clears it only if the app is known to say farewell.
    pub fn ended_with_output(&self) -> bool {
        self.ended_in_order && self.closed_at <= self.last_output + DELAYED_ACK
    }
}

/// Whether all that passed since the last look is a few bytes that the app sent unasked, and any reply to them.
pub fn said_farewell(ending: &Ending) -> bool {
    let Ending { socket, before: Some(before), was_waiting: false, .. } = ending else { return false };
    let sent = socket.bytes_out.saturating_sub(before.bytes_out);
    let received = socket.bytes_in.saturating_sub(before.bytes_in);
    // A FIN counts as a byte.
    let is_unasked = received <= 1 || (received <= REPLY_BYTES && (before.since_in >= QUIET || ending.is_seldom_used));
    socket.segments_out != before.segments_out && sent <= FAREWELL_BYTES && is_unasked
}

fn shook_hands(Ending { socket, before, .. }: &Ending) -> bool {
    before.is_some_and(|before| {
        socket.segments_out != before.segments_out
            && socket.bytes_out.saturating_sub(before.bytes_out) <= FAREWELL_BYTES
            && (2..=REPLY_BYTES).contains(&socket.bytes_in.saturating_sub(before.bytes_in))
    })
}

/// Whether the client has asked something since the last look, or before it, and got only an alert.
fn was_only_dismissed(ending: &Ending) -> bool {
    let Ending { socket, before: Some(before), was_waiting, .. } = ending else { return false };
    (*was_waiting || has_asked_again(ending)) && socket.bytes_out.saturating_sub(before.bytes_out) <= ALERT_BYTES
}

fn has_asked_again(Ending { socket, before, .. }: &Ending) -> bool {
    before.is_some_and(|before| socket.bytes_in.saturating_sub(before.bytes_in) > REPLY_BYTES)
}
