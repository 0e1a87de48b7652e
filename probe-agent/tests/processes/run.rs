//! `lull-agent run` round real processes. Its app is this test program, started again as a server.

use crate::pod::{Process, until};
use rustix::process::{Pid, Signal, kill_process_group};
use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::{
        net::{UnixListener, UnixStream},
        process::CommandExt,
    },
    process::{Command, Stdio},
    sync::mpsc,
};
use tempfile::TempDir;

const AGENT: &str = env!("CARGO_BIN_EXE_lull-agent");
const SERVER: &str = r#""$APP" --ignored --exact run::app --nocapture"#;
const PATIENT: &str = "shutdown: {minWait: 0s, maxWait: 1s, timeout: 10m}";

/// Answers each connection once the file `answer` exists. It dies of SIGTERM.
#[test]
#[ignore = "it is no test: the tests run it as their app"]
fn app() {
    std::env::var("APP").unwrap();
    let listener =
        TcpListener::bind(("127.0.0.1", std::env::var("PORT").map_or(0, |port| port.parse().unwrap()))).unwrap();
    fs::write("port", listener.local_addr().unwrap().port().to_string()).unwrap();
    for mut stream in listener.incoming().map(Result::unwrap) {
        stream.read_exact(&mut [0; 3]).unwrap();
        until(|| fs::metadata("answer").ok());
        stream.write_all(b"done").unwrap();
    }
}

/// The same on the unix socket `socket`.
#[test]
#[ignore = "it is no test: the tests run it as their app"]
fn unix_app() {
    std::env::var("APP").unwrap();
    for mut stream in UnixListener::bind("socket").unwrap().incoming().map(Result::unwrap) {
        until(|| fs::metadata("answer").ok());
        stream.write_all(b"done").unwrap();
    }
}

struct Wrapped {
    process: Process,
    dir: TempDir,
    log: mpsc::Receiver<String>,
    port: u16,
}

fn policy(spec: &str) -> String {
    format!("apiVersion: lull.dev/v1alpha1\nkind: GracefulPolicy\nmetadata: {{name: p}}\nspec: {{{spec}}}\n")
}

fn command(dir: &TempDir, file: &str, options: &[&str], script: &str) -> Command {
    fs::write(dir.path().join("policy.yaml"), file).unwrap();
    // Under nohup the tests ignore SIGHUP, and the agent would hand that on.
    let mut command = Command::new("env");
    command.args(["--default-signal", AGENT]);
    command.args(["run", "--agent-port=0", "--policy=policy.yaml"]).args(options).args(["--", "sh", "-c", script]);
    command.env_remove("LULL_LOG_LEVEL");
    command.current_dir(dir).env("APP", std::env::current_exe().unwrap()).stdin(Stdio::null()).process_group(0);
    command
}

impl Wrapped {
    fn start(spec: &str, options: &[&str], script: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let (lines, log) = mpsc::channel();
        let mut process =
            Process(command(&dir, &policy(spec), options, script).stderr(Stdio::piped()).spawn().unwrap());
        let errors = BufReader::new(process.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        std::thread::spawn(move || {
            for line in errors {
                println!("{line}");
                drop(lines.send(line));
            }
        });
        let mut wrapped = Self { process, dir, log, port: 0 };
        wrapped.port = wrapped.logged("port=").rsplit('=').next().unwrap().parse().unwrap();
        wrapped
    }

    fn logged(&self, words: &str) -> String {
        until(|| self.log.try_iter().find(|line| line.contains(words)))
    }

    fn file(&self, name: &str) -> String {
        until(|| fs::read_to_string(self.dir.path().join(name)).ok().filter(|text| !text.is_empty()))
    }

    fn page(&self, path: &str) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        let mut page = String::new();
        stream.read_to_string(&mut page).unwrap();
        page
    }

    /// Returns a connection whose request is in flight.
    fn ask(&self) -> TcpStream {
        until(|| self.page("/readyz").contains("UP").then_some(()));
        let mut stream = TcpStream::connect(format!("127.0.0.1:{}", self.file("port"))).unwrap();
        stream.write_all(b"ask").unwrap();
        stream
    }

    /// Signals the wrapper's whole process group, as a terminal does.
    fn signal(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.process.0), signal).unwrap();
    }

    fn code(&mut self) -> Option<i32> {
        until(|| self.process.0.try_wait().unwrap()).code()
    }
}

fn answer(mut stream: impl Read) -> String {
    let mut text = String::new();
    drop(stream.read_to_string(&mut text));
    text
}

#[test]
fn a_request_is_drained_before_the_server_is_ended_however_it_was_started() {
    for (script, options, signal) in [
        (format!("exec {SERVER}"), &[][..], Signal::TERM),
        (format!("exec {SERVER}"), &[], Signal::INT),
        (format!("{SERVER}; true"), &[], Signal::TERM),
        (format!("(sleep 0.1; exit 3) & {SERVER} &"), &["--forking"], Signal::TERM),
    ] {
        let mut wrapped = Wrapped::start(PATIENT, options, &script);
        let request = wrapped.ask();
        wrapped.signal(signal);
        wrapped.logged("Draining");
        assert!(wrapped.page("/readyz").contains("OUT_OF_SERVICE"));
        fs::write(wrapped.dir.path().join("answer"), "").unwrap();
        assert_eq!((answer(request).as_str(), wrapped.code()), ("done", Some(143)), "{script}");
        assert!(TcpStream::connect(format!("127.0.0.1:{}", wrapped.file("port"))).is_err(), "{script}");
    }
}

#[test]
fn brief_connections_are_seen_on_a_port_that_opens_while_the_app_serves() {
    let script = format!("{SERVER} & until [ -e open ]; do sleep 0.1; done; rm port; touch opening; {SERVER}; true");
    let mut wrapped = Wrapped::start(PATIENT, &[], &script);
    fs::write(wrapped.dir.path().join("answer"), "").unwrap();
    assert_eq!(answer(wrapped.ask()), "done");
    fs::write(wrapped.dir.path().join("open"), "").unwrap();
    until(|| fs::metadata(wrapped.dir.path().join("opening")).ok());

    let arrivals_seen = || {
        let metrics = wrapped.page("/metrics");
        metrics.lines().find_map(|line| line.split_once("arrivals_seen_total ")?.1.parse::<u32>().ok()).unwrap()
    };
    // Listings alone would see one connection a second at most.
    for _ in 0..200 {
        assert_eq!(answer(wrapped.ask()), "done");
        std::thread::sleep(std::time::Duration::from_millis(15));
    }
    until(|| (arrivals_seen() > 30).then_some(()));
    wrapped.signal(Signal::TERM);
    wrapped.code();
}

#[test]
fn a_second_signal_skips_the_wait_but_no_step() {
    let mut wrapped = Wrapped::start(
        &PATIENT.replace('}', ", beforeExit: [{exec: {command: [sh, -c, 'echo ran >step']}}]}"),
        &[],
        &format!("exec {SERVER}"),
    );
    let request = wrapped.ask();
    wrapped.signal(Signal::TERM);
    wrapped.logged("Draining");
    wrapped.signal(Signal::INT);
    assert_eq!((answer(request).as_str(), wrapped.code()), ("", Some(143)));
    assert_eq!(wrapped.file("step"), "ran\n");
}

#[test]
fn under_observe_the_app_gets_sigterm_with_its_request_open_and_the_loss_is_logged() {
    let mut wrapped = Wrapped::start(&format!("mode: Observe, {PATIENT}"), &[], &format!("exec {SERVER}"));
    let request = wrapped.ask();
    until(|| wrapped.page("/status").contains(r#""openConnections":1"#).then_some(()));
    wrapped.signal(Signal::TERM);
    assert_eq!((answer(request).as_str(), wrapped.code()), ("", Some(143)));
    assert!(wrapped.logged("ost").contains("WARN"));
}

#[test]
fn a_third_signal_kills() {
    let mut wrapped = Wrapped::start("shutdown: {exitTimeout: 10m}", &[], "trap '' TERM; echo up >up; sleep 600");
    wrapped.file("up");
    // The kernel merges signals of one kind that come together, so three may not be enough.
    let ended = until(|| {
        let ended = wrapped.process.0.try_wait().unwrap();
        if ended.is_none() {
            wrapped.signal(Signal::TERM);
        }
        ended
    });
    assert_eq!(ended.code(), Some(137));
}

#[test]
fn the_app_inherits_an_ignored_signal_and_the_limit_of_open_files() {
    let dir = TempDir::new().unwrap();
    let ports =
        [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|free| free.local_addr().unwrap().port());
    fs::write(dir.path().join("p"), policy(&format!("proxy: [{{port: {}, listenPort: {}}}]", ports[0], ports[1])))
        .unwrap();
    let script = r#"trap '' HUP; ulimit -Sn 900; "$0" run --policy p --agent-port 0 --address 127.0.0.1 -- sh -c 'kill -HUP $$; ulimit -Sn'"#;
    assert_eq!(Command::new("sh").args(["-c", script, AGENT]).current_dir(&dir).output().unwrap().stdout, b"900\n");
}

#[test]
fn another_programs_port_is_neither_traffic_nor_a_sign_that_the_app_is_up() {
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = Wrapped::start(&format!("ports: [{}]", other.local_addr().unwrap().port()), &[], "exec sleep 5");
    until(|| taken.page("/status").contains("nothing listens on it").then_some(()));
    let mut wrapped = Wrapped::start(PATIENT, &[], &format!("until [ -e go ]; do sleep 0.05; done; exec {SERVER}"));
    until(|| wrapped.page("/status").contains("listens on no port yet").then_some(()));
    fs::write(wrapped.dir.path().join("go"), "").unwrap();
    wrapped.logged("Serving");
    let mut unanswered = TcpStream::connect(other.local_addr().unwrap()).unwrap();
    unanswered.write_all(b"ask").unwrap();
    wrapped.signal(Signal::TERM);
    assert!(wrapped.logged("stopped").contains("NoTraffic") && wrapped.code() == Some(143));
}

#[test]
fn other_signals_are_passed_on_and_an_app_that_ignores_sigterm_is_killed() {
    let script = r#"for name in HUP USR1 WINCH; do trap "echo $name >$name" $name; done; trap '' TERM; echo up >up; while :; do sleep 0.05; done"#;
    let mut wrapped = Wrapped::start("shutdown: {maxWait: 0s, timeout: 0s, exitTimeout: 1s}", &[], script);
    wrapped.file("up");
    for (name, signal) in [("HUP", Signal::HUP), ("USR1", Signal::USR1), ("WINCH", Signal::WINCH)] {
        wrapped.signal(signal);
        assert_eq!(wrapped.file(name).trim(), name);
    }
    wrapped.signal(Signal::TERM);
    assert_eq!(wrapped.code(), Some(137));
}

#[test]
fn steps_run_beside_the_app_and_a_signal_reaches_no_other_process_of_that_name() {
    let mut bystander = Process(Command::new("sleep").arg("600").spawn().unwrap());
    let note = |text: &str| format!("{{exec: {{command: [sh, -c, 'echo {text} >>notes']}}}}");
    let spec = format!(
        "startup: {{onReady: [{}]}}, shutdown: {{maxWait: 0s, onStop: [{}], beforeExit: [{{signal: {{name: SIGKILL, process: sleep}}}}, {}]}}",
        note("ready"),
        note("stop"),
        note("last")
    );
    let mut wrapped =
        Wrapped::start(&spec, &[], &format!("{SERVER} & sleep 600; code=$?; kill $!; exit $((code - 100))"));
    wrapped.logged("Serving");
    wrapped.signal(Signal::TERM);
    assert_eq!((wrapped.code(), wrapped.file("notes").as_str()), (Some(37), "ready\nstop\nlast\n"));
    assert!(bystander.is_running());
}

#[test]
fn the_exit_code_is_the_apps_and_a_bad_policy_is_named_with_its_file_and_field_before_the_app_starts() {
    for (file, code, words) in [
        (policy(""), 7, "use docker stop -t 125"),
        (policy("enabled: false"), 7, ""),
        (format!("\u{feff}{}", policy("shutdown: {timeout: 1s}").replace('\n', "\r\n")), 7, "-t 66"),
        (
            policy("shutdown: {maxWait: 30}"),
            125,
            "policy.yaml: spec.shutdown.maxWait: a duration needs its unit: write 30s",
        ),
        (policy("shutdown: {maxwait: 30s}"), 125, "policy.yaml: spec.shutdown.maxwait: unknown field"),
        (policy("registry: {}"), 125, "policy.yaml: spec.registry: write exactly one of"),
        (policy("ports: [http]"), 125, "--port [NAME=]NUMBER"),
        (format!("{0}---\n{0}", policy("")), 125, "--policy-name"),
        (String::new(), 125, "holds no GracefulPolicy"),
    ] {
        let ended = command(&TempDir::new().unwrap(), &file, &[], "echo ran; exit 7").output().unwrap();
        let errors = String::from_utf8(ended.stderr).unwrap();
        assert!(
            ended.status.code() == Some(code) && errors.contains(words) && (ended.stdout == b"ran\n") == (code == 7),
            "{file}: {errors}"
        );
    }
    let absent = Command::new(AGENT).args(["run", "--agent-port=0", "--", "/absent"]).output().unwrap();
    assert_eq!(absent.status.code(), Some(127));
}

#[test]
fn a_request_that_is_cut_is_a_warning_and_one_that_is_answered_is_none() {
    let mut cut = Wrapped::start("shutdown: {minWait: 0s, maxWait: 1s, timeout: 1s}", &[], SERVER);
    let stream = cut.ask();
    cut.signal(Signal::TERM);
    assert_eq!((cut.code(), answer(stream).as_str()), (Some(143), ""));
    assert!(cut.logged("Lost at least 1 request").contains("WARN"));

    let drained = Wrapped::start(PATIENT, &[], SERVER);
    let _stream = drained.ask();
    drained.signal(Signal::TERM);
    fs::write(drained.dir.path().join("answer"), "").unwrap();
    assert!(drained.logged("No request was lost").contains("INFO"));
}

#[test]
fn outside_a_container_the_limits_are_a_clusters() {
    let ran = Command::new(AGENT).args(["run", "--agent-port=0", "--", "true"]).env_remove("LULL_LOG_LEVEL").output();
    let log = String::from_utf8(ran.unwrap().stderr).unwrap();
    assert!(log.contains("TimeoutStopSec=125"), "{log}");
}

#[test]
fn an_app_on_a_unix_socket_turns_ready_and_is_drained() {
    let mut wrapped = Wrapped::start(PATIENT, &[], &SERVER.replace("run::app", "run::unix_app"));
    until(|| wrapped.page("/readyz").contains("UP").then_some(()));
    let stream = UnixStream::connect(wrapped.dir.path().join("socket")).unwrap();
    wrapped.signal(Signal::TERM);
    until(|| wrapped.page("/status").contains("work in flight").then_some(()));
    fs::write(wrapped.dir.path().join("answer"), "").unwrap();
    assert_eq!((answer(stream).as_str(), wrapped.code()), ("done", Some(143)));
}

#[test]
fn an_app_that_its_proxy_cannot_reach_is_not_ready() {
    for (address, words) in [("127.0.0.2", "at the address that the proxy calls"), ("127.0.0.1", "\"ready\":true")] {
        let [port, listen_port] =
            [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|it| it.local_addr().unwrap().port());
        let spec = format!("proxy: [{{port: {port}, listenPort: {listen_port}}}]");
        let wrapped = Wrapped::start(&spec, &["--address", address], &format!("PORT={port} {SERVER}"));
        wrapped.file("port");
        // By its second look from now, the agent has seen the listener.
        std::thread::sleep(std::time::Duration::from_millis(600));
        until(|| wrapped.page("/status").contains(words).then_some(()));
    }
}
