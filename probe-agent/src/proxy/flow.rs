//! Follows a response of unknown length, and lists it as a stream if it goes on sending. Until then it costs a few
//! counters and shares nothing.

use super::{
    ledger::{Client, InFlight},
    port::Port,
    streams::{NewStreams, SharedStream, StreamEnd},
};
use crate::traffic;
use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::time::Instant;

/// An answer that is still sending this long after it began is a stream.
const LONGEST_BURST: Duration = Duration::from_secs(1);

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// A drain waits until this is dropped, unless the loop releases its stream.
pub struct Flow {
    client: Arc<Client>,
    new_streams: NewStreams,
    can_be_closed: bool,
    began: Instant,
    parts: u32,
    bytes: u64,
    /// Its hold moves to `listed` when the answer becomes a stream.
    request: Option<InFlight>,
    listed: Option<Arc<SharedStream>>,
}

impl Flow {
    /// Follows the body of a response whose head has just come.
    pub fn new(request: InFlight, port: &Port, can_be_closed: bool) -> Self {
        Self {
            client: request.hold.client().clone(),
            new_streams: port.new_streams.clone(),
            can_be_closed,
            began: Instant::now(),
            parts: 0,
            bytes: 0,
            request: Some(request),
            listed: None,
        }
    }

    pub fn app_sent(&mut self, bytes: usize) {
        self.parts = self.parts.saturating_add(1);
        self.bytes += bytes as u64;
        match &self.listed {
            Some(stream) => stream.set_progress(self.parts, self.bytes),
            None if self.began.elapsed() > LONGEST_BURST => self.list(),
            None => {}
        }
    }

    /// The app has ended its answer. That says nothing of how long answers last if the client had begun to leave.
    pub fn app_ended(&self) {
        if let Some(stream) = self.listed.as_ref().filter(|_| !self.client.has_left()) {
            stream.set_end(StreamEnd::ByTheApp);
        }
    }

    fn list(&mut self) {
        let Some(InFlight { hold, arrived, request }) = self.request.take() else { return };
        let listed = traffic::Stream {
            id: NEXT_ID.fetch_add(1, Relaxed),
            caller: self.client.peer.ip(),
            port: self.client.app_port,
            arrived,
            parts: self.parts,
            bytes: self.bytes,
            request,
        };
        let stream = Arc::new(SharedStream::new(listed, hold, self.can_be_closed));
        self.new_streams.add(stream.clone());
        self.listed = Some(stream);
    }
}

impl Drop for Flow {
    fn drop(&mut self) {
        if let Some(stream) = &self.listed {
            stream.set_end(StreamEnd::Otherwise);
            stream.release();
        }
    }
}
