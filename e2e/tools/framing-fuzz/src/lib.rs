//! What must hold of the proxy's parsers for any bytes. A check panics where it doesn't.

use lull_framing::{
    Unclear,
    events::Events,
    http1::{self, Asked, Body, Piece, Request, Response, Scanner},
    http2::{Decoder, Encoder, Item, Reader},
    sniff, websocket,
};
use lull_plan::Protocol;

pub const SAMPLES: [&[u8]; 9] = [
    b"POST /a?b={\"c\":\xe9} HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\nConnection: close\r\n\r\nabc",
    b"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3;a=b\r\nabc\r\nA \r\n0123456789\r\n0\r\nSum: 1\r\n\r\n",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\nA: b\r\n c\r\n\r\n1\r\na\r\n0\r\n\r\n",
    b"HTTP/1.0 103\nContent-Length: 1\n\n",
    b"\0\0\x05\x01\x28\0\0\0\x01\0\0\0\0\0\0\0\x01\x09\x04\0\0\0\x01\x82\0\0\x02\0\x01\0\0\0\x01hi",
    b"\0\0\x08\x07\0\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\x04\x03\0\0\0\0\x01\0\0\0\x08\0\0\x05\x05\x04\0\0\0\x01\0\0\0\x02\x82",
    b"\x3f\xe1\x1f\x82\x41\x8c\xf1\xe3\xc2\xe5\xf2\x3a\x6b\xa0\xab\x90\xf4\xff\xbe\x40\x01a\x01b\x10\x01c\x01d",
    b"\x81\x01a\x01\0\x89\0\x80\0\x82\x7e\0\x01b\x88\x02\x03\xe9",
    b"data: a\r\n\r\nid: 1\ndata: b\n\n: ping\r\r",
];

pub fn check(bytes: &[u8]) {
    // The last byte decides how the others are cut, so that the fuzzer can steer that too.
    let piece = usize::from(bytes.last().copied().unwrap_or_default() % 16) + 1;
    check_request(bytes, piece);
    check_response(bytes, piece);
    assert_eq!(frames(bytes, piece), frames(bytes, bytes.len()));
    check_fields(bytes);
    check_events(bytes, piece);
    assert_eq!(find_websocket_frame_ends(bytes, piece), find_websocket_frame_ends(bytes, bytes.len()));
    let early = sniff::kind(&bytes[..bytes.len() / piece], Protocol::Auto);
    assert!(early.is_none() || early == sniff::kind(bytes, Protocol::Auto));
}

/// The ends at which a growing buffer is shown to a parser.
fn buffer_ends(length: usize, piece: usize) -> impl Iterator<Item = usize> {
    (piece..length).step_by(piece.max(1)).chain([length])
}

type Scan = fn(&mut Scanner, &[u8]) -> Result<Option<usize>, Unclear>;

/// The head is the same however its bytes come.
fn head(bytes: &[u8], piece: usize, scan: Scan) -> Option<&[u8]> {
    let mut scanner = Scanner::default();
    let in_pieces =
        buffer_ends(bytes.len(), piece).map(|end| scan(&mut scanner, &bytes[..end])).find(|it| *it != Ok(None));
    let whole = scan(&mut Scanner::default(), bytes);
    assert_eq!(in_pieces.unwrap_or(Ok(None)), whole);
    Some(&bytes[..whole.ok()??])
}

/// Where another parser takes a request that ours finds clear, the two see the same fields and the same end.
fn check_request(bytes: &[u8], piece: usize) {
    let Some(head) = head(bytes, piece, Scanner::request) else { return };
    let mut fields = Vec::new();
    let Ok(request) = Request::parse(head, |name, value| fields.push((name, value))) else { return };
    assert_eq!(http1::rewrite(head, &[], &[]), head);

    let mut headers = vec![httparse::EMPTY_HEADER; head.len()];
    let mut other = httparse::Request::new(&mut headers);
    if let Ok(status) = other.parse(bytes) {
        assert_eq!(status, httparse::Status::Complete(head.len()));
        assert_eq!(Vec::from_iter(other.headers.iter().map(|it| (it.name.as_bytes(), it.value))), fields);
    }
    let is_chunked = request.body == Body::chunked();
    let body = &bytes[head.len()..];
    let ours = content(request.body, body, piece);
    if is_chunked && let Some(ours) = ours {
        assert!(dechunk(body).is_none_or(|theirs| theirs == ours));
    }
}

fn check_response(bytes: &[u8], piece: usize) {
    let Some(head) = head(bytes, piece, Scanner::response) else { return };
    let parse = |head: &[u8]| match Response::parse(head, Asked::Content, |_, _| {}) {
        Ok(Response::Final { body, closes }) => Some((body, closes)),
        _ => None,
    };
    let Some((body, _)) = parse(head) else { return };
    let shed = http1::rewrite(head, &[b"connection", b"keep-alive"], &[b"Connection: close"]);
    let (same, closes) = parse(&shed).expect("a response that is shed can't be read");
    assert!(closes && same == body);
    let rest = &bytes[head.len()..];
    assert_eq!(content(body, rest, piece), content(same, rest, rest.len()));
}

/// The content and the size of a body that is whole.
fn content(mut body: Body, bytes: &[u8], piece: usize) -> Option<(Vec<u8>, usize)> {
    let mut content = Vec::new();
    let mut at = 0;
    for end in buffer_ends(bytes.len(), piece) {
        while let Some(piece) = body.next(&bytes[at..end]).ok()? {
            if let Piece::Content(size) = piece {
                content.extend_from_slice(&bytes[at..at + size]);
            }
            at += piece.size();
        }
    }
    body.is_over().then_some((content, at))
}

fn dechunk(bytes: &[u8]) -> Option<(Vec<u8>, usize)> {
    let mut content = Vec::new();
    let mut at = 0;
    loop {
        let httparse::Status::Complete((line, size)) = httparse::parse_chunk_size(&bytes[at..]).ok()? else {
            panic!("ours has ended where the other has not");
        };
        at += line;
        if size == 0 {
            let mut trailers = vec![httparse::EMPTY_HEADER; bytes.len()];
            return Some((content, at + httparse::parse_headers(&bytes[at..], &mut trailers).ok()?.unwrap().0));
        }
        content.extend_from_slice(&bytes[at..at + size as usize]);
        at += size as usize + 2;
    }
}

/// What the reader finds, with where each thing ends. The parts of a payload depend on the cuts, and are left out.
fn frames(bytes: &[u8], piece: usize) -> Vec<String> {
    let mut reader = Reader::default();
    let mut found = Vec::new();
    let mut at = 0;
    for end in buffer_ends(bytes.len(), piece) {
        loop {
            let (item, size) = match reader.next(&bytes[at..end]) {
                Ok(Some(next)) => next,
                Ok(None) => break,
                Err(unclear) => return [found, vec![format!("{unclear} at {at}")]].concat(),
            };
            at += size;
            match item {
                Item::Data { ends_stream: false, .. } | Item::Other => {}
                Item::Data { stream, .. } => found.push(format!("{stream} ends at {at}")),
                Item::Block(block) if block.promised.is_none() => {
                    let again = block.with_fields(&block.fields);
                    found.push(format!("{block:?} to {at}"));
                    assert_eq!(Reader::default().next(&again), Ok(Some((Item::Block(block), again.len()))));
                }
                other => found.push(format!("{other:?} to {at}")),
            }
        }
    }
    found
}

fn check_fields(block: &[u8]) {
    let decode = |block: &[u8]| {
        let mut fields = Vec::new();
        Decoder::default().decode(block, |name, value| fields.push((name.to_vec(), value.to_vec()))).map(|()| fields)
    };
    let Ok(fields) = decode(block) else { return };
    let mut encoder = Encoder::begin();
    fields.iter().for_each(|(name, value)| encoder.add(name, value));
    assert_eq!(decode(&encoder.finish()), Ok(fields));
}

/// A stream is ended only after a blank line.
fn check_events(bytes: &[u8], piece: usize) {
    let due = bytes.len() / piece;
    let mut events = Events::default();
    events.follow(&bytes[..due]);
    let end = due + events.left_of_event(&bytes[due..]);
    events.follow(&bytes[due..end]);
    let passed = format!("\n\n{}", String::from_utf8_lossy(&bytes[..end])).replace("\r\n", "\n").replace('\r', "\n");
    assert_eq!(events.is_between_events(), passed.ends_with("\n\n"));
    assert!(events.is_between_events() || end == bytes.len());
}

fn find_websocket_frame_ends(bytes: &[u8], piece: usize) -> (Vec<usize>, bool) {
    let mut frames = websocket::Frames::default();
    let mut ends = Vec::new();
    let mut at = 0;
    while at < bytes.len() {
        at += frames.follow(&bytes[at..bytes.len().min(at + piece)]);
        if frames.is_between_messages() {
            ends.push(at);
        }
    }
    (ends, frames.closed)
}

#[cfg(test)]
mod tests {
    #[test]
    fn fuzz_the_proxys_parsers() {
        lull_fuzz::fuzz(&super::SAMPLES, |bytes, _| super::check(bytes));
    }
}
