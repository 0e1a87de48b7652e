//! Cleartext HTTP/2 (RFC 9113).

pub mod frame;
mod hpack;
mod reader;

pub use hpack::{Decoder, Encoder};
pub use reader::{Block, Item, Reader};
