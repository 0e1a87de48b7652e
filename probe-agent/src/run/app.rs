//! The wrapped command and its descendants, with the duties of a PID 1.

use crate::{
    orders::{self, SIGKILL, kill},
    processes::{Scope, descendants},
    steps::runner::Errand,
};
use rustix::process::{WaitOptions, getpid, set_child_subreaper, wait};
use std::{
    collections::HashSet,
    ffi::OsString,
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

const SIGTERM: i32 = 15;
/// `__WNOTHREAD` leaves a step's command to the thread that waits for it. Orphans come to the main thread.
const THIS_THREADS: WaitOptions = WaitOptions::from_bits_retain(0x2000_0000);

pub struct App {
    pid: i32,
    /// Of the command, once it has exited.
    code: Option<u8>,
    /// Under `forking`, the last to go is taken for the server.
    last_code: Option<u8>,
    /// The command starts the server in the background, and exits.
    forking: bool,
    /// Those that have had SIGTERM, once it is time for that.
    terminated: Option<HashSet<i32>>,
}

pub fn own_pid() -> i32 {
    getpid().as_raw_nonzero().get()
}

impl App {
    /// Call this, and `reap`, on the main thread.
    pub fn start(program: &OsString, arguments: &[OsString], forking: bool) -> io::Result<Self> {
        // So that orphans stay ours where we are not PID 1.
        set_child_subreaper(Some(getpid()))?;
        // In a group of its own Ctrl-C doesn't reach it, and a read of the terminal would stop it.
        let input = if io::stdin().is_terminal() { Stdio::null() } else { Stdio::inherit() };
        let child = Command::new(program).args(arguments).stdin(input).process_group(0).spawn()?;
        Ok(Self { pid: child.id().cast_signed(), code: None, last_code: None, forking, terminated: None })
    }

    /// Returns the exit code once the app is over.
    pub fn reap(&mut self) -> Option<u8> {
        let has_children = loop {
            match wait(WaitOptions::NOHANG | THIS_THREADS) {
                Ok(Some((pid, status))) => {
                    let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                    self.last_code = code.map(|code| code as u8);
                    self.code = self.code.or(self.last_code.filter(|_| pid.as_raw_nonzero().get() == self.pid));
                }
                waited => break waited.is_ok(),
            }
        };
        // A shell dies of SIGTERM, and leaves the server that it started to us.
        if self.terminated.is_some() {
            self.terminate();
        }
        let has_forked = self.forking && self.code == Some(0);
        let lives_on = has_children && (self.terminated.is_some() || has_forked);
        if has_children && !lives_on && self.code.is_some() {
            tracing::warn!("the command has exited and left processes running: if one is the server, pass --forking");
        }
        if has_forked { self.last_code } else { self.code }.filter(|_| !lives_on)
    }

    pub fn signal(&self, number: i32) {
        self.main().into_iter().for_each(|pid| _ = kill(pid, number));
    }

    pub fn terminate(&mut self) {
        let (main, terminated) = (self.main(), self.terminated.get_or_insert_default());
        main.into_iter().filter(|&pid| terminated.insert(pid)).for_each(|pid| _ = kill(pid, SIGTERM));
    }

    pub fn kill(&self) {
        descendants(own_pid()).into_iter().for_each(|process| _ = kill(process.pid, SIGKILL));
    }

    /// A step's signal reaches only our own descendants, whatever else runs on the host.
    pub fn run_errand(&self, Errand { order, limit, outcome }: Errand) {
        let main = self.main();
        let scope = || Scope { main, all: descendants(own_pid()) };
        tokio::task::spawn_blocking(move || outcome.send(orders::carry_out(order, limit, scope)));
    }

    /// The command, or the orphans that it has left.
    fn main(&self) -> Vec<i32> {
        if self.code.is_none() {
            return vec![self.pid];
        }
        descendants(own_pid())
            .into_iter()
            .filter(|process| process.parent == own_pid())
            .map(|process| process.pid)
            .collect()
    }
}
