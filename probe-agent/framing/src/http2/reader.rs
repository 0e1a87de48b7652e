//! Cuts one side's bytes into frames. It waits for the whole of a header block, and for no other payload but a few bytes.

use super::frame::{self, HEADER_SIZE, Header};
use crate::{LARGEST_HEAD, Unclear};
use std::borrow::Cow;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// A block's frames may be this much larger than its fields.
const LARGEST_BLOCK: usize = LARGEST_HEAD + 1024;

#[derive(Default)]
pub struct Reader {
    awaits_preface: bool,
    /// The frame whose payload is passing, with the length that is left of it.
    passing: Option<Header>,
    /// How much of an unfinished header block is known to be whole frames.
    scanned: usize,
}

#[derive(Debug, PartialEq)]
pub enum Item<'a> {
    /// A part of a DATA frame's payload. `ends_stream` is only set on the last part.
    Data {
        stream: u32,
        content: &'a [u8],
        is_padded: bool,
        ends_stream: bool,
    },
    Block(Block<'a>),
    Reset {
        stream: u32,
        code: u32,
    },
    Pong([u8; 8]),
    /// The item covers the frame as far as the ID of the last stream, which is its last four bytes.
    GoAway {
        last_stream: u32,
    },
    Other,
}

/// A HEADERS or PUSH_PROMISE frame and those that continue it.
#[derive(Debug, PartialEq)]
pub struct Block<'a> {
    pub stream: u32,
    pub ends_stream: bool,
    pub promised: Option<u32>,
    priority: &'a [u8],
    pub fields: Cow<'a, [u8]>,
}

impl Reader {
    pub fn of_client() -> Self {
        Self { awaits_preface: true, ..Self::default() }
    }

    pub fn is_between_frames(&self) -> bool {
        !self.awaits_preface && self.passing.is_none()
    }

    /// The first item of `bytes` and its size. After `None`, call it again with the same bytes and more.
    pub fn next<'a>(&mut self, bytes: &'a [u8]) -> Result<Option<(Item<'a>, usize)>, Unclear> {
        if self.awaits_preface {
            self.awaits_preface = !bytes.starts_with(PREFACE);
            return match self.awaits_preface {
                false => Ok(Some((Item::Other, PREFACE.len()))),
                true if PREFACE.starts_with(bytes) => Ok(None),
                true => Err(Unclear::Frame),
            };
        }
        if let Some(header) = self.passing {
            return Ok((!bytes.is_empty()).then(|| self.payload(header, bytes)));
        }
        let Some(header) = Header::parse(bytes) else { return Ok(None) };
        let payload = &bytes[HEADER_SIZE..];
        let found = match header {
            Header { kind: frame::HEADERS | frame::PUSH_PROMISE, .. } => return self.block(header, bytes),
            Header { kind: frame::CONTINUATION, .. } => return Err(Unclear::Frame),
            Header { kind: frame::DATA, length: 0, .. } => Some((self.payload(header, &[]).0, 0)),
            Header { kind: frame::RST_STREAM, length: 4, stream, .. } => {
                payload.first_chunk().map(|&code| (Item::Reset { stream, code: u32::from_be_bytes(code) }, 4))
            }
            Header { kind: frame::PING, length: 8, .. } if header.has(frame::ACK) => {
                payload.first_chunk().map(|&token| (Item::Pong(token), 8))
            }
            Header { kind: frame::GOAWAY, length: 8.., .. } => {
                payload.first_chunk().map(|&last| (Item::GoAway { last_stream: frame::stream_id(last) }, 4))
            }
            Header { .. } => Some((Item::Other, 0)),
        };
        Ok(found.map(|(item, taken)| {
            self.leave(header, taken);
            (item, HEADER_SIZE + taken)
        }))
    }

    fn leave(&mut self, header: Header, taken: usize) {
        self.passing = (taken < header.length).then(|| Header { length: header.length - taken, ..header });
    }

    fn payload<'a>(&mut self, header: Header, bytes: &'a [u8]) -> (Item<'a>, usize) {
        let content = &bytes[..header.length.min(bytes.len())];
        self.leave(header, content.len());
        if header.kind != frame::DATA {
            return (Item::Other, content.len());
        }
        let ends_stream = header.has(frame::END_STREAM) && self.passing.is_none();
        (
            Item::Data { stream: header.stream, content, is_padded: header.has(frame::PADDED), ends_stream },
            content.len(),
        )
    }

    fn block<'a>(&mut self, first: Header, bytes: &'a [u8]) -> Result<Option<(Item<'a>, usize)>, Unclear> {
        while let Some(header) = Header::parse(&bytes[self.scanned..]) {
            let end = self.scanned + HEADER_SIZE + header.length;
            if self.scanned > 0 && (header.kind, header.stream) != (frame::CONTINUATION, first.stream) {
                return Err(Unclear::Frame);
            }
            if end > LARGEST_BLOCK {
                return Err(Unclear::TooLarge);
            }
            if end > bytes.len() {
                break;
            }
            if header.has(frame::END_HEADERS) {
                self.scanned = 0;
                return Ok(Some((Item::Block(Block::parse(first, &bytes[..end]).ok_or(Unclear::Frame)?), end)));
            }
            self.scanned = end;
        }
        Ok(None)
    }
}

impl<'a> Block<'a> {
    fn parse(first: Header, frames: &'a [u8]) -> Option<Self> {
        let (mut payload, mut continuations) = frames[HEADER_SIZE..].split_at(first.length);
        if first.has(frame::PADDED) {
            let (&padding, padded) = payload.split_first()?;
            payload = &padded[..padded.len().checked_sub(padding.into())?];
        }
        let is_promise = first.kind == frame::PUSH_PROMISE;
        let (promised, payload) = payload.split_at_checked(if is_promise { 4 } else { 0 })?;
        let has_priority = !is_promise && first.has(frame::PRIORITY);
        let (priority, payload) = payload.split_at_checked(if has_priority { 5 } else { 0 })?;
        let mut fields = Cow::Borrowed(payload);
        while let Some(header) = Header::parse(continuations) {
            let (more, rest) = continuations[HEADER_SIZE..].split_at(header.length);
            fields.to_mut().extend_from_slice(more);
            continuations = rest;
        }
        Some(Self {
            stream: first.stream,
            ends_stream: !is_promise && first.has(frame::END_STREAM),
            promised: promised.first_chunk().copied().map(frame::stream_id),
            priority,
            fields,
        })
    }

    /// The frames of a HEADERS block like this one, but with other fields.
    pub fn with_fields(&self, fields: &[u8]) -> Vec<u8> {
        let payload = [self.priority, fields].concat();
        let flag = |flag: u8, is_set: bool| if is_set { flag } else { 0 };
        let mut kind = frame::HEADERS;
        let mut flags = flag(frame::END_STREAM, self.ends_stream) | flag(frame::PRIORITY, !self.priority.is_empty());
        let mut frames = Vec::new();
        let mut rest = &payload[..];
        while frames.is_empty() || !rest.is_empty() {
            let part;
            (part, rest) = rest.split_at(rest.len().min(frame::USUAL_PAYLOAD));
            frames.extend(frame::encode(kind, flags | flag(frame::END_HEADERS, rest.is_empty()), self.stream, part));
            (kind, flags) = (frame::CONTINUATION, 0);
        }
        frames
    }
}
