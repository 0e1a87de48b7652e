//! Finds where messages begin and end in the bytes that pass through the proxy. It does no I/O.
//!
//! A reader here never guesses. Bytes that two programs could frame differently are [`Unclear`].

pub mod events;
pub mod http1;
pub mod http2;
mod passage;
pub mod sniff;
pub mod websocket;

pub use passage::Passage;

/// The most bytes in the head of a request or a response, in either version of HTTP.
pub const LARGEST_HEAD: usize = 64 * 1024;

/// Why the end of a message can't be told. It is logged, so it quotes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unclear {
    #[error("the first line is not HTTP/1.0 or HTTP/1.1")]
    FirstLine,
    #[error("a line ends without a carriage return")]
    BareLineFeed,
    #[error("a line of the head is no field")]
    Field,
    #[error("the body's length is ambiguous")]
    Length,
    #[error("a chunk is malformed")]
    Chunk,
    #[error("the head is larger than 64 KiB")]
    TooLarge,
    #[error("memory is too short for HTTP/2 headers that take so much of it")]
    NoRoom,
    #[error("the head was not finished")]
    Unfinished,
    #[error("the app sent bytes that answer no request")]
    Unasked,
    #[error("an HTTP/2 frame is malformed or out of place")]
    Frame,
    #[error("HTTP/2 headers can't be decompressed")]
    Compression,
}
