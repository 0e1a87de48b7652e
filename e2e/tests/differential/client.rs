//! A client that sends any bytes, and keeps all that comes back.

use fastrand::Rng;
use lull_framing::http1::{Asked, Response, Scanner};
use std::{
    io::{ErrorKind, Read, Write},
    net::TcpStream,
    thread,
    time::Duration,
};

/// A server that is silent for this long is waiting for more.
const SILENCE: Duration = Duration::from_millis(700);

#[derive(Default)]
pub struct Transcript {
    pub sent: Vec<u8>,
    pub received: Vec<u8>,
    pub was_closed: bool,
    /// The connection is kept open, or the server might answer its close while the recording is read.
    _connection: Option<TcpStream>,
}

/// Sends each request in pieces, once the one before has had an answer. The proxy would hold it until then.
pub fn converse(port: u16, requests: &[Vec<u8>], mut rng: Rng) -> Transcript {
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_nodelay(true).unwrap();
    stream.set_read_timeout(Some(SILENCE)).unwrap();
    let mut transcript = Transcript::default();
    for request in requests {
        let received_before = transcript.received.len();
        transcript.sent.extend(request);
        thread::scope(|threads| {
            threads.spawn(|| send_in_pieces(&stream, request, &mut rng));
            let asked = if request.trim_ascii_start().starts_with(b"HEAD") { Asked::HeadOnly } else { Asked::Content };
            transcript.receive(&stream, asked);
        });
        if transcript.was_closed || transcript.received.len() == received_before {
            break;
        }
    }
    Transcript { _connection: Some(stream), ..transcript }
}

pub fn send_in_pieces(mut stream: &TcpStream, mut bytes: &[u8], rng: &mut Rng) {
    for _ in 0..rng.u8(..4) {
        let piece;
        (piece, bytes) = bytes.split_at(rng.usize(..=bytes.len().min(150)));
        drop(stream.write_all(piece));
        thread::sleep(Duration::from_millis(2));
    }
    drop(stream.write_all(bytes));
}

impl Transcript {
    fn receive(&mut self, mut stream: &TcpStream, asked: Asked) {
        let start = self.received.len();
        let mut buffer = vec![0; 1 << 16];
        while !is_kept_alive_answer(&self.received[start..], asked) {
            match stream.read(&mut buffer) {
                Ok(count @ 1..) => self.received.extend(&buffer[..count]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Ok(0) | Err(_) => return self.was_closed = true,
            }
        }
    }
}

/// This only saves waiting for a silence. What is compared doesn't depend on it.
fn is_kept_alive_answer(bytes: &[u8], asked: Asked) -> bool {
    let Ok(Some(length)) = Scanner::default().response(bytes) else { return false };
    let mut rest = &bytes[length..];
    match Response::parse(&bytes[..length], asked, |_, _| {}) {
        Ok(Response::Interim) => is_kept_alive_answer(rest, asked),
        Ok(Response::Final { mut body, closes: false }) => {
            while let Ok(Some(piece)) = body.next(rest) {
                rest = &rest[piece.size()..];
            }
            body.is_over() && rest.is_empty()
        }
        _ => false,
    }
}
