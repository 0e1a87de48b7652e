//! What the proxy knows of an HTTP/2 connection and its streams.

use super::farewell::Farewell;
use crate::proxy::{
    answer::Answer,
    budget::Charge,
    connection::Connection,
    failure::{Failure, Fault},
    ledger::{Hold, InFlight},
};
use futures::{
    StreamExt,
    future::{AbortHandle, Abortable, LocalBoxFuture},
    stream::FuturesUnordered,
};
use lull_framing::http2::{Decoder, Reader, frame};
use std::{
    collections::BTreeMap,
    io,
    task::{Context, Poll},
};

/// About what a stream takes, with its flow.
const STREAM_BYTES: usize = 320;
/// A connection may have this many streams followed, however short memory is.
const STREAMS_ASSURED: usize = 16;

pub struct State<'a> {
    pub connection: &'a Connection,
    pub client: Peer,
    pub app: Peer,
    streams: BTreeMap<u32, Stream>,
    /// Memory was too short to follow a stream, so only the connection's end shows that its work is done.
    unfollowed: Option<Hold>,
    pub last_opened: u32,
    /// The lowest last stream that a GOAWAY of the app has named. A later one may not name a higher.
    pub goaway_limit: u32,
    pub farewell: Farewell,
    /// Each gives the ID of an event stream when it is time to end that.
    closing_times: FuturesUnordered<Abortable<LocalBoxFuture<'static, u32>>>,
    /// A response has been read to its end, and the client has yet to be sent all of it.
    pub delivering: Option<Hold>,
    pub has_news_for_client: bool,
    pub has_news_for_app: bool,
    pub lost: Option<Failure>,
    charge: Charge,
}

/// One side, as a sender of frames.
#[derive(Default)]
pub struct Peer {
    pub reader: Reader,
    pub table: Decoder,
    pub has_sent_a_frame: bool,
    /// The proxy's own frames, which go out among this side's.
    pub added: Vec<u8>,
}

pub struct Stream {
    pub request_has_ended: bool,
    pub reply: Reply,
}

pub enum Reply {
    Awaited(Option<InFlight>),
    Passing {
        answer: Answer,
        _closing_time: Option<ClosingTime>,
    },
    /// The app has been told to cancel it. The client's side is ended once the app has heard that.
    Cancelling(Answer),
    Ended,
}

/// Takes an event stream's entry out of `closing_times` when it is dropped.
pub struct ClosingTime(AbortHandle);

impl<'a> State<'a> {
    pub fn new(connection: &'a Connection, upgraded: Option<Option<InFlight>>) -> Self {
        let mut state = Self {
            connection,
            client: Peer { reader: Reader::of_client(), ..Peer::default() },
            app: Peer::default(),
            streams: BTreeMap::new(),
            unfollowed: None,
            last_opened: 0,
            goaway_limit: frame::HIGHEST_STREAM,
            farewell: Farewell::new(connection.port.clone()),
            closing_times: FuturesUnordered::new(),
            delivering: None,
            has_news_for_client: false,
            has_news_for_app: false,
            lost: None,
            charge: connection.port.sockets.budget.charge(),
        };
        if let Some(in_flight) = upgraded {
            state.last_opened = 1;
            state.open(1, true, in_flight);
        }
        state
    }

    pub fn open(&mut self, id: u32, request_has_ended: bool, in_flight: Option<InFlight>) {
        if self.streams.len() >= STREAMS_ASSURED && self.connection.port.sockets.budget.is_short() {
            self.unfollowed = Some(self.connection.visit.hold());
        } else {
            self.streams.insert(id, Stream { request_has_ended, reply: Reply::Awaited(in_flight) });
        }
    }

    pub fn stream(&mut self, id: u32) -> Option<&mut Stream> {
        self.streams.get_mut(&id)
    }

    pub fn end_request(&mut self, id: u32) {
        let Some(stream) = self.streams.get_mut(&id) else { return };
        stream.request_has_ended = true;
        if matches!(stream.reply, Reply::Ended) {
            self.streams.remove(&id);
        }
    }

    pub fn end_response(&mut self, id: u32) {
        let Some(stream) = self.streams.get_mut(&id) else { return };
        let reply = std::mem::replace(&mut stream.reply, Reply::Ended);
        if let Reply::Passing { answer, .. } = &reply {
            answer.app_ended();
        }
        if reply.is_traffic() {
            self.delivering.get_or_insert_with(|| self.connection.visit.hold());
        }
        if stream.request_has_ended {
            self.streams.remove(&id);
        }
    }

    /// Forgets a stream that one side has reset.
    pub fn reset(&mut self, id: u32) -> Option<Stream> {
        self.streams.remove(&id)
    }

    /// Forgets the client's streams that the app's GOAWAY has left out.
    pub fn forget_after(&mut self, last_stream: u32) {
        self.streams.extract_if(last_stream + 1.., |id, _| id % 2 == 1).for_each(drop);
    }

    pub fn count_failed_stream(&self, why: &'static str) {
        self.connection.port.ledger.report(&Failure::new(Fault::Stream, io::Error::other(why)));
        self.connection.count_failed_request();
    }

    pub fn report_cut_streams(&self, client_has_left: bool) {
        if self.streams.values().any(|stream| !matches!(stream.reply, Reply::Ended)) {
            let fault = if client_has_left { Fault::Client } else { Fault::App };
            self.connection.report(&Failure::new(fault, io::Error::other("the connection ended with streams open")));
        }
    }

    /// Has the event stream looked at when `moment` comes.
    pub fn close_at(&mut self, id: u32, moment: impl Future<Output = ()> + 'static) -> ClosingTime {
        let (handle, registration) = AbortHandle::new_pair();
        let wait = Box::pin(async move {
            moment.await;
            id
        });
        self.closing_times.push(Abortable::new(wait, registration));
        ClosingTime(handle)
    }

    pub fn poll_cues(&mut self, cx: &mut Context) {
        self.has_news_for_client |= self.farewell.poll(cx);
        while !self.closing_times.is_empty()
            && let Poll::Ready(Some(due)) = self.closing_times.poll_next_unpin(cx)
        {
            if let Ok(id) = due
                && let Some(Stream { reply: Reply::Passing { answer, .. }, .. }) = self.streams.get_mut(&id)
            {
                answer.begin_to_end();
                self.cancel_if_due(id);
            }
        }
    }

    /// The ping's answer shows that the app has sent its last frame on the stream, which the client would refuse
    /// after the stream's end.
    pub fn cancel_if_due(&mut self, id: u32) {
        let Some(stream) = self.streams.get_mut(&id) else { return };
        stream.reply = match std::mem::replace(&mut stream.reply, Reply::Ended) {
            Reply::Passing { answer, .. } if answer.is_due_to_end() => {
                tracing::debug!("shed with the end of an event stream");
                self.client.added.extend(frame::encode(frame::RST_STREAM, 0, id, &frame::CANCEL.to_be_bytes()));
                self.client.added.extend(frame::encode(frame::PING, 0, 0, &[CANCEL_PING, id.to_be_bytes()].concat()));
                self.has_news_for_app = true;
                Reply::Cancelling(answer)
            }
            other => other,
        };
    }

    /// The first frame that a client gets must be the app's settings.
    pub fn may_write_to_client(&self) -> bool {
        self.app.has_sent_a_frame && self.app.reader.is_between_frames()
    }

    pub fn last_stream(&self) -> u32 {
        self.last_opened.min(self.goaway_limit)
    }

    pub fn is_idle(&self) -> bool {
        self.streams.is_empty() && self.unfollowed.is_none()
    }

    pub fn is_over(&self) -> bool {
        matches!(self.farewell, Farewell::Said)
    }

    pub fn settle(&mut self) {
        self.has_news_for_client |=
            matches!(self.farewell, Farewell::AwaitingLastStream) && self.is_idle() && self.may_write_to_client();
        self.charge.set(self.streams.len() * STREAM_BYTES + self.client.table.size() + self.app.table.size());
    }
}

/// A ping's token begins with this, and ends with the ID of the stream that was cancelled before it.
pub const CANCEL_PING: [u8; 4] = *b"lull";

impl Reply {
    fn is_traffic(&self) -> bool {
        match self {
            Self::Awaited(in_flight) => in_flight.is_some(),
            Self::Passing { answer, .. } | Self::Cancelling(answer) => answer.is_traffic(),
            Self::Ended => false,
        }
    }
}

impl Drop for ClosingTime {
    fn drop(&mut self) {
        self.0.abort();
    }
}
