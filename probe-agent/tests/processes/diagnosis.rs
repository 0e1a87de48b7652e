//! What the agent tells of itself: its log at each level, and its counts of errors.

use crate::pod::{NEVER, Pod, Process, plan, sidecar, until};
use lull_plan::{LogLevel, Plan};
use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};
use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::net::UnixStream,
    process::{Command, Stdio},
};
use tempfile::TempDir;

/// Runs a sidecar through a stop that waits and a connection that fails, and returns the levels in its log.
fn levels_logged(planned: Option<LogLevel>, variable: Option<&str>, flag: Option<&str>) -> Vec<&'static str> {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut plan = Plan { log_level: planned, ..plan(&app) };
    plan.shutdown.limits.min_wait = plan.shutdown.limits.max_wait;
    let dir = TempDir::new().unwrap();
    let mut command = sidecar(&plan, dir.path());
    command.envs(variable.map(|level| ("LULL_LOG_LEVEL", level)));
    command.args(flag.map(|level| format!("--log-level={level}")));
    let mut agent = Process(command.spawn().unwrap());

    // A stop waits only in a pod that has served.
    let state = || fs::read_to_string(dir.path().join("state.json")).unwrap_or_default();
    until(|| state().contains(r#""served":true"#).then_some(()));
    let say = |line: &str| {
        let mut stream = UnixStream::connect(dir.path().join("agent.sock")).unwrap();
        writeln!(stream, "{line}").unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    };
    say("nonsense");
    say("pod-ending");
    say("hold app");

    agent.signal(Signal::TERM);
    let mut log = String::new();
    agent.0.stdout.take().unwrap().read_to_string(&mut log).unwrap();
    let signs = [("WARN", "no hook's greeting"), ("INFO", "stopped"), ("DEBUG", "the stop still waits")];
    let is_logged =
        |(level, words): &(&str, &str)| log.lines().any(|line| line.contains(level) && line.contains(words));
    signs.into_iter().filter(is_logged).map(|(level, _)| level).collect()
}

#[test]
fn the_sidecars_level_is_the_flags_else_the_variables_else_the_plans_else_info() {
    for (planned, variable, flag, levels) in [
        (None, None, None, &["WARN", "INFO"][..]),
        (Some(LogLevel::Debug), None, None, &["WARN", "INFO", "DEBUG"]),
        (Some(LogLevel::Debug), Some("warn"), None, &["WARN"]),
        (Some(LogLevel::Debug), Some("warn"), Some("error"), &[]),
    ] {
        assert_eq!(levels_logged(planned, variable, flag), levels, "{planned:?}, {variable:?}, {flag:?}");
    }
}

#[test]
fn the_wrapper_takes_its_level_from_the_same_places() {
    let dir = TempDir::new().unwrap();
    let policy =
        "{apiVersion: lull.dev/v1alpha1, kind: GracefulPolicy, metadata: {name: p}, spec: {agent: {logLevel: warn}}}";
    fs::write(dir.path().join("policy.yaml"), policy).unwrap();
    for (variable, flag, code, logs_info) in [
        (None, None, 0, false),
        (Some("info"), None, 0, true),
        (Some("info"), Some("--log-level=error"), 0, false),
        (None, Some("--log-level=loud"), 2, false),
    ] {
        let mut wrapper = Command::new(env!("CARGO_BIN_EXE_lull-agent"));
        wrapper.args(["run", "--agent-port=0", "--policy=policy.yaml"]).args(flag).args(["--", "true"]);
        wrapper.env_remove("LULL_LOG_LEVEL").envs(variable.map(|level| ("LULL_LOG_LEVEL", level)));
        let ended = wrapper.current_dir(&dir).stdin(Stdio::null()).output().unwrap();
        let log = String::from_utf8(ended.stderr).unwrap();
        assert_eq!(
            (ended.status.code(), log.contains("INFO")),
            (Some(code), logs_info),
            "{variable:?} {flag:?}: {log}"
        );
    }
}

#[test]
fn every_failed_connection_is_counted_and_the_log_is_not_flooded() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = Pod::ready(&plan(&app));
    for _ in 0..20 {
        pod.ask("no HTTP at all");
    }
    drop(UnixStream::connect(pod.dir().join("agent.sock")).unwrap());

    pod.wait_for(
        "/status",
        r#""socketErrors":{"port":{"accept":0,"connection":20},"hooks":{"accept":0,"connection":1}}"#,
    );
    pod.wait_for("/metrics", "lull_agent_socket_errors_total{socket=\"port\",kind=\"connection\"} 20\n");
    // The stop's lines come after all the others.
    assert!(pod.delete(NEVER, NEVER).succeeds());
    until(|| pod.log().contains("stopped").then_some(()));
    assert_eq!(pod.log().matches("a connection to the agent's port failed").count(), 1);
}

#[test]
fn an_agent_that_is_out_of_files_says_so_and_accepts_again_later() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = Pod::ready(&plan(&app));
    let agent = Some(Pid::from_child(&pod.agent.0));
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    let usual = prlimit(agent, Resource::Nofile, Rlimit { current: Some(0), maximum }).unwrap();

    let _callers = (TcpStream::connect(("127.0.0.1", pod.port)), UnixStream::connect(pod.dir().join("agent.sock")));
    for socket in ["the agent's port", "the hooks' socket"] {
        let warning = format!("can't accept a connection on {socket}: Too many open files");
        until(|| pod.log().contains(&warning).then_some(()));
    }
    prlimit(agent, Resource::Nofile, usual).unwrap();
    let status = pod.wait_for("/status", "socketErrors");
    assert!(!status.contains(r#""accept":0"#), "{status}");
}
