//! Follows what an HTTP/1 client sends.

use super::conversation::{Conversation, Outcome, Reply};
use crate::proxy::{
    arrival::{self, Arrival, FORWARDED_FOR},
    failure::Fault,
    lane::Follower,
};
use lull_framing::{
    Passage, Unclear,
    http1::{self, Body, Request, Scanner},
};
use std::borrow::Cow;

pub struct Requests<'a, 'b>(pub &'a mut Conversation<'b>);

impl Follower for Requests<'_, '_> {
    fn follow(&mut self, passage: &mut Passage) {
        if let Err(unclear) = self.take_all(passage) {
            self.0.outcome = Some(Outcome::Lost(Fault::Request, unclear));
        }
    }

    fn plain_ahead(&self) -> u64 {
        self.0.upload.as_ref().map_or(0, Body::content_ahead)
    }

    fn passed_plain(&mut self, count: usize) {
        self.0.upload.take_if(|body| {
            body.skip_content(count);
            body.is_over()
        });
    }
}

impl Requests<'_, '_> {
    fn take_all(&mut self, passage: &mut Passage) -> Result<(), Unclear> {
        while !passage.rest().is_empty() {
            if let Some(body) = &mut self.0.upload {
                while let Some(piece) = body.next(passage.rest())? {
                    passage.pass(piece.size());
                }
                self.0.upload.take_if(|body| body.is_over());
            } else if self.0.outcome.is_none() && is_blank_line(passage.rest()) {
                // Held back like a request, it would hide the client's close from the app.
                passage.pass_the_rest();
            } else if self.0.is_answered()
                && self.0.outcome.is_none()
                && let Some(length) = self.0.request_head.request(passage.rest())?
            {
                match self.take_head(&passage.rest()[..length])? {
                    Cow::Borrowed(_) => passage.pass(length),
                    Cow::Owned(changed) => passage.replace(length, &changed),
                }
            } else {
                break;
            }
        }
        Ok(())
    }

    /// Returns the head as the app is to get it.
    fn take_head<'h>(&mut self, head: &'h [u8]) -> Result<Cow<'h, [u8]>, Unclear> {
        if is_blank_line(head) {
            return Ok(head.into());
        }
        let connection = self.0.connection;
        let mut arrival = Arrival::new();
        let request = match Request::parse(head, |name, value| arrival.note_field(name, value)) {
            // Where a tunnel is no way out, the head is given the one meaning that all servers agree on.
            Err(Unclear::BareLineFeed) if connection.port.is_strict() => {
                return Ok(self.take_head(&http1::rewrite(head, &[], &[]))?.into_owned().into());
            }
            parsed => parsed?,
        };
        arrival.note_target(request.target, &connection.port.plan);
        self.0.requests += 1;
        self.0.is_last = request.closes;
        self.0.upload = Some(request.body).filter(|body| !body.is_over());
        self.0.reply =
            Reply::Awaited { head: Scanner::default(), asked: request.asked, in_flight: arrival.record(connection) };
        if !connection.port.names_caller() {
            return Ok(head.into());
        }
        let hops = arrival::with_caller(http1::values(head, FORWARDED_FOR), connection);
        Ok(http1::rewrite(head, &[FORWARDED_FOR], &[&[b"X-Forwarded-For: ", &hops[..]].concat()]).into())
    }
}

/// Some clients end a body with a line end too many.
fn is_blank_line(bytes: &[u8]) -> bool {
    matches!(bytes, b"\r\n" | b"\n")
}
