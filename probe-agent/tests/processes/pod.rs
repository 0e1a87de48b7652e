//! An agent and its hook, as a pod would run them.

use lull_plan::{Container, Limits, Plan, Ports, Report, Shutdown};
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};
use tempfile::TempDir;

pub const HOOK: &str = env!("CARGO_BIN_EXE_lull-hook");
pub const NEVER: &str = "600000ms";

pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

impl Process {
    pub fn is_running(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }

    pub fn succeeds(mut self) -> bool {
        until(|| self.0.try_wait().unwrap()).success()
    }
}

pub struct Pod {
    pub agent: Process,
    pub port: u16,
    pub proxy_port: u16,
    dir: TempDir,
}

pub fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting");
        sleep(Duration::from_millis(20));
    }
}

/// Waits for traffic for one second at most, and for work as good as forever.
pub fn plan(app: &TcpListener) -> Plan {
    let limits = Limits { max_wait: Duration::from_secs(1), timeout: Duration::from_secs(600), ..Limits::default() };
    Plan {
        app: "app".into(),
        ports: Ports { only: Some([app.local_addr().unwrap().port()].into()), ..Ports::default() },
        containers: vec![Container { name: "app".into(), ..Container::default() }],
        shutdown: Shutdown { limits, restart_limits: limits, ..Shutdown::default() },
        ..Plan::default()
    }
}

impl Pod {
    /// The plan's port is 0, so the kernel picks one and the agent logs it.
    pub fn start(plan: &Plan) -> Self {
        let dir = TempDir::new().unwrap();
        let mut agent = Command::new(env!("CARGO_BIN_EXE_lull-agent"));
        agent.args(["--plan", &plan.encode().unwrap(), "--pod-ip", "127.0.0.1"]).arg("--shared-dir").arg(dir.path());
        let mut agent = Process(
            agent.arg("--termination-log").arg(dir.path().join("report")).stdout(Stdio::piped()).spawn().unwrap(),
        );
        let mut log = BufReader::new(agent.0.stdout.take().unwrap()).lines().map_while(Result::ok);
        let mut number_after = |word: &str| {
            let rest = log.find_map(|line| Some(line.split_once(word)?.1.to_owned())).unwrap();
            rest.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok()).unwrap()
        };
        let port = number_after("port");
        let proxy_port = if plan.proxy.is_empty() { 0 } else { number_after("listen_ports") };
        std::thread::spawn(|| log.for_each(|line| println!("{line}")));
        Self { agent, port, proxy_port, dir }
    }

    pub fn ready(plan: &Plan) -> Self {
        let pod = Self::start(plan);
        pod.wait_for("/readyz", "UP");
        pod
    }

    pub fn ask(&self, head: &str) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let mut response = String::new();
        // A refusal may cut either short.
        drop(stream.write_all(format!("{head}\r\nConnection: close\r\n\r\n").as_bytes()));
        drop(stream.read_to_string(&mut response));
        response
    }

    pub fn wait_for(&self, path: &str, text: &str) -> String {
        until(|| Some(self.ask(&format!("GET {path} HTTP/1.1"))).filter(|response| response.contains(text)))
    }

    pub fn delete(&self, fallback: &str, limit: &str) -> Process {
        assert!(Command::new(HOOK).arg("pod-ending").arg(self.dir.path()).status().unwrap().success());
        Process(Command::new(self.dir.path().join("lull-hook")).args(["hold", "app", fallback, limit]).spawn().unwrap())
    }

    pub fn report(&self) -> Report {
        Report::decode(&std::fs::read_to_string(self.dir.path().join("report")).unwrap()).unwrap()
    }
}
