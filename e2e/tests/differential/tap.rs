//! Stands in front of a server, and records the bytes that it is sent and that it sends.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

#[derive(Clone, Default)]
pub struct Recording {
    pub received: Vec<u8>,
    pub sent: Vec<u8>,
    /// The server has closed a connection before its client did.
    pub has_closed: bool,
    pub connections: usize,
}

type Shared = Arc<Mutex<Recording>>;

pub struct Tap {
    pub port: u16,
    current: Arc<Mutex<Shared>>,
}

impl Tap {
    pub fn start_in_front_of(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let tap = Self { port: listener.local_addr().unwrap().port(), current: Arc::default() };
        let current = tap.current.clone();
        thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let recording = current.lock().unwrap().clone();
                thread::spawn(move || relay(&client, server_port, &recording));
            }
        });
        tap
    }

    /// The connections that follow go into a new recording.
    pub fn record(&self) -> Shared {
        let recording = Shared::default();
        *self.current.lock().unwrap() = recording.clone();
        recording
    }
}

fn relay(client: &TcpStream, server_port: u16, recording: &Shared) {
    let server = &TcpStream::connect(("127.0.0.1", server_port)).unwrap();
    recording.lock().unwrap().connections += 1;
    thread::scope(|threads| {
        let inward = threads.spawn(|| copy(client, server, |bytes| recording.lock().unwrap().received.extend(bytes)));
        let note_end = |bytes: &[u8]| recording.lock().unwrap().has_closed |= bytes.is_empty() && !inward.is_finished();
        copy(server, client, |bytes| {
            recording.lock().unwrap().sent.extend(bytes);
            note_end(bytes);
        });
    });
}

/// Reads `from` to its end even if `to` takes no more, so that no reset destroys an answer.
/// `note` gets each piece, and an empty one at the end.
fn copy(mut from: &TcpStream, mut to: &TcpStream, note: impl Fn(&[u8])) {
    to.set_nodelay(true).unwrap();
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        note(&buffer[..count]);
        drop(to.write_all(&buffer[..count]));
    }
    note(&[]);
    drop(to.shutdown(Shutdown::Write));
}
