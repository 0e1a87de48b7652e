//! A body on its way through, a frame at a time.

use super::{
    failure::{Failure, Fault},
    flow::Flow,
    ledger::{InFlight, Ledger},
    tally::Counted,
};
use futures::future::LocalBoxFuture;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

/// A body that is passed on. hyper drops it once its last frame is written, and that releases its guards.
#[derive(Default)]
pub struct Relay {
    /// `None` is an empty body.
    pub frames: Option<Incoming>,
    /// No frame is read until this has resolved.
    pub gate: Option<LocalBoxFuture<'static, ()>>,
    pub events: Option<EventStream>,
    /// An HTTP/2 body reports its own error here, because hyper only resets the stream and tells nobody.
    pub report_to: Option<Ledger>,
    /// A response of unknown length has this in place of `_in_flight`.
    pub flow: Option<Box<Flow>>,
    pub _in_flight: Option<InFlight>,
    /// This tells an HTTP/1 session that the body is still on its way.
    pub _unfinished: Option<Counted>,
}

/// Server-sent events, which end after a whole event once it is time.
pub struct EventStream {
    /// This is `None` once the time has come.
    time_to_close: Option<LocalBoxFuture<'static, ()>>,
    /// How many line ends have come in a row. Two of them end an event.
    line_ends: u8,
    last_byte: u8,
}

impl EventStream {
    pub fn new(time_to_close: impl Future<Output = ()> + 'static) -> Self {
        Self { time_to_close: Some(Box::pin(time_to_close)), line_ends: 2, last_byte: 0 }
    }

    /// Returns how much of `data` to pass on.
    fn follow(&mut self, data: &[u8]) -> usize {
        for (index, &byte) in data.iter().enumerate() {
            match (self.last_byte, byte) {
                // CR LF is one line end.
                (b'\r', b'\n') => {}
                (_, b'\r' | b'\n') => self.line_ends = self.line_ends.saturating_add(1),
                _ => self.line_ends = 0,
            }
            self.last_byte = byte;
            if self.is_over() {
                return index + 1;
            }
        }
        data.len()
    }

    fn poll_frame(&mut self, frames: &mut Incoming, cx: &mut Context) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if let Some(time_to_close) = &mut self.time_to_close
            && time_to_close.as_mut().poll(cx).is_ready()
        {
            self.time_to_close = None;
        }
        if self.is_over() {
            tracing::debug!("shed with the end of an event stream");
            return Poll::Ready(None);
        }
        Pin::new(frames).poll_frame(cx).map_ok(|frame| frame.map_data(|data| data.slice(..self.follow(&data))))
    }

    fn is_over(&self) -> bool {
        self.time_to_close.is_none() && self.line_ends >= 2
    }
}

impl Body for Relay {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let relay = self.get_mut();
        let Some(frames) = &mut relay.frames else { return Poll::Ready(None) };
        if let Some(gate) = &mut relay.gate {
            ready!(gate.as_mut().poll(cx));
            relay.gate = None;
        }
        let polled = match &mut relay.events {
            Some(events) => events.poll_frame(frames, cx),
            None => Pin::new(&mut *frames).poll_frame(cx),
        };
        if let Some(flow) = &mut relay.flow {
            match &polled {
                Poll::Ready(Some(Ok(frame))) => {
                    if let Some(data) = frame.data_ref() {
                        flow.app_sent(data.len());
                    }
                    // hyper reads no further than an HTTP/2 frame that ends its stream.
                    if frame.is_trailers() || frames.is_end_stream() {
                        flow.app_ended();
                    }
                }
                Poll::Ready(None) if !relay.events.as_ref().is_some_and(EventStream::is_over) => flow.app_ended(),
                Poll::Ready(None | Some(Err(_))) | Poll::Pending => {}
            }
        }
        if let Poll::Ready(Some(Err(error))) = &polled
            && let Some(ledger) = &relay.report_to
        {
            ledger.report(&Failure::new(Fault::Stream, error));
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.frames.as_ref().is_none_or(Incoming::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.frames.as_ref().map_or(SizeHint::with_exact(0), Incoming::size_hint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_a_stream_is_ended_only_after_a_blank_line() {
        lull_fuzz::fuzz(&[b"data: a\r\n\r\ndata: b\r\n\r\n", b"id: 1\ndata: a\n\n: ping\r\r"], |bytes, rng| {
            let mut events = EventStream::new(async {});
            let due = rng.usize(..=bytes.len());
            assert_eq!(events.follow(&bytes[..due]), due);
            events.time_to_close = None;
            let end = due + if events.is_over() { 0 } else { events.follow(&bytes[due..]) };
            let passed =
                format!("\n\n{}", String::from_utf8_lossy(&bytes[..end])).replace("\r\n", "\n").replace('\r', "\n");
            assert_eq!(events.is_over(), passed.ends_with("\n\n"));
            assert!(events.is_over() || end == bytes.len());
        });
    }
}
