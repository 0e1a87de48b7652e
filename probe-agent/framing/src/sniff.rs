//! Tells a connection's protocol by its first bytes.

use lull_plan::Protocol;

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n";
/// A longer first line is left to the reader of HTTP/1, which passes on what it can't read.
const LONGEST_SNIFF: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Http1,
    Http2,
    Opaque,
}

/// The protocol of a client that has sent these bytes, or `None` if it takes more to tell.
pub fn kind(bytes: &[u8], protocol: Protocol) -> Option<Kind> {
    match protocol {
        Protocol::Tcp => Some(Kind::Opaque),
        _ if bytes.starts_with(HTTP2_PREFACE) => Some(Kind::Http2),
        _ if HTTP2_PREFACE.starts_with(bytes) => None,
        Protocol::Http => Some(Kind::Http1),
        Protocol::Auto => kind_by_first_line(bytes),
    }
}

fn kind_by_first_line(bytes: &[u8]) -> Option<Kind> {
    let bytes = bytes.strip_prefix(b"\r\n").unwrap_or(bytes);
    if matches!(bytes, b"" | b"\r") {
        return None;
    }
    let bytes = &bytes[..bytes.len().min(LONGEST_SNIFF + 1)];
    let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let line_is_whole = line.len() < bytes.len();
    let mut words = line.split(|&byte| byte == b' ');
    let method = words.next().unwrap_or_default();
    if method.is_empty() || !method.iter().all(|byte| byte.is_ascii_uppercase() || b"-_".contains(byte)) {
        return Some(Kind::Opaque);
    }
    // The version, which follows the target, is what tells a request from the commands of Redis, RTSP or SIP.
    let has_version = words.skip(1).any(|word| word.starts_with(b"HTTP/"));
    if has_version || line.len() > LONGEST_SNIFF {
        return Some(Kind::Http1);
    }
    line_is_whole.then_some(Kind::Opaque)
}

/// Whether these bytes begin a SETTINGS frame, the only thing that an HTTP server sends before it is asked.
pub fn is_http2_settings(bytes: &[u8]) -> bool {
    matches!(bytes, [0, _, _, 4, 0, 0, 0, 0, 0, ..])
}

#[cfg(test)]
mod tests {
    use super::{Kind::*, *};

    #[test]
    fn only_a_request_line_is_http_and_a_part_of_one_is_waited_for() {
        for (bytes, expected) in [
            (&b"GET / HTTP/1.1\r\n"[..], Some(Http1)),
            (b"M-SEARCH * HTTP/1.0\n", Some(Http1)),
            (b"GET /a b HTTP/1.1\r\n", Some(Http1)),
            (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", Some(Http2)),
            (b"PRI * HTTP/2", None),
            (b"P", None),
            (b"POST /long", None),
            (b"GET key\r\nGET / HTTP/1.1\r\n", Some(Opaque)),
            (b"OPTIONS rtsp://a RTSP/1.0\r\n", Some(Opaque)),
            (b"\x16\x03\x01", Some(Opaque)),
            (b"ruok", Some(Opaque)),
            (b"AMQP\0\0\x09\x01", Some(Opaque)),
        ] {
            assert_eq!(kind(bytes, Protocol::Auto), expected, "{}", bytes.escape_ascii());
        }
        assert_eq!(kind(b"\x16\x03\x01", Protocol::Http), Some(Http1));
    }
}
