//! Where an HTTP/1 connection stands. A request is passed on only when the one before it has had its answer.

use crate::proxy::{
    answer::Answer,
    connection::{Connection, Ending},
    cue::Cue,
    failure::Fault,
    ledger::{Hold, InFlight},
    link::Next,
};
use lull_framing::{
    Unclear,
    http1::{Asked, Body, Scanner},
};

pub struct Conversation<'a> {
    pub connection: &'a Connection,
    pub request_head: Scanner,
    /// The request's body, while some of it is still to come. It may outlast the response.
    pub upload: Option<Body>,
    pub reply: Reply,
    /// A response has been read to its end, and the client has yet to be sent all of it.
    pub delivering: Option<Hold>,
    /// The latest request or response has said that the connection ends with it.
    pub is_last: bool,
    /// How many requests there have been.
    pub requests: u64,
    pub outcome: Option<Outcome>,
}

pub enum Reply {
    /// No request is waiting for one.
    NotDue,
    Awaited {
        head: Scanner,
        asked: Asked,
        in_flight: Option<InFlight>,
    },
    Passing {
        body: Body,
        answer: Answer,
        /// Only an event stream has one.
        time_to_close: Option<Cue>,
        /// The proxy ends the connection after this response.
        is_shed: bool,
        /// The proxy writes the chunks itself, so that it can end an event stream in the middle of one of the app's.
        makes_chunks: bool,
    },
}

/// Why no further request is followed.
pub enum Outcome {
    Next(Next),
    /// The fault is `Request` or `Response`.
    Lost(Fault, Unclear),
}

impl<'a> Conversation<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self {
            connection,
            request_head: Scanner::default(),
            upload: None,
            reply: Reply::NotDue,
            delivering: None,
            is_last: false,
            requests: 0,
            outcome: None,
        }
    }

    pub fn is_answered(&self) -> bool {
        matches!(self.reply, Reply::NotDue)
    }

    pub fn is_between_requests(&self) -> bool {
        self.is_answered() && self.upload.is_none()
    }

    pub fn has_begun_answer(&self) -> bool {
        matches!(self.reply, Reply::Passing { .. })
    }

    /// Takes the request that is waiting for a response's head, if there is one and it is traffic.
    pub fn take_request(&mut self) -> Option<InFlight> {
        if let Reply::Awaited { in_flight, .. } = &mut self.reply { in_flight.take() } else { None }
    }

    pub fn end(&mut self, why: Ending) {
        self.outcome = Some(Outcome::Next(Next::Ended(why)));
    }
}
