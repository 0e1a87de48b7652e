//! Carries out an order beside the app: from the hook in its container, or from `lull-agent run`.
//!
//! An order is started and then polled. It needs no thread, which a pod near its pids limit can't start.

use crate::{
    processes::{Scope, living, send_signal},
    protocol::{Order, Outcome, Problem, Target},
};
use std::{
    ffi::OsStr,
    fmt, io,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

/// How often a running order should be polled.
pub const POLL: Duration = Duration::from_millis(10);
/// POSIX fixes this number.
pub const SIGKILL: i32 = 9;

/// An order that has been started.
#[must_use]
pub struct Running {
    state: State,
    began: Instant,
    limit: Duration,
}

enum State {
    /// A command runs.
    Command(Child),
    /// A command has outlasted its limit and been killed, and has yet to be reaped.
    Killed(Child),
    /// These processes have had their signal, and the order ends when they have exited.
    Signalled(Vec<i32>),
    Failed(Failure),
}

#[derive(Debug)]
enum Failure {
    NoCommand,
    NotStarted(io::Error),
    Exited(ExitStatus),
    OutOfTime,
    NoSuchProcess,
    SignalRefused { pid: i32, error: io::Error },
    StillRunning,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCommand => write!(formatter, "no command"),
            Self::NotStarted(error) => write!(formatter, "it can't be started: {error}"),
            Self::Exited(status) => write!(formatter, "{status}"),
            Self::OutOfTime => write!(formatter, "it ran out of time"),
            Self::NoSuchProcess => write!(formatter, "no such process"),
            Self::SignalRefused { pid, error } => write!(formatter, "process {pid}: {error}"),
            Self::StillRunning => write!(formatter, "it has not exited"),
        }
    }
}

impl Running {
    /// `scope` lists the processes that a signal may reach. It is called only for a signal.
    pub fn order(order: &Order, limit: Duration, scope: impl FnOnce() -> Scope) -> Self {
        match order {
            Order::Exec(words) => Self::command(words, limit),
            Order::Signal { number, target, wait } => {
                let state = match signal(&scope(), target, *number) {
                    Ok(pids) if *wait => State::Signalled(pids),
                    Ok(_) => State::Signalled(Vec::new()),
                    Err(failure) => State::Failed(failure),
                };
                Self { state, began: Instant::now(), limit }
            }
        }
    }

    pub fn command(words: &[impl AsRef<OsStr>], limit: Duration) -> Self {
        // The output could hold a secret, and the runtime waits for whatever keeps the hook's output open.
        Self::start(words, limit, Stdio::null)
    }

    /// The command writes to this process's output, which the kubelet puts in its Event.
    pub fn with_output(words: &[impl AsRef<OsStr>], limit: Duration) -> Self {
        Self::start(words, limit, Stdio::inherit)
    }

    fn start(words: &[impl AsRef<OsStr>], limit: Duration, output: fn() -> Stdio) -> Self {
        let state = spawn(words, output).map_or_else(State::Failed, State::Command);
        Self { state, began: Instant::now(), limit }
    }

    /// Returns the outcome once the order has ended. It never blocks.
    pub fn poll(&mut self) -> Option<Outcome> {
        let is_overdue = self.began.elapsed() >= self.limit;
        let failed = |failure: &Failure| Some(Err(Problem::new(failure)));
        match &mut self.state {
            State::Command(child) => match child.try_wait() {
                Ok(Some(status)) if status.success() => Some(Ok(())),
                Ok(Some(status)) => failed(&Failure::Exited(status)),
                Ok(None) | Err(_) if is_overdue => {
                    self.kill_command();
                    None
                }
                Ok(None) | Err(_) => None,
            },
            State::Killed(child) => match child.try_wait() {
                Ok(None) => None,
                Ok(Some(_)) | Err(_) => failed(&Failure::OutOfTime),
            },
            State::Signalled(pids) if pids.iter().all(|&pid| living(pid).is_none()) => Some(Ok(())),
            State::Signalled(_) if is_overdue => failed(&Failure::StillRunning),
            State::Signalled(_) => None,
            State::Failed(failure) => failed(failure),
        }
    }

    /// Blocks until the order has ended.
    pub fn wait(mut self) -> Outcome {
        loop {
            if let Some(outcome) = self.poll() {
                return outcome;
            }
            thread::sleep(POLL);
        }
    }

    /// Kills the command's whole process group.
    fn kill_command(&mut self) {
        if let State::Command(child) = std::mem::replace(&mut self.state, State::Failed(Failure::OutOfTime)) {
            // This fails if the group has just gone.
            drop(send_signal(-child.id().cast_signed(), SIGKILL));
            self.state = State::Killed(child);
        }
    }
}

fn spawn(words: &[impl AsRef<OsStr>], output: fn() -> Stdio) -> Result<Child, Failure> {
    let (program, arguments) = words.split_first().ok_or(Failure::NoCommand)?;
    let mut command = Command::new(program);
    command.args(arguments).process_group(0);
    command.stdin(Stdio::null()).stdout(output()).stderr(output());
    // The closure makes `std` use fork and not posix_spawn. That blocks every signal until the
    // program has loaded, so the hook's time limit could not end a start that hangs.
    // SAFETY: the closure does nothing.
    #[expect(unsafe_code, reason = "std has no other way to ask for fork")]
    unsafe {
        command.pre_exec(|| Ok(()));
    }
    command.spawn().map_err(Failure::NotStarted)
}

/// Returns the processes that the signal was sent to.
fn signal(scope: &Scope, target: &Target, number: u8) -> Result<Vec<i32>, Failure> {
    let pids = scope.find(target);
    if pids.is_empty() {
        return Err(Failure::NoSuchProcess);
    }
    for &pid in &pids {
        // A process that has just gone needs no signal.
        if let Err(error) = send_signal(pid, number.into())
            && living(pid).is_some()
        {
            return Err(Failure::SignalRefused { pid, error });
        }
    }
    Ok(pids)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_ends_with_its_true_reason() {
        let long = Duration::from_secs(600);
        for (words, limit, problem) in [
            (&["true"][..], long, None),
            (&["false"], long, Some("exit status: 1")),
            (&["/absent"], long, Some("it can't be started: No such file or directory (os error 2)")),
            (&[], long, Some("no command")),
            (&["sleep", "600"], Duration::ZERO, Some("it ran out of time")),
        ] {
            let outcome = Running::command(words, limit).wait();
            assert_eq!(outcome.err().map(|problem| problem.to_string()).as_deref(), problem, "{words:?}");
        }
    }
}
