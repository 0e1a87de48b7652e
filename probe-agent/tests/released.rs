//! What each release promised of the agent and its hook still holds.
#![cfg(test)]

use lull_plan::Report;
use serde_json::{Value, json};
use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};
use tempfile::TempDir;

const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];
const FROZEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../e2e/releases");
const AGENT: &str = env!("CARGO_BIN_EXE_lull-agent");

fn frozen(release: &str, file: &str) -> String {
    fs::read_to_string(format!("{FROZEN}/{release}/{file}")).unwrap()
}

/// This agent in a pod that a release injected, with free ports, a short wait and a folder for its volume.
struct Pod {
    release: &'static str,
    spec: Value,
    agent: Child,
    agent_port: u16,
    shared: TempDir,
}

impl Pod {
    fn start(release: &'static str, policy: &str, saved_state: Option<Value>) -> Self {
        let app = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = TempDir::new().unwrap();
        if let Some(mut state) = saved_state {
            // Any other listener would tell the agent that the app has restarted.
            let inode = fs::metadata(format!("/proc/self/fd/{}", app.as_raw_fd())).unwrap().ino();
            state["appListeners"][0] = json!(inode);
            fs::write(shared.path().join("state.json"), state.to_string()).unwrap();
        }
        let agent_port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let pod = frozen(release, &format!("injected/{policy}.json"))
            .replace("8080", &app.local_addr().unwrap().port().to_string())
            .replace(r#"agentPort\":5855"#, &format!(r#"agentPort\":{agent_port}"#))
            .replace(r#"listenPort\":5856"#, r#"listenPort\":0"#)
            .replace(r#"maxWait\":30000"#, r#"maxWait\":2000"#)
            .replace("/.lull", shared.path().to_str().unwrap());
        let spec = serde_json::from_str::<Value>(&pod).unwrap()["spec"].take();
        thread::spawn(move || answer_only_the_readiness_probe(&app));

        let mut agent = Command::new(AGENT);
        for variable in spec["initContainers"][0]["env"].as_array().unwrap() {
            agent.env(variable["name"].as_str().unwrap(), value_of(variable));
        }
        agent.arg("--shared-dir").arg(shared.path());
        agent.arg("--termination-log").arg(shared.path().join("report"));
        Self { release, spec, agent: agent.spawn().unwrap(), agent_port, shared }
    }

    fn get(&self, path: &str) -> std::io::Result<String> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.agent_port))?;
        stream.write_all(format!("GET {path} HTTP/1.1\r\nConnection: close\r\n\r\n").as_bytes())?;
        let mut response = String::new();
        stream.read_to_string(&mut response)?;
        Ok(response)
    }

    fn wait_for(&self, path: &str, text: &str) {
        let began = Instant::now();
        while !self.get(path).is_ok_and(|response| response.contains(text)) {
            let is_in_time = began.elapsed() < Duration::from_secs(60);
            assert!(is_in_time, "{}: {path} lacks {text}: {:?}", self.release, self.get(path));
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Runs the hook of the pod's first container of this list, with the arguments that the release wrote.
    fn run_hook(&self, containers: &str, hook: &str) {
        let command = self.spec[containers][0]["lifecycle"][hook]["exec"]["command"].clone();
        let words: Vec<String> = serde_json::from_value(command).unwrap();
        let ended = Command::new(self.shared.path().join("lull-hook")).args(&words[1..]).status().unwrap();
        assert!(ended.success(), "{}: {words:?}", self.release);
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        self.agent.kill().unwrap();
        self.agent.wait().unwrap();
    }
}

/// A variable's own value, or one that the kubelet could have filled in.
fn value_of(variable: &Value) -> &str {
    let is_memory_limit = variable["valueFrom"]["resourceFieldRef"]["resource"] == "limits.memory";
    variable["value"].as_str().unwrap_or(if is_memory_limit { "67108864" } else { "127.0.0.1" })
}

fn answer_only_the_readiness_probe(app: &TcpListener) {
    for mut stream in app.incoming().flatten() {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let status = if head.concat().starts_with("GET /ready ") { 200 } else { 503 };
        // The agent may have hung up.
        drop(
            stream
                .write_all(format!("HTTP/1.1 {status} X\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").as_bytes()),
        );
    }
}

#[test]
fn every_flag_is_accepted() {
    for release in RELEASES {
        for line in frozen(release, "commands.txt").lines().filter_map(|line| line.strip_prefix("lull-agent ")) {
            // The flags before --help are parsed, and then nothing runs.
            let run_with = |last: &[&str]| Command::new(AGENT).args(line.split(' ')).args(last).output().unwrap();
            let ended = run_with(&["--help"]);
            assert!(ended.status.success(), "{release}: {line}: {}", String::from_utf8_lossy(&ended.stderr));
            assert!(!run_with(&["--no-such-flag", "--help"]).status.success(), "{release}: {line}");
        }
    }
}

#[test]
fn an_injected_pod_serves_every_route_and_metric_and_its_hooks_drain_it() {
    for release in RELEASES {
        let pod = Pod::start(release, "proxy", None);
        pod.wait_for("/readyz", "UP");
        for route in frozen(release, "agent-routes.txt").lines() {
            pod.wait_for(route, "HTTP/1.1 200");
        }
        let metrics = pod.get("/metrics").unwrap();
        for series in frozen(release, "agent-metrics.txt").lines() {
            assert!(metrics.contains(&format!("\n{series} ")), "{series} of {release} has gone");
        }

        pod.run_hook("initContainers", "preStop");
        pod.run_hook("containers", "preStop");
        let report = Report::decode(&fs::read_to_string(pod.shared.path().join("report")).unwrap()).unwrap();
        assert!(report.finished && !report.restart, "{release}: {report:?}");
    }
}

/// The app fails the policy's stage, so only an agent that has read the state can be serving.
#[test]
fn an_agent_goes_on_from_the_saved_state_and_repeats_no_step() {
    for release in RELEASES {
        let pod = Pod::start(release, "steps", Some(serde_json::from_str(&frozen(release, "state.json")).unwrap()));
        pod.wait_for("/readyz", "UP");

        let without_state = Pod::start(release, "steps", None);
        without_state.wait_for("/status", r#""phase":"Checking""#);
    }
}
