//! Containers that outlive the app. The app has namespaces of its own, which its hook enters.

use crate::pod::{NEVER, Pod, Process, plan, until};
use lull_plan::{Container, OwnHook, Plan};
use rustix::process::Signal;
use std::{
    fs,
    net::TcpListener,
    os::fd::OwnedFd,
    process::{Command, Stdio},
    thread::sleep,
    time::Duration,
};

const TEN_MINUTES: Duration = Duration::from_secs(600);
/// This is several of the agent's ticks.
const A_WHILE: Duration = Duration::from_millis(700);

#[derive(Clone, Copy)]
enum Pids {
    Own,
    /// As under `shareProcessNamespace` or `hostPID`.
    Shared,
}

/// A container whose only process exits when its input is closed.
struct App {
    process: Process,
    main: String,
    pids: Pids,
}

impl App {
    fn start(pids: Pids, listener: Option<TcpListener>) -> Self {
        let mut command = Command::new("unshare");
        command.args(["--user", "--map-root-user", "--mount", "--fork"]);
        if let Pids::Own = pids {
            command.args(["--pid", "--mount-proc"]);
        }
        command.arg("cat").stdin(Stdio::piped());
        command.stdout(listener.map_or(Stdio::null(), |listener| OwnedFd::from(listener).into()));
        let process = Process(command.spawn().unwrap());
        let children = format!("/proc/{0}/task/{0}/children", process.0.id());
        let main = until(|| {
            let child = fs::read_to_string(&children).unwrap().trim().to_owned();
            (fs::read_to_string(format!("/proc/{child}/comm")).ok()? == "cat\n").then_some(child)
        });
        Self { process, main, pids }
    }

    fn hold(&self, pod: &Pod) -> Process {
        let mut hook = Command::new("nsenter");
        hook.args(["--target", &self.main, "--user", "--preserve-credentials", "--mount"]);
        if let Pids::Own = self.pids {
            hook.arg("--pid");
        }
        Process(hook.arg(pod.dir().join("lull-hook")).args(["hold", "app", NEVER, NEVER]).spawn().unwrap())
    }

    fn exit(mut self) {
        drop(self.process.0.stdin.take());
        assert!(self.process.succeeds());
    }
}

fn plan_with(other: Container) -> Plan {
    let mut plan = plan(&TcpListener::bind("127.0.0.1:0").unwrap());
    plan.containers.push(Container { name: "other".into(), ..other });
    plan.shutdown.helpers_outlive_app = true;
    plan.shutdown.exit_timeout = TEN_MINUTES;
    plan
}

fn hold_other(pod: &Pod) -> Process {
    Process(Command::new(pod.dir().join("lull-hook")).args(["hold", "other", NEVER, NEVER]).spawn().unwrap())
}

#[test]
fn a_helper_is_held_until_the_apps_container_has_ended_whether_or_not_that_is_pid_1() {
    for pids in [Pids::Own, Pids::Shared] {
        let pod = Pod::ready(&plan_with(Container::default()));
        let app = App::start(pids, None);
        let mut helper = hold_other(&pod);
        let hook = app.hold(&pod);
        pod.wait_for("/status", "the app is stopping");
        pod.announce_deletion();
        assert!(hook.succeeds());
        sleep(A_WHILE);
        assert!(helper.is_running());
        app.exit();
        assert!(helper.succeeds());
    }
}

#[test]
fn a_helpers_sleep_holds_an_app_that_listens_and_not_one_that_does_not() {
    for pids in [Pids::Own, Pids::Shared] {
        let mut plan = plan_with(Container { own_hook: Some(OwnHook::Sleep(TEN_MINUTES)), ..Container::default() });
        plan.shutdown.limits.min_wait = TEN_MINUTES;
        plan.shutdown.limits.max_wait = TEN_MINUTES;
        plan.shutdown.raised_by_sleep = TEN_MINUTES;
        let (servers_pod, workers_pod) = (Pod::ready(&plan), Pod::ready(&plan));
        let server = App::start(pids, Some(TcpListener::bind("127.0.0.1:0").unwrap()));
        let worker = App::start(pids, None);

        servers_pod.announce_deletion();
        workers_pod.announce_deletion();
        let mut servers_hook = server.hold(&servers_pod);
        assert!(worker.hold(&workers_pod).succeeds());
        sleep(A_WHILE);
        assert!(servers_hook.is_running());
    }
}

#[test]
fn at_the_end_of_a_job_a_held_sidecars_hook_returns_whether_it_comes_before_the_agents_end_or_after() {
    let mut pod = Pod::ready(&plan_with(Container { sidecar: true, held: true, ..Container::default() }));
    let mut early = hold_other(&pod);
    sleep(A_WHILE);
    assert!(early.is_running());
    pod.agent.signal(Signal::TERM);
    assert!(early.succeeds());
    until(|| pod.agent.0.try_wait().unwrap());
    assert!(hold_other(&pod).succeeds());
}
