//! What the ends of responses teach of the app: how long it takes, where it pauses, and which streams it ends.

use super::{
    activity::PROMPT_REPLY_WITHIN,
    connection::Connection,
    pauses::Pauses,
    response::Response,
    subscriptions::{EndedBy, Subscriptions},
};
use crate::{
    Time,
    traffic::{input::socket::Socket, output::snapshot::RequestKind, visibility::recent::Longest},
};
use lull_plan::Shutdown;
use std::{collections::BTreeMap, time::Duration};

/// The least that a connection is waited for when it could be either busy or idle.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(5);
/// A request that began at most this long before a stop began about when the stop did.
pub const JUST_BEFORE_A_STOP: Duration = Duration::from_secs(3);
/// A close that follows the app's output this closely is the end of that output.
const CLOSE_AFTER_THE_END: Duration = Duration::from_millis(30);

#[derive(Debug)]
pub struct Habits {
    request_times: Longest,
    /// The times of the requests that a drain's `timeout` has room for.
    drainable_times: Longest,
    timeout: Duration,
    /// The lengths of the streams that the app has ended itself.
    stream_times: Longest,
    pub subscriptions: Subscriptions,
    /// For each port, the longest stream that the app has ended since these were last taken.
    pub ended_streams: BTreeMap<u16, Duration>,
    pauses: BTreeMap<u16, Pauses>,
    /// Pauses are learned even if the drain is not to wait for them, since the verdict must know of them.
    pub waits_for_pauses: bool,
}

impl Habits {
    pub fn new(shutdown: &Shutdown) -> Self {
        Self {
            request_times: Longest::default(),
            drainable_times: Longest::default(),
            timeout: shutdown.limits.timeout,
            stream_times: Longest::default(),
            subscriptions: Subscriptions::new(shutdown),
            ended_streams: BTreeMap::new(),
            pauses: BTreeMap::new(),
            waits_for_pauses: !shutdown.ignores_pauses,
        }
    }

    /// How long a connection that could be either busy or idle is waited for.
    pub fn benefit_of_doubt(&self) -> Duration {
        BENEFIT_OF_DOUBT.max(2 * self.request_times.get())
    }

    pub fn note_answer(&mut self, took: Duration, now: Time) {
        self.request_times.record(took, now);
        if took < self.timeout {
            self.drainable_times.record(took, now);
        }
    }

    pub fn kind_of_request(&self, asked_at: Time, stop_began: Time, now: Time) -> RequestKind {
        let longest_finished = self.request_times.get().max(self.stream_times.get());
        if now <= asked_at + JUST_BEFORE_A_STOP.max(2 * self.drainable_times.get()) {
            RequestKind::Short
        } else if asked_at + JUST_BEFORE_A_STOP >= stop_began || now <= asked_at + 2 * longest_finished {
            RequestKind::Ordinary
        } else {
            RequestKind::Old
        }
    }

    /// For how long after its last output this connection's response may yet go on.
    pub fn pause_to_allow(&self, connection: &Connection) -> Duration {
        let response = &connection.response;
        let of_port =
            self.pauses.get(&connection.socket.local.port()).map(|pauses| pauses.time_to_allow(response.progress()));
        let pauses_again_and_again = response.progress().pauses > 1;
        let own = if pauses_again_and_again { 2 * response.longest_pause() } else { Duration::ZERO };
        own.max(of_port.unwrap_or_default())
    }

    /// Learns from a response that is over. `socket` is its connection at the last look that showed that response.
    pub fn note_end(&mut self, response: &Response, socket: &Socket, by: EndedBy, now: Time) {
        if !self.subscriptions.contains(socket.id) {
            self.note_pause(response, socket, now);
        }
        if response.is_streaming()
            && let Some(stream) = response.as_stream(socket)
        {
            let ended = if by == EndedBy::App { now.saturating_sub(socket.since_out) } else { now };
            if by == EndedBy::App {
                let longest = self.ended_streams.entry(stream.port).or_default();
                *longest = ended.saturating_sub(stream.arrived).max(*longest);
                self.stream_times.record(*longest, now);
            }
            self.subscriptions.note_end(stream, by, ended);
        }
    }

    pub fn note_pause(&mut self, response: &Response, socket: &Socket, now: Time) {
        if let Some(pause) = response.pause {
            self.pauses.entry(socket.local.port()).or_default().note(pause, now);
        }
    }

    /// `has_answered_more` is whether the app sent anything since the last look.
    pub fn note_close(&mut self, connection: &Connection, has_answered_more: bool, now: Time) {
        let Connection { socket, response, .. } = connection;
        let ends_with_output = has_answered_more && socket.since_out <= CLOSE_AFTER_THE_END;
        let by = if ends_with_output || response.has_gone_quiet(socket) {
            EndedBy::App
        } else if socket.since_out <= PROMPT_REPLY_WITHIN {
            EndedBy::Either
        } else {
            EndedBy::Client
        };
        self.note_end(response, socket, by, now);
    }

    /// Learns from a connection that has gone unheard.
    pub fn note_disappearance(&mut self, connection: &Connection) {
        let Connection { socket, response, .. } = connection;
        let by = if response.has_gone_quiet(socket) { EndedBy::App } else { EndedBy::Unheard };
        self.note_end(response, socket, by, connection.last_seen);
    }
}
