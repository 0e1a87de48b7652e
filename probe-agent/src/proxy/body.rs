//! A body on its way through, a frame at a time.

use super::ledger::InFlight;
use futures::future::LocalBoxFuture;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use std::{
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, ready},
};

/// hyper drops it once its last frame is written, which is what ends the things that it holds.
#[derive(Default)]
pub struct Relay {
    /// `None` is an empty body.
    pub frames: Option<Incoming>,
    /// No frame is asked for before this.
    pub gate: Option<LocalBoxFuture<'static, ()>>,
    pub events: Option<EventStream>,
    pub _in_flight: Option<InFlight>,
    pub _exchange: Option<Rc<()>>,
}

/// Server-sent events, which end after a whole event once it is time.
pub struct EventStream {
    time_to_close: Option<LocalBoxFuture<'static, ()>>,
    /// Line ends since the last other byte.
    line_ends: u8,
    last: u8,
}

impl EventStream {
    pub fn new(time_to_close: impl Future<Output = ()> + 'static) -> Self {
        Self { time_to_close: Some(Box::pin(time_to_close)), line_ends: 2, last: 0 }
    }

    /// Returns how much of `data` to pass on.
    fn follow(&mut self, data: &[u8]) -> usize {
        let end = data.iter().position(|&byte| {
            self.line_ends = match (std::mem::replace(&mut self.last, byte), byte) {
                (b'\r', b'\n') => self.line_ends,
                (_, b'\r' | b'\n') => self.line_ends.saturating_add(1),
                _ => 0,
            };
            self.is_over()
        });
        end.map_or(data.len(), |last| last + 1)
    }

    fn is_over(&self) -> bool {
        self.time_to_close.is_none() && self.line_ends >= 2
    }
}

impl Body for Relay {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { frames: Some(frames), gate, events, .. } = self.get_mut() else { return Poll::Ready(None) };
        if let Some(shut) = gate {
            ready!(shut.as_mut().poll(cx));
            *gate = None;
        }
        let Some(events) = events else { return Pin::new(frames).poll_frame(cx) };
        events.time_to_close.take_if(|time| time.as_mut().poll(cx).is_ready());
        if events.is_over() {
            return Poll::Ready(None);
        }
        Pin::new(frames).poll_frame(cx).map_ok(|frame| frame.map_data(|data| data.slice(..events.follow(&data))))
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
            let (mut events, due) = (EventStream::new(async {}), rng.usize(..=bytes.len()));
            assert_eq!(events.follow(&bytes[..due]), due);
            events.time_to_close = None;
            let end = due + if events.is_over() { 0 } else { events.follow(&bytes[due..]) };
            let passed =
                format!("\n\n{}", String::from_utf8_lossy(&bytes[..end])).replace("\r\n", "\n").replace('\r', "\n");
            assert!(events.is_over() == passed.ends_with("\n\n") && (events.is_over() || end == bytes.len()));
        });
    }
}
