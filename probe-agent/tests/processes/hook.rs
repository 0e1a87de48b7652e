//! The hook with no agent, in a container that is short of processes, or in one in which a call blocks.

use crate::pod::{HOOK, NEVER, Pod, Process, plan, until};
use lull_plan::{Action, OwnHook, Timed};
use socket2::{Domain, SockAddr, Socket, Type};
use std::{
    fs::{self, File, Permissions},
    net::TcpListener,
    os::{
        fd::AsRawFd,
        unix::{
            fs::{OpenOptionsExt, PermissionsExt, symlink},
            net::UnixStream,
            process::CommandExt,
        },
    },
    process::Command,
    time::Duration,
};
use tempfile::TempDir;

const NOBODY: u32 = 65534;
const TEN_MINUTES: Duration = Duration::from_secs(600);

/// Deletes the pod, with a hook that can start neither a thread nor a process.
fn delete_at_the_pids_limit(pod: &Pod, own_hook: &[&str]) -> Process {
    pod.announce_deletion();
    let mut hook = Command::new("prlimit");
    hook.arg("--nproc=1").arg(pod.dir().join("lull-hook")).args(["hold", "app", NEVER, NEVER]).args(own_hook);
    // The limit doesn't bind root.
    if rustix::process::geteuid().is_root() {
        fs::set_permissions(pod.dir(), Permissions::from_mode(0o755)).unwrap();
        hook.uid(NOBODY).gid(NOBODY);
    }
    Process(hook.spawn().unwrap())
}

#[test]
fn at_the_pids_limit_the_hook_still_drains() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let pod = Pod::ready(&plan(&app));
    assert!(delete_at_the_pids_limit(&pod, &[]).succeeds());
    assert!(pod.report().finished);
}

#[test]
fn at_the_pids_limit_a_step_and_an_own_hook_that_cannot_start_are_reported_at_once() {
    let app = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut plan = plan(&app);
    plan.containers[0].own_hook = Some(OwnHook::Exec(vec!["true".into()]));
    plan.stop_steps.on_stop = vec![Timed { step: Action::Exec(vec!["true".into()]), timeout: TEN_MINUTES }];
    plan.shutdown.own_hooks_first = true;
    plan.shutdown.limits.leave = TEN_MINUTES;
    let pod = Pod::ready(&plan);

    assert!(delete_at_the_pids_limit(&pod, &["--before", "true"]).succeeds());
    let report = pod.report();
    assert_eq!(report.failed_hooks.first, ["app"]);
    let step = report.failed_steps.words().concat();
    assert!(step.starts_with("onStop[0]: true: it can't be started: Resource temporarily unavailable"), "{step}");
    until(|| pod.log().contains("its own preStop hook failed: it can't be started").then_some(()));
}

#[test]
fn the_limit_holds_while_connecting_blocks_and_the_own_hook_runs_after_it() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("agent.sock");
    let hung_agent = Socket::new(Domain::UNIX, Type::STREAM, None).unwrap();
    hung_agent.bind(&SockAddr::unix(&path).unwrap()).unwrap();
    hung_agent.listen(0).unwrap();
    let _fills_the_queue = UnixStream::connect(&path).unwrap();
    symlink(HOOK, dir.path().join("lull-hook")).unwrap();

    let mut hook = Command::new(dir.path().join("lull-hook"));
    hook.args(["hold", "app", NEVER, "300ms", "--after", "sh", "-c", "exit $0", "7"]);
    let mut hook = Process(hook.spawn().unwrap());
    assert_eq!(until(|| hook.0.try_wait().unwrap()).code(), Some(7));
}

/// While a lease is held on a program, starting it blocks, as it does on a volume that hangs.
#[expect(unsafe_code, reason = "neither std nor rustix can take a lease")]
fn take_lease(file: &File) -> bool {
    const F_SETSIG: i32 = 10;
    // SAFETY: neither command takes a pointer.
    unsafe {
        // The holder is told of a waiter by a signal, and this one is ignored.
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK) == 0
    }
}

#[test]
fn the_limit_holds_while_starting_the_own_hook_blocks() {
    let dir = TempDir::new().unwrap();
    let program = dir.path().join("true");
    // By another process, so that no child of another test inherits the file while it is open for writing.
    assert!(Command::new("cp").arg("/bin/true").arg(&program).status().unwrap().success());
    let leased = File::open(&program).unwrap();
    assert!(take_lease(&leased));

    let hook = Command::new(HOOK).args(["hold", "app", NEVER, "300ms", "--before"]).arg(&program).spawn().unwrap();
    assert!(Process(hook).succeeds());
    // The kernel ends a lease by itself after 45 s, and the hook must not have waited for that.
    assert!(File::options().write(true).custom_flags(libc::O_NONBLOCK).open(&program).is_err());
}

#[test]
fn the_agents_start_hook_ends_only_once_the_hook_is_in_the_shared_volume() {
    let shared = TempDir::new().unwrap();
    let mut waiting = Command::new(HOOK).arg("installed").arg(shared.path()).spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!(waiting.try_wait().unwrap(), None);
    std::fs::write(shared.path().join("lull-hook"), "").unwrap();
    assert!(waiting.wait().unwrap().success());
}

#[test]
fn the_agents_stop_hook_passes_with_no_agent_and_a_malformed_command_line_is_refused() {
    let empty = TempDir::new().unwrap();
    for (words, code) in [
        (&["pod-ending", empty.path().to_str().unwrap()][..], 0),
        (&["installed"], 2),
        (&["probe", "app", "1000ms"], 2),
        (&["probe", "app", "soon", "true"], 2),
    ] {
        assert_eq!(Command::new(HOOK).args(words).output().unwrap().status.code(), Some(code), "{words:?}");
    }
}
