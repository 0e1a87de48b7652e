//! Ends a container whose PID 1 is a shell, which keeps SIGTERM from the app.
//!
//! The kubelet would kill it only at the end of the pod's grace period, which Lull has made much longer. No signal from
//! inside a container can kill its PID 1, but a shell exits once its children have.

use crate::arguments::END_SHELL;
use lull_hook_core::{
    container::Container,
    orders::{POLL, SIGKILL},
    processes::{catches_sigterm, living, program, send_signal},
};
use std::{
    os::unix::process::{CommandExt, parent_id},
    path::Path,
    process::{self, Command, Stdio},
    thread,
    time::Duration,
};

const SHELLS: [&str; 7] = ["sh", "ash", "dash", "bash", "ksh", "mksh", "zsh"];
/// The kubelet gives a container at least this long after its hook.
const LEAST_TIME_TO_EXIT: Duration = Duration::from_secs(2);
/// To `kill`, this stands for every process in the PID namespace but PID 1 and the caller.
const EVERY_PROCESS: i32 = -1;

/// Leaves a process behind that kills the app once it has had `time_to_exit` after this hook, if PID 1 is a shell.
pub fn leave_timer(hook_program: &Path, container: &str, time_to_exit: Duration) {
    // A process that the runtime has started in a container has no parent there.
    if parent_id() != 0 || !is_in_a_shells_container() {
        return;
    }
    let mut timer = Command::new(hook_program);
    timer
        .args([END_SHELL, container, &process::id().to_string(), &format!("{}ms", time_to_exit.as_millis())])
        .process_group(0);
    // If it can't start, the kubelet still ends the container.
    drop(timer.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn());
}

/// Never returns, unless PID 1 is no shell: it ends with the container.
pub fn end_after(hook: u32, time_to_exit: Duration, announce: impl FnOnce()) {
    while parent_id() == hook {
        thread::sleep(POLL);
    }
    thread::sleep(time_to_exit.max(LEAST_TIME_TO_EXIT));
    // The shell may have become the app meanwhile.
    if is_in_a_shells_container() {
        announce();
    }
    // A shell that goes on to its next command must not get far with it.
    while is_in_a_shells_container() {
        drop(send_signal(EVERY_PROCESS, SIGKILL));
        thread::sleep(POLL);
    }
}

/// A shell with a `trap` deals with SIGTERM itself, and may use all the time that its deletion allows.
/// A script's process has the script's name, so the program's own is looked at too.
fn is_in_a_shells_container() -> bool {
    let is_shell = |name: &str| SHELLS.contains(&name);
    let runs_shell =
        living(1).is_some_and(|main| is_shell(&main.name)) || program(1).is_some_and(|name| is_shell(&name));
    runs_shell && !catches_sigterm(1) && Container::own().is_some_and(|container| container.main == 1)
}
