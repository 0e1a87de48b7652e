//! An `exec` readiness probe that runs through the hook, as in the spec of a pod that 0.2.0 admitted.

use crate::pod::{NEVER, Pod, plan};
use lull_plan::ExecReadiness;
use rustix::process::Signal;
use std::{
    net::TcpListener,
    path::Path,
    process::{Command, Output},
};

fn start(app: &TcpListener) -> Pod {
    let mut plan = plan(app);
    plan.containers[0].exec_readiness = Some(ExecReadiness { success_threshold: 1, failure_threshold: 1 });
    let pod = Pod::start(&plan);
    pod.wait_for("/status", "its readiness probe has yet to pass");
    pod
}

fn probe(pod: &Pod, limit: &str, script: &str) -> Output {
    run_hook(pod, &["probe", "app", limit, "sh", "-c", script])
}

fn run_hook(pod: &Pod, words: &[&str]) -> Output {
    Command::new(pod.dir().join("lull-hook")).args(words).output().unwrap()
}

#[test]
fn a_probe_as_release_0_2_spelt_it_still_reaches_the_agent() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = start(&app);
    let probe = |command| run_hook(&pod, &["hold", "app/readiness", "0ms", NEVER, "--after", command]);
    assert!(probe("true").status.success());
    pod.wait_for("/readyz", "UP");
    assert!(!probe("false").status.success());
    pod.wait_for("/status", "its readiness probe failed: exit status: 1");
}

#[test]
fn the_kubelet_gets_the_verdict_and_the_output_and_the_agent_only_the_verdict() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = start(&app);
    assert!(probe(&pod, NEVER, "true").status.success());
    pod.wait_for("/readyz", "UP");

    let failed = probe(&pod, NEVER, "echo s3cret; exit 3");
    assert!(!failed.status.success() && failed.stdout == b"s3cret\n", "{failed:?}");
    assert!(!pod.wait_for("/status", "its readiness probe failed: exit status: 3").contains("s3cret"));

    pod.agent.signal(Signal::KILL);
    assert!(probe(&pod, NEVER, "true").status.success() && !probe(&pod, NEVER, "false").status.success());
}

#[test]
fn a_command_that_hangs_is_killed_and_reaped_and_a_hook_that_is_killed_has_failed() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = start(&app);
    let hung = probe(&pod, "2000ms", "echo $$; exec sleep 600");
    let pid = String::from_utf8(hung.stdout).unwrap();
    assert!(!hung.status.success() && !Path::new(&format!("/proc/{}/stat", pid.trim())).exists());
    pod.wait_for("/status", "it ran out of time");

    probe(&pod, NEVER, "kill -KILL $PPID");
    pod.wait_for("/status", "it was killed");
}
