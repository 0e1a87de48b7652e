//! Finds the end of a head that comes in pieces, and looks at each byte once.

use super::head::{request_line, status_line};
use crate::{LARGEST_HEAD, Unclear};

#[derive(Default)]
pub struct Scanner {
    line_start: usize,
    searched: usize,
}

impl Scanner {
    /// The length of the request's head that `bytes` begin with, once it is whole. An empty line before a request
    /// counts as a head of its own. Until then, call it again with the same bytes and more.
    pub fn request(&mut self, bytes: &[u8]) -> Result<Option<usize>, Unclear> {
        self.scan(bytes, |line| line.is_empty() || request_line(line).is_some())
    }

    /// Like `request`, for the head of a response.
    pub fn response(&mut self, bytes: &[u8]) -> Result<Option<usize>, Unclear> {
        const START: &[u8] = b"HTTP/1.";
        if !bytes.starts_with(START) && !START.starts_with(bytes) {
            return Err(Unclear::FirstLine);
        }
        self.scan(bytes, |line| status_line(line).is_some())
    }

    fn scan(&mut self, bytes: &[u8], may_be_first: impl Fn(&[u8]) -> bool) -> Result<Option<usize>, Unclear> {
        let allowed = &bytes[..bytes.len().min(LARGEST_HEAD)];
        while let Some(offset) = memchr::memchr(b'\n', &allowed[self.searched..]) {
            let line = &allowed[self.line_start..self.searched + offset];
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            if self.line_start == 0 && !may_be_first(line) {
                return Err(Unclear::FirstLine);
            }
            self.searched += offset + 1;
            self.line_start = self.searched;
            if line.is_empty() {
                return Ok(Some(std::mem::take(self).searched));
            }
        }
        self.searched = allowed.len();
        if allowed.len() == LARGEST_HEAD { Err(Unclear::TooLarge) } else { Ok(None) }
    }
}
