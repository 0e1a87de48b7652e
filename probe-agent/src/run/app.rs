//! The wrapped command and its descendants, with the duties of a PID 1.

use crate::{runtime::blocking, steps::PendingOrder};
use lull_hook_core::processes::{Scope, descendants, send_signal};
use lull_hook_core::{orders::Running, protocol::Problem};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, getpid, kill_process, set_child_subreaper, wait};
use std::{
    collections::HashSet,
    ffi::OsString,
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

/// `__WNOTHREAD` leaves a step's command to the thread that waits for it. Orphans come to the main thread.
const ONLY_THIS_THREADS_CHILDREN: WaitOptions = WaitOptions::from_bits_retain(libc::__WNOTHREAD.cast_unsigned());

pub struct App {
    pid: i32,
    /// The command's exit code, once it has exited.
    command_code: Option<u8>,
    /// The exit code of the last process that was reaped. Under `forking` that is taken for the server.
    last_code: Option<u8>,
    /// The command starts the server in the background, and exits.
    forking: bool,
    /// The processes that have had SIGTERM. It is `None` until it is time for that.
    terminated: Option<HashSet<i32>>,
}

impl App {
    /// Call this, and `reap`, on the main thread.
    pub fn start(program: &OsString, arguments: &[OsString], forking: bool) -> io::Result<Self> {
        // Orphans then come to the wrapper even where it is not PID 1.
        set_child_subreaper(Some(getpid()))?;
        // The app gets its own process group, so that Ctrl-C doesn't reach it. There, reading the
        // terminal would stop it.
        let input = if io::stdin().is_terminal() { Stdio::null() } else { Stdio::inherit() };
        let child = Command::new(program).args(arguments).stdin(input).process_group(0).spawn()?;
        Ok(Self { pid: child.id().cast_signed(), command_code: None, last_code: None, forking, terminated: None })
    }

    /// Reaps every child that has exited. Returns the app's exit code once the app is over.
    pub fn reap(&mut self) -> Option<u8> {
        let has_children = self.reap_exited();
        let is_terminating = self.terminated.is_some();
        // A shell dies of SIGTERM and orphans the server that it started, which must have the signal next.
        if is_terminating {
            self.terminate();
        }
        let command_code = self.command_code?;
        let has_forked = self.forking && command_code == 0;
        if has_children && (is_terminating || has_forked) {
            return None;
        }
        if has_children {
            tracing::warn!("the command has exited and left processes running: if one is the server, pass --forking");
        }
        if has_forked { self.last_code } else { Some(command_code) }
    }

    /// Passes a signal on by its number, since rustix has no safe way to name a real-time one.
    pub fn forward(&self, number: i32) {
        for pid in self.main_processes() {
            // This fails if the process has just gone.
            drop(send_signal(pid, number));
        }
    }

    /// Sends SIGTERM to each main process that has not had it yet.
    pub fn terminate(&mut self) {
        let main = self.main_processes();
        let terminated = self.terminated.get_or_insert_default();
        for pid in main {
            if terminated.insert(pid) {
                send(pid, Signal::TERM);
            }
        }
    }

    pub fn kill(&self) {
        for process in descendants(own_pid()) {
            send(process.pid, Signal::KILL);
        }
    }

    /// Carries out a step in the background. Its signal reaches only the wrapper's own descendants,
    /// whatever else runs on the host.
    pub fn carry_out(&self, PendingOrder { order, limit, reply }: PendingOrder) {
        let main = self.main_processes();
        let scope = || Scope { main, all: descendants(own_pid()) };
        tokio::spawn(async move {
            let outcome = blocking::run(move || Running::order(&order, limit, scope).wait()).await;
            let not_started = |error| Err(Problem::new(&format_args!("it can't be started: {error}")));
            // The step may have given up meanwhile.
            drop(reply.send(outcome.unwrap_or_else(not_started)));
        });
    }

    /// Returns whether any child is left.
    fn reap_exited(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG | ONLY_THIS_THREADS_CHILDREN) {
                Ok(Some((pid, status))) => {
                    self.last_code = exit_code(status);
                    // Once the command has gone, another process may get its ID.
                    if self.command_code.is_none() && pid.as_raw_nonzero().get() == self.pid {
                        self.command_code = self.last_code;
                    }
                }
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// The command, or once that has exited, the orphans that it has left.
    fn main_processes(&self) -> Vec<i32> {
        if self.command_code.is_none() {
            return vec![self.pid];
        }
        let children = descendants(own_pid()).into_iter().filter(|process| process.parent == own_pid());
        children.map(|process| process.pid).collect()
    }
}

fn own_pid() -> i32 {
    getpid().as_raw_nonzero().get()
}

fn send(pid: i32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid) {
        // This fails if the process has just gone.
        let _ = kill_process(pid, signal);
    }
}

/// As in a shell, death by a signal is 128 plus the signal's number.
fn exit_code(status: WaitStatus) -> Option<u8> {
    let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal))?;
    u8::try_from(code).ok()
}
