//! Counts the streams that the proxy can close between two messages, and those that it has closed.

use std::sync::{
    Arc,
    atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed},
};

#[derive(Clone, Default)]
pub struct Closables(Arc<Counters>);

#[derive(Default)]
struct Counters {
    open: AtomicUsize,
    closed_websockets: AtomicU32,
    closed_event_streams: AtomicU32,
}

#[derive(Clone, Copy)]
pub enum StreamKind {
    WebSocket,
    Events,
}

/// Its stream counts as open until this is dropped.
#[must_use]
pub struct Closable {
    counters: Arc<Counters>,
    kind: StreamKind,
}

#[derive(Clone, Copy, Default)]
pub struct Closed {
    pub websockets: u32,
    pub event_streams: u32,
}

impl Closables {
    pub fn add(&self, kind: StreamKind) -> Closable {
        self.0.open.fetch_add(1, Relaxed);
        Closable { counters: self.0.clone(), kind }
    }

    pub fn open(&self) -> usize {
        self.0.open.load(Relaxed)
    }

    /// The streams that have been closed since the last call.
    pub fn take_closed(&self) -> Closed {
        Closed {
            websockets: self.0.closed_websockets.swap(0, Relaxed),
            event_streams: self.0.closed_event_streams.swap(0, Relaxed),
        }
    }
}

impl Closable {
    pub fn count_as_closed(&self) {
        let closed = match self.kind {
            StreamKind::WebSocket => &self.counters.closed_websockets,
            StreamKind::Events => &self.counters.closed_event_streams,
        };
        closed.fetch_add(1, Relaxed);
    }
}

impl Drop for Closable {
    fn drop(&mut self) {
        self.counters.open.fetch_sub(1, Relaxed);
    }
}
