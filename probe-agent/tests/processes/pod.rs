//! An agent and its hook, as a pod would run them.

use lull_plan::{Container, Limits, Plan, Ports, Report, Shutdown};
use rustix::process::{Pid, Signal, kill_process};
use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread::sleep,
    time::{Duration, Instant},
};
use tempfile::TempDir;

pub const HOOK: &str = env!("CARGO_BIN_EXE_lull-hook");
/// A time for the hook that no test lasts.
pub const NEVER: &str = "600000ms";

/// A child that is killed when this is dropped.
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

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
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
    log: Arc<Mutex<String>>,
}

/// Tries again until the attempt gives something, and panics after a minute.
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

/// A plan whose stop waits one second at most for traffic to end, and ten minutes for requests in flight.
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

/// The agent's command line, with its log piped and all its files in `dir`.
pub fn sidecar(plan: &Plan, dir: &Path) -> Command {
    let mut agent = Command::new(env!("CARGO_BIN_EXE_lull-agent"));
    agent.args(["--plan", &plan.encode().unwrap()]).env(lull_plan::names::POD_IP_VARIABLE, "127.0.0.1");
    agent.arg("--shared-dir").arg(dir).arg("--facts-dir").arg(dir).arg("--termination-log").arg(dir.join("report"));
    agent.env_remove("LULL_LOG_LEVEL").stdout(Stdio::piped());
    agent
}

impl Pod {
    /// The plan's port is 0, so the kernel picks one and the agent logs it.
    pub fn start(plan: &Plan) -> Self {
        Self::start_with(plan, &[])
    }

    pub fn start_with(plan: &Plan, options: &[&str]) -> Self {
        let dir = TempDir::new().unwrap();
        let mut agent = Process(sidecar(plan, dir.path()).args(options).spawn().unwrap());
        let mut lines = BufReader::new(agent.0.stdout.take().unwrap()).lines().map_while(Result::ok);
        let mut number_after = |word: &str| {
            let rest = lines.find_map(|line| Some(line.split_once(word)?.1.to_owned())).unwrap();
            rest.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok()).unwrap()
        };
        let port = number_after("port");
        let proxy_port = if plan.proxy.is_empty() { 0 } else { number_after("listen_ports") };

        let log = Arc::<Mutex<String>>::default();
        let collected = log.clone();
        std::thread::spawn(move || {
            for line in lines {
                println!("{line}");
                collected.lock().unwrap().push_str(&format!("{line}\n"));
            }
        });
        Self { agent, port, proxy_port, dir, log }
    }

    /// Stands for both the shared volume and the volume of facts.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// What the agent has logged since it named its ports.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Runs the agent's own preStop hook.
    pub fn announce_deletion(&self) {
        assert!(Command::new(HOOK).arg("pod-ending").arg(self.dir()).status().unwrap().success());
    }

    /// Starts the app's preStop hook.
    pub fn hold(&self, fallback: &str, limit: &str) -> Process {
        Process(Command::new(self.dir().join("lull-hook")).args(["hold", "app", fallback, limit]).spawn().unwrap())
    }

    pub fn ready(plan: &Plan) -> Self {
        let pod = Self::start(plan);
        pod.wait_for("/readyz", "UP");
        pod
    }

    pub fn ask(&self, head: &str) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let mut response = String::new();
        // The agent may close the connection during either call, if it refuses the request.
        drop(stream.write_all(format!("{head}\r\nConnection: close\r\n\r\n").as_bytes()));
        drop(stream.read_to_string(&mut response));
        response
    }

    pub fn wait_for(&self, path: &str, text: &str) -> String {
        until(|| Some(self.ask(&format!("GET {path} HTTP/1.1"))).filter(|response| response.contains(text)))
    }

    /// Runs both hooks of a deletion, and returns the app's.
    pub fn delete(&self, fallback: &str, limit: &str) -> Process {
        self.announce_deletion();
        self.hold(fallback, limit)
    }

    pub fn termination_message(&self) -> String {
        std::fs::read_to_string(self.dir.path().join("report")).unwrap()
    }

    pub fn report(&self) -> Report {
        Report::decode(&self.termination_message()).unwrap()
    }
}
