//! The same bytes, sent directly and through the proxy, to real servers. `LULL_FUZZ=COUNT,SEED` picks the cases.
#![cfg(test)]

mod client;
mod generate;
mod tap;

use client::{Transcript, converse};
use fastrand::Rng;
use lull_e2e::cluster::REPOSITORY;
use lull_plan::{Container, Plan, ProxiedPort};
use std::{
    io::{self, Read},
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    sync::Mutex,
    thread,
    time::Duration,
};
use tap::{Recording, Tap};
use tempfile::TempDir;

const LAST_REQUEST: &[u8] = b"GET /last HTTP/1.1\r\nHost: app\r\nConnection: close\r\n\r\n";
const TRIES: usize = 5;

/// A program that listens on a port, until this is dropped.
struct Running {
    child: Child,
    port: u16,
    _folder: TempDir,
}

impl Running {
    fn start(command: impl FnOnce(u16, &str) -> Command) -> Self {
        // Another test's child would keep the listener that picks the port until its exec, and so pass for this one.
        static STARTING: Mutex<()> = Mutex::new(());
        let starting = STARTING.lock().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = TempDir::new().unwrap();
        let mut command = command(port, folder.path().to_str().unwrap());
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        drop(starting);
        // Node makes a pipe that it inherits non-blocking, which would break the test's own output.
        let mut errors = child.stderr.take().unwrap();
        thread::spawn(move || io::copy(&mut errors, &mut io::stderr()));

        let mut running = Self { child, port, _folder: folder };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(running.child.try_wait().unwrap().is_none(), "it has ended before it listened");
            thread::sleep(Duration::from_millis(100));
        }
        running
    }

    fn server(name: &str) -> Self {
        Self::start(|port, folder| {
            let mut serve = Command::new(format!("{REPOSITORY}/e2e/apps/echo/serve.sh"));
            serve.args([name, &port.to_string(), folder]);
            serve
        })
    }

    fn proxy(app_port: u16) -> Self {
        Self::start(|listen_port, folder| {
            let plan = Plan {
                app: "app".into(),
                containers: vec![Container { name: "app".into(), ..Container::default() }],
                proxy: vec![ProxiedPort { app_port, listen_port, ..ProxiedPort::default() }],
                ..Plan::default()
            };
            let mut agent = Command::new(format!("{REPOSITORY}/target/debug/lull-agent"));
            agent.args(["--plan", &plan.encode().unwrap(), "--pod-ip", "127.0.0.1", "--shared-dir", folder]);
            agent
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

fn seeds() -> impl Iterator<Item = u64> {
    let asked = std::env::var("LULL_FUZZ").unwrap_or("300,1".into());
    let (count, first) = asked.split_once(',').unwrap();
    (first.parse().unwrap()..).take(count.parse().unwrap())
}

fn show(bytes: &[u8]) -> String {
    let (start, rest) = bytes.split_at(bytes.len().min(250));
    format!("{} bytes: {}…{}", bytes.len(), start.escape_ascii(), rest[rest.len().saturating_sub(150)..].escape_ascii())
}

/// This leaves out what differs between any two answers: the time, and after an upgrade the frames that hold it.
fn comparable_parts(transcript: &Transcript) -> (Vec<&[u8]>, bool) {
    let lines = transcript.received.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"Date: "));
    (lines.take_while(|line| !line.starts_with(b"Upgrade: h2c")).collect(), transcript.was_closed)
}

/// Each side has seen the other's bytes and no others. A server that has closed need not have been sent all.
fn assert_untouched(client: &Transcript, server: &Recording, case: &str) {
    let is_whole = client.sent == server.received || (server.has_closed && client.sent.starts_with(&server.received));
    assert!(is_whole, "{case}\nthe server got {}\nand sent {}", show(&server.received), show(&server.sent));
    assert!(client.received == server.sent, "{case}\nsent {}\ngot {}", show(&server.sent), show(&client.received));
}

fn compare_with(name: &str) {
    let server = Running::server(name);
    let tap = Tap::start_in_front_of(server.port);
    let proxy = Running::proxy(tap.port);
    // A server's first answer is slow.
    while converse(proxy.port, &[LAST_REQUEST.into()], Rng::with_seed(0)).received.is_empty() {}

    let (mut served, mut repeats) = (0, 0);
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let requests = [generate::request(&mut rng), generate::request(&mut rng), LAST_REQUEST.into()];
        let case = format!("seed {seed}\n{}\n{}", show(&requests[0]), show(&requests[1]));
        let mut both_ways = || {
            let cuts = rng.fork();
            let direct = converse(tap.port, &requests, cuts.clone());
            let recording = tap.record();
            let mut proxied = converse(proxy.port, &requests, cuts);
            let recording = recording.lock().unwrap().clone();
            assert_untouched(&proxied, &recording, &case);
            tap.record();
            // A client outlives a close that the server has not announced, and so gets answers that it would have missed.
            if recording.connections > 1 {
                proxied.received.truncate(direct.received.len());
            }
            (direct, proxied)
        };
        let (mut direct, mut proxied) = both_ways();
        // Some of Tomcat's answers depend on when each piece of a request comes. The bytes are checked each time.
        for _ in 0..TRIES {
            if comparable_parts(&direct) != comparable_parts(&proxied) {
                (direct, proxied) = both_ways();
                repeats += 1;
            }
        }
        let told = |it: &Transcript| format!("closed {}, {}", it.was_closed, show(&it.received));
        assert!(
            comparable_parts(&direct) == comparable_parts(&proxied),
            "{case}\ndirectly: {}\nproxied: {}",
            told(&direct),
            told(&proxied)
        );
        served += usize::from(direct.received.windows(12).any(|status| status == b"HTTP/1.1 200"));
    }
    println!("{name} answered {served} of {} conversations with a 200, and {repeats} were repeated", seeds().count());
    assert!(served > seeds().count() / 5, "the requests are too odd to show anything");
}

#[test]
fn nginx() {
    compare_with("nginx");
}

#[test]
fn go() {
    compare_with("go");
}

#[test]
fn node() {
    compare_with("node");
}

#[test]
fn tomcat() {
    compare_with("tomcat");
}

/// No real server sends such responses, so the test is the server.
#[test]
fn generated_responses_arrive_as_they_were_sent() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = Running::proxy(app.local_addr().unwrap().port());
    // The first connection is the check that the proxy listens.
    app.accept().unwrap();
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let response = generate::response(&mut rng);
        let mut client = TcpStream::connect(("127.0.0.1", proxy.port)).unwrap();
        client::send_in_pieces(&client, LAST_REQUEST, &mut rng);
        let mut received = Vec::new();
        thread::scope(|threads| {
            threads.spawn(|| {
                let mut server = app.accept().unwrap().0;
                server.read_exact(&mut [0; LAST_REQUEST.len()]).unwrap();
                client::send_in_pieces(&server, &response, &mut rng);
            });
            client.read_to_end(&mut received).unwrap();
        });
        assert!(received == response, "seed {seed}\nsent {}\ngot {}", show(&response), show(&received));
    }
}
