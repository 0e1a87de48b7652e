//! Seeded requests and responses: mostly well formed, with the oddities that real clients and attackers send.

use fastrand::Rng;

const METHODS: [&str; 9] = ["GET", "GET", "POST", "PUT", "HEAD", "OPTIONS", "DELETE", "PROPFIND", "get"];
const TARGETS: [&[u8]; 11] = [
    b"/",
    b"/a/b?c=d",
    b"/?f={\"a\":1}",
    b"/?a=<b>&c=`d`|^",
    b"/caf\xe9?q=\xd6\xd0\xce\xc4",
    b"/%zz/../%2e%2e//a",
    b"/a b",
    b"/a#b",
    b"/a\tb\x7f",
    b"http://app/a?b",
    b"*",
];
const FIELDS: [&[u8]; 11] = [
    b"hOsT-cAsE: MiXed",
    b"A: 1\r\nB: 2\r\nA: 3",
    b"Empty:",
    b"Spaced: \t a  b \t",
    b"Latin: caf\xe9",
    b"Under_score: a",
    b"TE: trailers",
    b"Expect: 100-continue",
    b"Connection: keep-alive, A\r\nKeep-Alive: timeout=5",
    b"Connection: close",
    b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk",
];
const ODD_FIELDS: [&[u8]; 14] = [
    b"Folded: a\r\n b",
    b"Spaced : a",
    b"no colon",
    b"Nul: a\0b",
    b"Bare: a\nLine: feed",
    b"Bare: a\rReturn: b",
    b"Content-Length: 0",
    b"Content-Length: +3",
    b"Content-Length: 3, 3",
    b"Content-Length : 3",
    b"Transfer-Encoding: chunked",
    b"Transfer-Encoding: gzip, chunked",
    b"Transfer-Encoding:\x0bchunked",
    b"Transfer-Encoding: identity",
];
const REPLIES: [&str; 9] = ["plain", "plain", "plain", "empty", "hints", "trailers", "trailers", "close", "drop"];
const STATUSES: [&str; 8] = ["200 OK", "200 OK", "200", "204 None", "304 Same", "404 Nicht gefunden", "999 ", "20 Odd"];

fn pick<T: Copy>(rng: &mut Rng, from: &[T]) -> T {
    from[rng.usize(..from.len())]
}

pub fn request(rng: &mut Rng) -> Vec<u8> {
    let version =
        if rng.u8(..8) == 0 { pick(rng, &["HTTP/1.0", "HTTP/1.0", "HTTP/1.2", "http/1.1"]) } else { "HTTP/1.1" };
    let target = if rng.bool() { b"/" } else { pick(rng, &TARGETS) };
    let before = if rng.u8(..20) == 0 { "\r\n" } else { "" };
    let line = [before.as_bytes(), pick(rng, &METHODS).as_bytes(), b" ", target, b" ", version.as_bytes()].concat();
    let fields = format!("\r\nHost: app\r\nX-Reply: {}\r\n", pick(rng, &REPLIES));
    [line, fields.into(), rest_of_message(rng, "")].concat()
}

/// A response, which may begin with interim responses.
pub fn response(rng: &mut Rng) -> Vec<u8> {
    let interim = pick(rng, &["", "", "", "HTTP/1.1 100 Continue\r\n\r\n", "HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n"]);
    let version = pick(rng, &["1.1", "1.1", "1.1", "1.0"]);
    [format!("{interim}HTTP/{version} {}\r\n", pick(rng, &STATUSES)).into(), rest_of_message(rng, "until the close")]
        .concat()
}

/// More fields, the end of the head, and the body. `unframed` is the body of a message that gives no length.
fn rest_of_message(rng: &mut Rng, unframed: &str) -> Vec<u8> {
    let mut lines: Vec<Vec<u8>> = (0..rng.u8(..3)).map(|_| pick(rng, &FIELDS).into()).collect();
    match rng.u8(..30) {
        0..6 => lines.push(pick(rng, &ODD_FIELDS).into()),
        6 => lines.push(format!("Cookie: {}", "c".repeat(pick(rng, &[7000, 70_000]))).into()),
        7 => lines.extend((0..150).map(|number| format!("F{number}: v").into())),
        _ => {}
    }
    let size = pick(rng, &[0, 3, 3, 900, 200_000]);
    let content: String = std::iter::repeat_with(|| rng.alphanumeric()).take(size).collect();
    let body = match rng.u8(..3) {
        0 => unframed.into(),
        1 => {
            lines.push(format!("Content-Length: {size}").into());
            content
        }
        _ => {
            lines.push("Transfer-Encoding: chunked\r\nTrailer: Sum".into());
            chunks(rng, &content)
        }
    };
    rng.shuffle(&mut lines);
    lines.push(Vec::new());
    [lines.join(&b"\r\n"[..]), b"\r\n".into(), body.into()].concat()
}

fn chunks(rng: &mut Rng, mut content: &str) -> String {
    let mut chunks = String::new();
    while !content.is_empty() {
        let chunk;
        (chunk, content) = content.split_at(rng.usize(1..=content.len()));
        let after_size =
            if rng.u8(..8) == 0 { pick(rng, &[";a=b\r\n", ";a=\"b\"\r\n", " \r\n", "\n"]) } else { "\r\n" };
        chunks += &format!("{}{:X}{after_size}{chunk}\r\n", pick(rng, &["", "", "00"]), chunk.len());
    }
    chunks + pick(rng, &["0\r\n\r\n", "0\r\nSum: 5\r\n\r\n", "0;last\r\nSum: 5\r\nOther: 6\r\n\r\n"])
}
