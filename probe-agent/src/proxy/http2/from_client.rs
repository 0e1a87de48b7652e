//! Follows the frames that an HTTP/2 client sends.

use super::{farewell, state::State};
use crate::proxy::{
    arrival::{self, Arrival, FORWARDED_FOR},
    failure::{Failure, Fault},
    lane::Follower,
};
use lull_framing::{
    Passage, Unclear,
    http2::{Block, Encoder, Item},
};

/// Headers can grow a thousandfold when they are decompressed, so the app must take this much before more are.
const MOST_GROWTH: usize = 16 * 1024;
/// While memory is spent, neither a client's table nor its decompressed headers may be larger.
const MODEST: usize = 4096;

pub struct FromClient<'a, 'b>(pub &'a mut State<'b>);

impl Follower for FromClient<'_, '_> {
    fn follow(&mut self, passage: &mut Passage) {
        if let Err(unclear) = self.take_all(passage) {
            self.0.lost = Some(Failure::new(Fault::Request, unclear));
        }
    }
}

impl FromClient<'_, '_> {
    fn take_all(&mut self, passage: &mut Passage) -> Result<(), Unclear> {
        while passage.growth() < MOST_GROWTH {
            let client = &mut self.0.client;
            if !client.added.is_empty() && client.reader.is_between_frames() {
                passage.insert(&std::mem::take(&mut client.added));
            }
            let Some((item, size)) = client.reader.next(passage.rest())? else { return Ok(()) };
            match self.take(item)? {
                Some(changed) => passage.replace(size, &changed),
                None => passage.pass(size),
            }
        }
        self.0.has_news_for_app = true;
        Ok(())
    }

    /// Returns what the app is to get in the item's place, if that differs.
    fn take(&mut self, item: Item) -> Result<Option<Vec<u8>>, Unclear> {
        match item {
            Item::Block(block) => return self.take_block(&block),
            Item::Data { stream, ends_stream: true, .. } => self.0.end_request(stream),
            Item::Reset { stream, .. } => {
                if self.0.reset(stream).is_some_and(|stream| !stream.request_has_ended) {
                    self.0.count_failed_stream("the client reset a stream before the end of its request");
                }
            }
            Item::Pong(farewell::PING) if self.0.farewell.note_pong() => return Ok(Some(Vec::new())),
            Item::Data { .. } | Item::Pong(_) | Item::GoAway { .. } | Item::Other => {}
        }
        Ok(None)
    }

    fn take_block(&mut self, block: &Block) -> Result<Option<Vec<u8>>, Unclear> {
        if block.promised.is_some() {
            return Err(Unclear::Frame);
        }
        let connection = self.0.connection;
        let mut arrival = Arrival::new();
        // The table in the app would differ from the client's once a field is changed, so no block may use it.
        let mut encoder = connection.port.names_caller().then(Encoder::begin);
        let mut hops = Vec::new();
        self.0.client.table.decode(&block.fields, |name, value| {
            match name {
                b":path" => arrival.note_target(value, &connection.port.plan),
                [b':', ..] => {}
                _ => arrival.note_field(name, value),
            }
            match &mut encoder {
                Some(_) if name.eq_ignore_ascii_case(FORWARDED_FOR) => hops.push(value.to_vec()),
                Some(encoder) => encoder.add(name, value),
                None => {}
            }
        })?;
        let taken = self.0.client.table.size().max(encoder.as_ref().map_or(0, Encoder::size));
        if taken > MODEST && connection.port.sockets.budget.is_spent() {
            return Err(Unclear::NoRoom);
        }

        if block.stream > self.0.last_opened {
            self.0.last_opened = block.stream;
            self.0.open(block.stream, block.ends_stream, arrival.record(connection));
            self.0.has_news_for_client |= self.0.farewell.note_request();
            if let Some(encoder) = &mut encoder {
                encoder.add(FORWARDED_FOR, &arrival::with_caller(hops.iter().map(Vec::as_slice), connection));
            }
        } else if block.ends_stream {
            self.0.end_request(block.stream);
        }
        Ok(encoder.map(|encoder| block.with_fields(&encoder.finish())))
    }
}
