//! Follows a body to its end, and holds none of it.

use crate::Unclear;

/// A server that keeps a chunk's size in a signed number of 64 bits could overflow on more.
const LARGEST_CHUNK: u64 = (1 << 60) - 1;

#[derive(Debug, PartialEq)]
pub enum Body {
    /// A body of known length, of which this many bytes are left.
    Sized(u64),
    Chunked(Place),
    UntilClose,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece {
    Content(usize),
    /// One byte of a chunk's size, its line ends or the trailers.
    Framing,
}

/// Where in a chunked body the next byte is. A number is the chunk's size, or in `Content` what is left of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    ChunkStart,
    Size(u64),
    AfterSize(u64),
    Extension(u64),
    SizeLineFeed(u64),
    Content(u64),
    ContentReturn,
    ContentLineFeed,
    TrailerStart,
    Trailer,
    TrailerLineFeed,
    LastLineFeed,
    End,
}

impl Body {
    pub fn chunked() -> Self {
        Self::Chunked(Place::ChunkStart)
    }

    pub fn is_over(&self) -> bool {
        matches!(self, Self::Sized(0) | Self::Chunked(Place::End))
    }

    pub fn is_between_chunks(&self) -> bool {
        matches!(self, Self::Chunked(Place::ChunkStart))
    }

    /// How many of the next bytes are content, whatever they hold.
    pub fn content_ahead(&self) -> u64 {
        match *self {
            Self::Sized(left) | Self::Chunked(Place::Content(left)) => left,
            Self::Chunked(_) => 0,
            Self::UntilClose => u64::MAX,
        }
    }

    /// Goes past content that nobody has looked at. `count` is at most `content_ahead`.
    pub fn skip_content(&mut self, count: usize) {
        match self {
            Self::Chunked(Place::Content(left)) if *left == count as u64 => *self = Self::Chunked(Place::ContentReturn),
            Self::Sized(left) | Self::Chunked(Place::Content(left)) => *left -= count as u64,
            Self::Chunked(_) | Self::UntilClose => {}
        }
    }

    /// Goes past the first piece of `bytes`. Returns `None` if there are none, or the body is over.
    pub fn next(&mut self, bytes: &[u8]) -> Result<Option<Piece>, Unclear> {
        if self.is_over() {
            return Ok(None);
        }
        let Some(&first) = bytes.first() else { return Ok(None) };
        let content = self.content_ahead().min(bytes.len() as u64) as usize;
        match self {
            Self::Chunked(place) if content == 0 => {
                *place = place.after(first).ok_or(Unclear::Chunk)?;
                Ok(Some(Piece::Framing))
            }
            _ => {
                self.skip_content(content);
                Ok(Some(Piece::Content(content)))
            }
        }
    }
}

impl Piece {
    pub fn size(self) -> usize {
        match self {
            Self::Content(size) => size,
            Self::Framing => 1,
        }
    }
}

impl Place {
    /// Servers differ on a line that ends in anything but CR LF, so no such line is followed.
    fn after(self, byte: u8) -> Option<Self> {
        let digit = char::from(byte).to_digit(16).map(u64::from);
        Some(match (self, byte, digit) {
            (Self::ChunkStart, _, Some(digit)) => Self::Size(digit),
            (Self::Size(size), _, Some(digit)) if size <= LARGEST_CHUNK / 16 => Self::Size(size * 16 + digit),
            (Self::Size(size) | Self::AfterSize(size), b' ' | b'\t', _) => Self::AfterSize(size),
            (Self::Size(size) | Self::AfterSize(size), b';', _) => Self::Extension(size),
            (Self::Size(size) | Self::AfterSize(size) | Self::Extension(size), b'\r', _) => Self::SizeLineFeed(size),
            (Self::SizeLineFeed(0) | Self::TrailerLineFeed, b'\n', _) => Self::TrailerStart,
            (Self::SizeLineFeed(size), b'\n', _) => Self::Content(size),
            (Self::ContentReturn, b'\r', _) => Self::ContentLineFeed,
            (Self::ContentLineFeed, b'\n', _) => Self::ChunkStart,
            (Self::TrailerStart, b'\r', _) => Self::LastLineFeed,
            (Self::Trailer, b'\r', _) => Self::TrailerLineFeed,
            (Self::LastLineFeed, b'\n', _) => Self::End,
            (_, b'\n', _) | (Self::TrailerStart, b' ' | b'\t', _) => return None,
            (Self::Extension(_), _, _) => self,
            (Self::TrailerStart | Self::Trailer, _, _) => Self::Trailer,
            _ => return None,
        })
    }
}
