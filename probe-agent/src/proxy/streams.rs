//! The responses that go on sending, as the proxy's thread shares them with the agent's loop.
//!
//! The loop keeps its own list of them. It locks the queue of new ones only for a swap, and a stream only to release it.

use super::ledger::{Hold, lock};
use crate::traffic;
use std::{
    net::SocketAddr,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    },
};

/// A stream that finds the queue this full is never listed, so a drain waits for it as for any response.
const MOST_QUEUED: usize = 32 * 1024;

#[derive(Clone, Default)]
pub struct NewStreams(Arc<Mutex<Vec<Arc<SharedStream>>>>);

pub struct SharedStream {
    /// The stream as it was when it was listed.
    listed: traffic::Stream,
    pub peer: SocketAddr,
    /// It is an event stream, which the proxy can end between two events.
    pub can_be_closed: bool,
    parts: AtomicU32,
    bytes: AtomicU64,
    end: OnceLock<StreamEnd>,
    hold: Mutex<Option<Hold>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamEnd {
    /// The app came to the end of its answer.
    ByTheApp,
    /// The client left, the proxy ended it, or it broke.
    Otherwise,
}

impl NewStreams {
    pub(super) fn add(&self, stream: Arc<SharedStream>) {
        let mut queue = lock(&self.0);
        if queue.len() < MOST_QUEUED {
            queue.push(stream);
        }
    }

    /// The streams that have been listed since the last call.
    pub fn take(&self) -> Vec<Arc<SharedStream>> {
        std::mem::take(&mut lock(&self.0))
    }
}

impl SharedStream {
    pub(super) fn new(listed: traffic::Stream, hold: Hold, can_be_closed: bool) -> Self {
        Self {
            peer: hold.client().peer,
            can_be_closed,
            parts: listed.parts.into(),
            bytes: listed.bytes.into(),
            listed,
            end: OnceLock::new(),
            hold: Mutex::new(Some(hold)),
        }
    }

    pub(super) fn set_progress(&self, parts: u32, bytes: u64) {
        self.parts.store(parts, Relaxed);
        self.bytes.store(bytes, Relaxed);
    }

    /// Only the first call counts.
    pub(super) fn set_end(&self, end: StreamEnd) {
        self.end.get_or_init(|| end);
    }

    pub fn end(&self) -> Option<StreamEnd> {
        self.end.get().copied()
    }

    pub fn progress(&self) -> traffic::Stream {
        traffic::Stream { parts: self.parts.load(Relaxed), bytes: self.bytes.load(Relaxed), ..self.listed }
    }

    /// The stream no longer counts as in flight.
    pub fn release(&self) {
        lock(&self.hold).take();
    }
}
