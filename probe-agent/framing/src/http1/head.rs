//! Reads what a whole head says of its message's length. Targets and values are bytes, and are not judged.

use super::body::Body;
use crate::Unclear;

#[derive(Debug, PartialEq)]
pub struct Request<'a> {
    pub target: &'a [u8],
    pub asked: Asked,
    pub body: Body,
    /// The client expects the connection to end after the response.
    pub closes: bool,
}

/// What a request's method means for the length of its response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asked {
    Content,
    HeadOnly,
    Tunnel,
}

#[derive(Debug, PartialEq)]
pub enum Response {
    /// A 1xx, which another response follows.
    Interim,
    /// Another protocol follows the head.
    Switch,
    Final {
        body: Body,
        closes: bool,
    },
}

/// The fields that decide where a message and its connection end.
#[derive(Default)]
struct Framing<'a> {
    length: Option<&'a [u8]>,
    coding: Option<&'a [u8]>,
    has_repeats: bool,
    says_close: bool,
    says_keep_alive: bool,
}

impl<'a> Request<'a> {
    /// Servers differ on every oddity in a request's framing, so each is unclear. `each_field` gets a name and a value.
    pub fn parse(head: &'a [u8], mut each_field: impl FnMut(&'a [u8], &'a [u8])) -> Result<Self, Unclear> {
        let mut lines = raw_lines(head).map(|line| match line.strip_suffix(b"\r") {
            Some(line) if memchr::memchr(b'\r', line).is_none() => Ok(line),
            Some(_) => Err(Unclear::Field),
            None => Err(Unclear::BareLineFeed),
        });
        let (method, target, is_old) = request_line(lines.next().unwrap_or(Ok(b""))?).ok_or(Unclear::FirstLine)?;
        let mut framing = Framing::default();
        for line in lines {
            let line = line?;
            if !line.is_empty() {
                let (name, value) = field(line).filter(|(name, _)| is_token(name)).ok_or(Unclear::Field)?;
                framing.note(name, value);
                each_field(name, value);
            }
        }
        let body = match framing {
            Framing { has_repeats: true, .. } => return Err(Unclear::Length),
            Framing { length: None, coding: None, .. } => Body::Sized(0),
            Framing { length: Some(length), coding: None, .. } => Body::Sized(decimal(length)?),
            Framing { length: None, coding: Some(coding), .. } if is_chunked(coding) && !is_old => Body::chunked(),
            Framing { .. } => return Err(Unclear::Length),
        };
        let asked = match method {
            b"HEAD" => Asked::HeadOnly,
            b"CONNECT" => Asked::Tunnel,
            _ => Asked::Content,
        };
        Ok(Self { target, asked, body, closes: framing.closes(is_old) })
    }
}

impl Response {
    /// Clients take odd lines in a response, so these are unclear only where they touch its length.
    pub fn parse<'a>(
        head: &'a [u8],
        asked: Asked,
        mut each_field: impl FnMut(&'a [u8], &'a [u8]),
    ) -> Result<Self, Unclear> {
        let mut lines = lines(head);
        let (status, is_old) = lines.next().and_then(status_line).ok_or(Unclear::FirstLine)?;
        let mut framing = Framing::default();
        for (name, value) in lines.filter_map(field) {
            framing.note(name.trim_ascii_end(), value);
            each_field(name, value);
        }
        let body = match (status, asked, &framing) {
            (101, _, _) | (200..300, Asked::Tunnel, Framing { length: None, coding: None, .. }) => {
                return Ok(Self::Switch);
            }
            // A handler that takes every method answers so, and then goes on with HTTP.
            (200..300, Asked::Tunnel, _) => return Err(Unclear::Length),
            (100..200, _, _) => return Ok(Self::Interim),
            (204 | 304, _, _) | (_, Asked::HeadOnly, _) => Body::Sized(0),
            (_, _, Framing { has_repeats: true, .. }) => return Err(Unclear::Length),
            (_, _, Framing { length: None, coding: None, .. }) => Body::UntilClose,
            (_, _, Framing { length: Some(length), coding: None, .. }) => Body::Sized(decimal(length)?),
            (_, _, Framing { length: None, coding: Some(codings), .. }) if !is_old => {
                if tokens(codings).last().is_some_and(is_chunked) { Body::chunked() } else { Body::UntilClose }
            }
            _ => return Err(Unclear::Length),
        };
        Ok(Self::Final { closes: framing.closes(is_old) || body == Body::UntilClose, body })
    }
}

impl<'a> Framing<'a> {
    fn note(&mut self, name: &[u8], value: &'a [u8]) {
        if name.eq_ignore_ascii_case(b"content-length") {
            self.has_repeats |= self.length.replace(value).is_some_and(|earlier| earlier != value);
        } else if name.eq_ignore_ascii_case(b"transfer-encoding") {
            self.has_repeats |= self.coding.replace(value).is_some();
        } else if name.eq_ignore_ascii_case(b"connection") {
            self.says_close |= has_token(value, b"close");
            self.says_keep_alive |= has_token(value, b"keep-alive");
        }
    }

    fn closes(&self, is_old: bool) -> bool {
        self.says_close || (is_old && !self.says_keep_alive)
    }
}

/// The head without the fields of these names, and with the lines `added` at its end. Every line ends in CR LF.
pub fn rewrite(head: &[u8], without: &[&[u8]], added: &[&[u8]]) -> Vec<u8> {
    let is_dropped = |name: &[u8]| without.iter().any(|unwanted| name.eq_ignore_ascii_case(unwanted));
    let kept = lines(head).filter(|line| !line.is_empty() && !field(line).is_some_and(|(name, _)| is_dropped(name)));
    let mut rewritten = Vec::with_capacity(head.len());
    for line in kept.chain(added.iter().copied()).chain([&b""[..]]) {
        rewritten.extend_from_slice(line);
        rewritten.extend_from_slice(b"\r\n");
    }
    rewritten
}

/// The values of the head's fields that have this name.
pub fn values<'a>(head: &'a [u8], wanted: &[u8]) -> impl Iterator<Item = &'a [u8]> {
    lines(head).skip(1).filter_map(field).filter(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
}

pub fn has_token(list: &[u8], wanted: &[u8]) -> bool {
    tokens(list).any(|token| token.eq_ignore_ascii_case(wanted))
}

/// The method, the target, and whether the version is 1.0.
pub(super) fn request_line(line: &[u8]) -> Option<(&[u8], &[u8], bool)> {
    let (method, rest) = line.split_at(memchr::memchr(b' ', line)?);
    let (target, version) = rest[1..].split_last_chunk::<9>()?;
    let is_old = is_old(version.strip_prefix(b" ")?)?;
    (is_token(method) && !target.is_empty()).then_some((method, target, is_old))
}

/// The status, and whether the version is 1.0.
pub(super) fn status_line(line: &[u8]) -> Option<(u64, bool)> {
    let (version, rest) = line.split_first_chunk::<8>()?;
    let (status, reason) = rest.strip_prefix(b" ")?.split_first_chunk::<3>()?;
    if !matches!(reason, [] | [b' ', ..]) {
        return None;
    }
    Some((decimal(status).ok()?, is_old(version)?))
}

fn is_old(version: &[u8]) -> Option<bool> {
    match version {
        b"HTTP/1.0" => Some(true),
        b"HTTP/1.1" => Some(false),
        _ => None,
    }
}

/// Each line keeps its carriage return, if it has one.
fn raw_lines(head: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', head).map(move |end| &head[std::mem::replace(&mut start, end + 1)..end])
}

fn lines(head: &[u8]) -> impl Iterator<Item = &[u8]> {
    raw_lines(head).map(|line| line.strip_suffix(b"\r").unwrap_or(line))
}

fn field(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let colon = line.iter().position(|&byte| byte == b':')?;
    Some((&line[..colon], trim(&line[colon + 1..])))
}

fn tokens(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b',').map(trim)
}

/// `trim_ascii` would take a form feed too, which servers don't.
fn trim(mut value: &[u8]) -> &[u8] {
    while let [b' ' | b'\t', rest @ ..] | [rest @ .., b' ' | b'\t'] = value {
        value = rest;
    }
    value
}

fn is_token(word: &[u8]) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.!#$%&'*+^`|~".contains(byte);
    !word.is_empty() && word.iter().all(is_allowed)
}

fn is_chunked(coding: &[u8]) -> bool {
    coding.eq_ignore_ascii_case(b"chunked")
}

/// Eighteen digits fit in the signed number that most servers keep a length in.
fn decimal(digits: &[u8]) -> Result<u64, Unclear> {
    if !(1..=18).contains(&digits.len()) || !digits.iter().all(u8::is_ascii_digit) {
        return Err(Unclear::Length);
    }
    Ok(digits.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0')))
}
