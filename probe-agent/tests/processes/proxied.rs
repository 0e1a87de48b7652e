//! A pod with a proxy, and both ends of a connection through it, byte by byte.

use crate::pod::{NEVER, Pod, Process, plan};
use lull_plan::{Plan, ProxiedPort};
use serde_json::Value;
use socket2::SockRef;
use std::{
    io::{ErrorKind, Read, Write},
    net::{TcpListener, TcpStream},
    time::Duration,
};

pub const GET: &str = "GET / HTTP/1.1\r\nHost: app\r\n\r\n";
pub const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

pub struct Proxied {
    pub pod: Pod,
    pub app: TcpListener,
}

/// The client's end of a connection, or the app's.
pub struct End(pub TcpStream);

impl Proxied {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut Plan)) -> Self {
        Self::at("127.0.0.1", change)
    }

    pub fn at(pod_ip: &str, change: impl FnOnce(&mut Plan)) -> Self {
        let app = TcpListener::bind((pod_ip, 0)).unwrap();
        let mut plan = plan(&app);
        plan.proxy = vec![ProxiedPort { app_port: app.local_addr().unwrap().port(), ..ProxiedPort::default() }];
        change(&mut plan);
        let pod = Pod::start_with(&plan, &["--pod-ip", pod_ip]);
        pod.wait_for("/readyz", "UP");
        Self { pod, app }
    }

    /// Returns the client's end and the app's.
    pub fn connect(&self) -> (End, End) {
        let client = self.client();
        (client, self.accept())
    }

    pub fn client(&self) -> End {
        End::new(TcpStream::connect(("127.0.0.1", self.pod.proxy_port)).unwrap())
    }

    pub fn accept(&self) -> End {
        End::new(self.app.accept().unwrap().0)
    }

    /// A connection that has had one request, and is kept alive.
    pub fn used(&self) -> (End, End) {
        let (client, app) = self.connect();
        client.pass(GET, &app);
        app.pass(OK, &client);
        (client, app)
    }

    /// Returns the hook, once the stop has begun.
    pub fn stop(&self) -> Process {
        let hook = self.pod.delete(NEVER, NEVER);
        self.pod.wait_for("/readyz", "OUT_OF_SERVICE");
        hook
    }

    /// The agent's /status.
    pub fn status(&self) -> Value {
        let response = self.pod.wait_for("/status", "phase");
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    /// Waits until the proxy has this many requests and streams.
    pub fn in_flight(&self, count: usize) {
        self.pod.wait_for("/metrics", &format!("lull_agent_proxy_in_flight {count}\n"));
    }
}

impl End {
    fn new(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(stream)
    }

    pub fn send(&self, bytes: impl AsRef<[u8]>) {
        (&self.0).write_all(bytes.as_ref()).unwrap();
    }

    pub fn take(&self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        (&self.0).read_exact(&mut bytes).unwrap();
        bytes
    }

    #[track_caller]
    pub fn expect(&self, bytes: impl AsRef<[u8]>) {
        assert_eq!(
            self.take(bytes.as_ref().len()).escape_ascii().to_string(),
            bytes.as_ref().escape_ascii().to_string()
        );
    }

    /// Sends the bytes, and checks that they reach the other end exactly as sent.
    #[track_caller]
    pub fn pass(&self, bytes: impl AsRef<[u8]>, to: &Self) {
        self.send(&bytes);
        to.expect(bytes);
    }

    pub fn head(&self) -> String {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.extend(self.take(1));
        }
        String::from_utf8(head).unwrap()
    }

    /// Reads until the peer closes, and fails on a reset.
    pub fn rest(&self) -> String {
        let mut rest = String::new();
        (&self.0).read_to_string(&mut rest).unwrap();
        rest
    }

    pub fn reset(self) {
        SockRef::from(&self.0).set_linger(Some(Duration::ZERO)).unwrap();
    }

    pub fn is_quiet_for(&self, time: Duration) -> bool {
        self.0.set_read_timeout(Some(time)).unwrap();
        let quiet = self.0.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        self.0.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        quiet
    }
}
