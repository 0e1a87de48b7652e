//! Follows the frames that the app sends to an HTTP/2 client.

use super::state::{CANCEL_PING, Reply, State, Stream};
use crate::proxy::{
    answer::{Answer, Description},
    failure::{Failure, Fault},
    lane::Follower,
};
use lull_framing::{
    Passage, Unclear,
    http2::{Block, Item, frame},
};

pub struct FromApp<'a, 'b>(pub &'a mut State<'b>);

impl Follower for FromApp<'_, '_> {
    fn follow(&mut self, passage: &mut Passage) {
        if let Err(unclear) = self.take_all(passage) {
            self.0.lost = Some(Failure::new(Fault::Response, unclear));
        }
    }
}

impl FromApp<'_, '_> {
    fn take_all(&mut self, passage: &mut Passage) -> Result<(), Unclear> {
        loop {
            let state = &mut *self.0;
            if state.may_write_to_client()
                && let Some(frames) =
                    state.farewell.take_frames(state.goaway_limit, state.is_idle().then(|| state.last_stream()))
            {
                passage.insert(&frames);
            }
            if state.is_over() {
                return Ok(());
            }
            let Some((item, size)) = state.app.reader.next(passage.rest())? else { return Ok(()) };
            state.app.has_sent_a_frame = true;
            match self.take(item)? {
                Some(changed) => passage.replace(size, &changed),
                None => passage.pass(size),
            }
        }
    }

    /// Returns what the client is to get in the item's place, if that differs.
    fn take(&mut self, item: Item) -> Result<Option<Vec<u8>>, Unclear> {
        match item {
            Item::Block(block) => self.take_block(&block)?,
            Item::Data { stream, content, is_padded, ends_stream } => {
                self.take_data(stream, content, is_padded, ends_stream);
            }
            Item::Reset { stream, code } => {
                if self.0.reset(stream).is_some() && code != frame::NO_ERROR {
                    self.0.count_failed_stream("the app reset a stream");
                }
            }
            Item::Pong([a, b, c, d, id @ ..]) if [a, b, c, d] == CANCEL_PING => {
                return Ok(self.end_cancelled(frame::stream_id(id)));
            }
            Item::GoAway { last_stream } => {
                self.0.goaway_limit = self.0.goaway_limit.min(last_stream);
                self.0.forget_after(last_stream);
            }
            Item::Pong(_) | Item::Other => {}
        }
        Ok(None)
    }

    fn take_data(&mut self, id: u32, content: &[u8], is_padded: bool, ends_stream: bool) {
        let mut is_due = false;
        if let Some(Stream { reply: Reply::Passing { answer, .. }, .. }) = self.0.stream(id) {
            answer.app_sent(content.len());
            // Padding would pass for the start of an event, so such a stream is left to the app.
            answer.events.take_if(|_| is_padded);
            answer.events.iter_mut().for_each(|events| events.place.follow(content));
            is_due = answer.is_due_to_end();
        }
        if ends_stream {
            self.0.end_response(id);
        } else if is_due {
            self.0.cancel_if_due(id);
        }
    }

    fn take_block(&mut self, block: &Block) -> Result<(), Unclear> {
        let mut description = Description::default();
        let mut is_interim = false;
        self.0.app.table.decode(&block.fields, |name, value| {
            is_interim |= name == b":status" && value.starts_with(b"1");
            description.note_field(name, value);
        })?;
        if let Some(promised) = block.promised {
            self.0.open(promised, true, None);
        } else if block.ends_stream {
            self.0.end_response(block.stream);
        } else if !is_interim && let Some(Stream { reply: Reply::Awaited(in_flight), .. }) = self.0.stream(block.stream)
        {
            let in_flight = in_flight.take();
            let (answer, time_to_close) = Answer::begin(in_flight, &description, &self.0.connection.port);
            let closing_time = time_to_close.map(|moment| self.0.close_at(block.stream, moment));
            if let Some(stream) = self.0.stream(block.stream) {
                stream.reply = Reply::Passing { answer, _closing_time: closing_time };
            }
        }
        Ok(())
    }

    /// Returns the frames that take the place of the ping's answer. The app may have ended the stream by itself.
    fn end_cancelled(&mut self, id: u32) -> Option<Vec<u8>> {
        let mut frames = Vec::new();
        if let Some(Stream { reply: Reply::Cancelling(_), request_has_ended }) = self.0.stream(id) {
            frames.extend(frame::encode(frame::DATA, frame::END_STREAM, id, &[]));
            if !*request_has_ended {
                frames.extend(frame::encode(frame::RST_STREAM, 0, id, &frame::NO_ERROR.to_be_bytes()));
            }
            self.0.end_response(id);
            self.0.reset(id);
        }
        Some(frames)
    }
}
