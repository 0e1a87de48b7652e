//! What is clear and what is not, and HPACK against the examples of its RFC.
#![cfg(test)]

use lull_framing::{
    Unclear::{self, *},
    http1::{Asked, Body, Request, Response, Scanner},
    http2::Decoder,
};

fn request_body(head: &str) -> Result<Body, Unclear> {
    let length = Scanner::default().request(head.as_bytes())?.unwrap();
    Ok(Request::parse(&head.as_bytes()[..length], |_, _| {})?.body)
}

#[test]
fn a_requests_length_is_clear_only_where_all_servers_agree() {
    for (fields, expected) in [
        ("", Ok(Body::Sized(0))),
        ("content-LENGTH:\t007 \r\n", Ok(Body::Sized(7))),
        ("Content-Length: 1\r\nContent-Length: 1\r\n", Ok(Body::Sized(1))),
        ("Transfer-Encoding: Chunked\r\n", Ok(Body::chunked())),
        ("Content-Length: 1\r\nContent-Length: 2\r\n", Err(Length)),
        ("Content-Length: 1, 1\r\n", Err(Length)),
        ("Content-Length: +1\r\n", Err(Length)),
        ("Content-Length: 18446744073709551617\r\n", Err(Length)),
        ("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n", Err(Length)),
        ("Transfer-Encoding: identity, chunked\r\n", Err(Length)),
        ("Transfer-Encoding: \x0cchunked\r\n", Err(Length)),
        ("Transfer-Encoding : chunked\r\n", Err(Field)),
        ("A: b\r\n Transfer-Encoding: chunked\r\n", Err(Field)),
        ("A: b\rContent-Length: 1\r\n", Err(Field)),
        ("A: b\nContent-Length: 1\r\n", Err(BareLineFeed)),
    ] {
        assert_eq!(request_body(&format!("POST /{{é}} <`> HTTP/1.1\r\n{fields}\r\n")), expected, "{fields:?}");
    }
    assert_eq!(request_body("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"), Err(Length));
    assert_eq!(request_body("GET /\r\n"), Err(FirstLine));
    assert_eq!(request_body(&format!("GET /{}", "a".repeat(70_000))), Err(TooLarge));
}

#[test]
fn a_chunk_that_servers_could_end_in_different_places_is_unclear() {
    for chunks in
        ["1\na", "1;a\nb\r\n", "1\r\nab\r\n", "1\r\na\n", "0x1\r\n", "-1\r\n", "10000000000000001\r\n", "0\r\n\n"]
    {
        let mut body = Body::chunked();
        let mut rest = chunks.as_bytes();
        let failure = loop {
            match body.next(rest) {
                Ok(piece) => rest = &rest[piece.expect(chunks).size()..],
                Err(unclear) => break unclear,
            }
        };
        assert_eq!(failure, Chunk);
    }
}

#[test]
fn a_responses_length_depends_on_its_status_and_its_request() {
    let last = |body, closes| Ok(Response::Final { body, closes });
    for (head, asked, expected) in [
        ("HTTP/1.1 200\nno colon\nContent-Length : 5\n\n", Asked::Content, last(Body::Sized(5), false)),
        ("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", Asked::HeadOnly, last(Body::Sized(0), false)),
        ("HTTP/1.0 304 Same\r\nContent-Length: 5\r\n\r\n", Asked::Content, last(Body::Sized(0), true)),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n", Asked::Content, last(Body::UntilClose, true)),
        ("HTTP/1.1 103 Early Hints\r\n\r\n", Asked::HeadOnly, Ok(Response::Interim)),
        ("HTTP/1.1 200 OK\r\n\r\n", Asked::Tunnel, Ok(Response::Switch)),
        ("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", Asked::Tunnel, Err(Length)),
        ("HTTP/1.1 200 OK\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n", Asked::Content, Err(Length)),
    ] {
        assert_eq!(Response::parse(head.as_bytes(), asked, |_, _| {}), expected, "{head:?}");
    }
}

fn decode(decoder: &mut Decoder, hex: &str) -> Result<String, Unclear> {
    let block = Vec::from_iter((0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()));
    let mut fields = Vec::new();
    decoder.decode(&block, |name, value| fields.push(format!("{}={}", name.escape_ascii(), value.escape_ascii())))?;
    Ok(fields.join(" "))
}

/// The blocks are those of RFC 7541, appendix C.4.
#[test]
fn blocks_are_decoded_with_the_table_that_earlier_ones_have_built() {
    let mut decoder = Decoder::default();
    for (block, expected, size) in [
        ("828684418cf1e3c2e5f23a6ba0ab90f4ff", ":method=GET :scheme=http :path=/ :authority=www.example.com", 57),
        ("828684be5886a8eb10649cbf", ":authority=www.example.com cache-control=no-cache", 110),
        ("828785bf408825a849e95ba97d7f8925a849e95bb8e8b4bf", "www.example.com custom-key=custom-value", 164),
        ("3f1ebe", "custom-key=custom-value", 54),
    ] {
        let fields = decode(&mut decoder, block).unwrap();
        assert!(fields.ends_with(expected) && decoder.size() == size, "{fields} {}", decoder.size());
    }
    assert_eq!(decode(&mut decoder, "bf"), Err(Compression));
}

#[test]
fn a_small_block_that_stands_for_a_huge_head_is_refused() {
    let large_entry = format!("4001617f811e{}", "61".repeat(3968));
    assert_eq!(decode(&mut Decoder::default(), &(large_entry + &"be".repeat(20))), Err(TooLarge));
}

#[test]
fn a_field_that_is_added_again_takes_its_own_place_and_its_name_from_the_table_as_it_is_now() {
    let named_as_the_newest = b"\x7e\x01v";
    let block = [&b"\x40\x01a\x011"[..], named_as_the_newest, b"\x40\x01a\x011\x40\x01b\x012", named_as_the_newest];
    let mut decoder = lull_framing::http2::Decoder::default();
    let mut fields = Vec::new();
    decoder.decode(&block.concat(), |name, value| fields.extend([name, value, b" "].concat())).unwrap();
    assert_eq!((fields.as_slice(), decoder.size()), (&b"a1 av a1 b2 bv "[..], 5 * 34));
}
