//! What a request looks like from outside, which is all that tells one kind of call from another.

use super::socket::Socket;

/// A scrape is answered with at least this many bytes.
const SMALLEST_SCRAPE: u64 = 1024;
/// No health check in plain text is larger than this.
const LARGEST_CHECK: u32 = 512;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// The request's size in bytes.
    pub request: u32,
    /// The bytes of the answer so far, or 0 if they are unknown.
    pub answer: u32,
    /// The request is small and its answer large, as in a scrape of metrics.
    pub is_scrape: bool,
}

impl Shape {
    /// The shape of all that a connection has carried, taken for one exchange.
    pub(crate) fn of(socket: &Socket) -> Self {
        Self::of_exchange(socket.segments_in, socket.bytes_in, socket.bytes_out)
    }

    /// The shape of an exchange, from TCP's counters.
    pub(crate) fn of_exchange(segments_in: u32, bytes_in: u64, bytes_out: u64) -> Self {
        // A TLS handshake is a small request with a large answer too, but it takes several segments.
        let is_scrape = segments_in == 1 && bytes_out >= SMALLEST_SCRAPE.max(bytes_in);
        let saturated = |bytes: u64| u32::try_from(bytes).unwrap_or(u32::MAX);
        Self { request: saturated(bytes_in), answer: saturated(bytes_out), is_scrape }
    }

    /// Whether two requests may be the same one. A FIN counts as a byte, and a handshake's padding varies a little.
    pub(crate) fn asks_like(self, other: Self) -> bool {
        self.request.abs_diff(other.request) <= 1 + self.request / 64
    }

    /// Whether both the requests and the answers are the same, but for a FIN.
    pub(crate) fn is_twin_of(self, other: Self) -> bool {
        self.request.abs_diff(other.request) <= 1 && self.answer.abs_diff(other.answer) <= 1
    }

    /// Whether the caller delivers something, as no monitor does. A TLS handshake is large too, but gets more back.
    pub(crate) fn is_delivery(self) -> bool {
        !self.is_scrape
            && self.request > LARGEST_CHECK
            && u64::from(self.answer) < SMALLEST_SCRAPE.max(self.request.into())
    }
}
