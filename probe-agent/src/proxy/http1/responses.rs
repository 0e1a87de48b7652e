//! Follows what the app sends to an HTTP/1 client.

use super::conversation::{Conversation, Outcome, Reply};
use crate::proxy::{
    answer::{Answer, Description},
    connection::Ending,
    cue::Cue,
    failure::Fault,
    lane::Follower,
    link::{Content, Next},
};
use lull_framing::{
    Passage, Unclear,
    http1::{self, Asked, Body, Piece, Response},
};

pub struct Responses<'a, 'b>(pub &'a mut Conversation<'b>);

impl Follower for Responses<'_, '_> {
    fn follow(&mut self, passage: &mut Passage) {
        if let Err(unclear) = self.take_all(passage) {
            self.0.outcome = Some(Outcome::Lost(Fault::Response, unclear));
        }
    }

    fn plain_ahead(&self) -> u64 {
        match &self.0.reply {
            Reply::Passing { body, answer, .. } if answer.events.is_none() => body.content_ahead(),
            _ => 0,
        }
    }

    fn awaits_head(&self) -> bool {
        matches!(self.0.reply, Reply::Awaited { .. })
    }

    fn passed_plain(&mut self, count: usize) {
        if let Reply::Passing { body, answer, .. } = &mut self.0.reply {
            body.skip_content(count);
            answer.app_sent(count);
            if body.is_over() {
                answer.app_ended();
                self.finish();
            }
        }
    }
}

impl Responses<'_, '_> {
    fn take_all(&mut self, passage: &mut Passage) -> Result<(), Unclear> {
        while self.0.outcome.is_none() {
            match &mut self.0.reply {
                Reply::NotDue if passage.rest().is_empty() => break,
                Reply::NotDue => return Err(Unclear::Unasked),
                Reply::Awaited { head, asked, .. } => {
                    let asked = *asked;
                    let Some(length) = head.response(passage.rest())? else { break };
                    self.take_head(passage, length, asked)?;
                }
                Reply::Passing { body, answer, is_shed, makes_chunks, .. } => {
                    take_body(passage, body, answer, makes_chunks)?;
                    if body.is_over() {
                        answer.app_ended();
                    } else if answer.is_due_to_end() && (*makes_chunks || *body == Body::UntilClose) {
                        tracing::debug!("shed with the end of an event stream");
                        *is_shed = true;
                    } else {
                        break;
                    }
                    if *makes_chunks {
                        passage.insert(b"0\r\n\r\n");
                    }
                    self.finish();
                }
            }
        }
        Ok(())
    }

    fn take_head(&mut self, passage: &mut Passage, length: usize, asked: Asked) -> Result<(), Unclear> {
        let head = &passage.rest()[..length];
        let port = &self.0.connection.port;
        let mut description = Description::default();
        let response = Response::parse(head, asked, |name, value| description.note_field(name, value))?;
        let Response::Final { body, closes } = response else {
            if response == Response::Switch {
                self.switch(head);
            }
            passage.pass(length);
            return Ok(());
        };
        let is_shed = port.is_shedding();
        if is_shed {
            tracing::debug!("shed with Connection: close");
            passage.replace(length, &http1::rewrite(head, &[b"connection", b"keep-alive"], &[b"Connection: close"]));
        } else {
            passage.pass(length);
        }
        description.has_length = matches!(body, Body::Sized(_));
        let (answer, time_to_close) = Answer::begin(self.0.take_request(), &description, port);
        self.0.is_last |= closes;
        self.0.reply =
            Reply::Passing { body, answer, time_to_close: time_to_close.map(Cue::new), is_shed, makes_chunks: false };
        Ok(())
    }

    fn switch(&mut self, head: &[u8]) {
        let is_to = |protocol: &[u8]| http1::values(head, b"upgrade").any(|list| http1::has_token(list, protocol));
        let in_flight = self.0.take_request();
        tracing::debug!("upgraded");
        self.0.outcome = Some(Outcome::Next(if is_to(b"h2c") {
            Next::Http2 { upgraded: Some(in_flight) }
        } else {
            let content = if is_to(b"websocket") { Content::WebSocket } else { Content::Opaque };
            Next::Tunnel { content, is_traffic: in_flight.is_some() }
        }));
    }

    fn finish(&mut self) {
        let Reply::Passing { answer, is_shed, .. } = std::mem::replace(&mut self.0.reply, Reply::NotDue) else {
            return;
        };
        if answer.is_traffic() {
            self.0.delivering = Some(self.0.connection.visit.hold());
        }
        if is_shed {
            self.0.end(Ending::Finished);
        }
    }
}

/// Passes the body until it is over, the bytes run out, or an event stream has come to where it is to end.
fn take_body(
    passage: &mut Passage,
    body: &mut Body,
    answer: &mut Answer,
    makes_chunks: &mut bool,
) -> Result<(), Unclear> {
    let mut content = 0;
    loop {
        let mut rest = passage.rest();
        if let Some(events) = answer.events.as_ref().filter(|events| events.is_ending) {
            *makes_chunks |= body.is_between_chunks();
            if *makes_chunks || *body == Body::UntilClose {
                rest = &rest[..events.place.left_of_event(rest)];
            }
        }
        let Some(piece) = body.next(rest)? else { break };
        let bytes = &rest[..piece.size()];
        if let Piece::Content(size) = piece {
            content += size;
            answer.events.iter_mut().for_each(|events| events.place.follow(bytes));
        }
        match (piece, *makes_chunks) {
            (_, false) => passage.pass(bytes.len()),
            (Piece::Framing, true) => passage.replace(1, b""),
            (Piece::Content(size), true) => {
                passage.replace(size, &[format!("{size:x}\r\n").as_bytes(), bytes, b"\r\n"].concat());
            }
        }
    }
    answer.app_sent(content);
    Ok(())
}
