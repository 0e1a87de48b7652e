//! Carries out an order beside the app: from the hook in its container, or from `lull-agent run`.

use crate::{
    processes::{Scope, living},
    protocol::Order,
};
use std::{
    io,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

const POLL: Duration = Duration::from_millis(10);
pub const SIGKILL: i32 = 9;

#[expect(unsafe_code, reason = "std can't send a signal, and kill(2) takes no pointer")]
unsafe extern "C" {
    pub safe fn kill(pid: i32, signal: i32) -> i32;
}

pub fn carry_out(order: Order, limit: Duration, scope: impl FnOnce() -> Scope) -> Result<(), String> {
    match order {
        Order::Exec(words) => {
            let (program, arguments) = words.split_first().ok_or("no command")?;
            run(Command::new(program).args(arguments), limit)
        }
        Order::Signal { number, target, wait } => {
            let targets = scope().find(&target);
            if targets.is_empty() {
                return Err("no such process".into());
            }
            for &pid in &targets {
                // One that has just gone needs no signal.
                let failed = (kill(pid, number.into()) != 0).then(io::Error::last_os_error);
                if let Some(error) = failed.filter(|_| living(pid).is_some()) {
                    return Err(format!("process {pid}: {error}"));
                }
            }
            poll(limit, || (!wait || targets.iter().all(|&pid| living(pid).is_none())).then_some(()))
                .ok_or("it has not exited".into())
        }
    }
}

/// Its output goes nowhere: it could hold a secret, and the runtime waits for whatever keeps ours open.
pub fn run(command: &mut Command, limit: Duration) -> Result<(), String> {
    let command = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let mut child = command.spawn().map_err(|error| error.to_string())?;
    match poll(limit, || child.try_wait().ok().flatten()) {
        Some(status) if status.success() => Ok(()),
        Some(status) => Err(status.to_string()),
        None => {
            kill(-child.id().cast_signed(), SIGKILL);
            drop(child.wait());
            Err("it ran out of time".into())
        }
    }
}

fn poll<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        let found = attempt();
        if found.is_some() || began.elapsed() >= limit {
            return found;
        }
        thread::sleep(POLL);
    }
}
