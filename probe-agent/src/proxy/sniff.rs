//! Tells a connection's protocol by its first bytes.

use super::LARGEST_HEAD;
use lull_plan::Protocol;

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Http1,
    Http2,
    Opaque,
}

/// From what the client has sent, or `None` if it takes more to tell.
pub fn kind(bytes: &[u8], protocol: Protocol) -> Option<Kind> {
    if bytes.starts_with(HTTP2_PREFACE) {
        return Some(Kind::Http2);
    }
    if HTTP2_PREFACE.starts_with(bytes) {
        return None;
    }
    let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let mut words = line.split(|&byte| byte == b' ');
    let has_method = words.next().is_some_and(|method| {
        !method.is_empty() && method.iter().all(|byte| byte.is_ascii_uppercase() || b"-_".contains(byte))
    });
    match protocol {
        Protocol::Http => Some(Kind::Http1),
        _ if !has_method => Some(Kind::Opaque),
        // The version is what tells it from the commands of Redis, RTSP or SIP.
        _ if words.skip(1).any(|word| word.starts_with(b"HTTP/")) || line.len() > LARGEST_HEAD => Some(Kind::Http1),
        _ => (line.len() < bytes.len()).then_some(Kind::Opaque),
    }
}

/// An app that speaks first is no HTTP server, unless this is what it says.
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

    #[test]
    fn fuzz_more_bytes_never_change_a_verdict() {
        lull_fuzz::fuzz(
            &[b"GET /a HTTP/1.1\r\nHost: a\r\n", HTTP2_PREFACE, b"GET key\r\n", b"\x16\x03\x01"],
            |bytes, rng| {
                let early = kind(&bytes[..rng.usize(..=bytes.len())], Protocol::Auto);
                assert!(early.is_none() || early == kind(bytes, Protocol::Auto));
            },
        );
    }
}
