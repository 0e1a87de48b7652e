//! Carries out an order in the hook's own container.

use crate::protocol::{Order, Target};
use std::{
    fs, io,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

const POLL: Duration = Duration::from_millis(10);
const SIGKILL: i32 = 9;

#[expect(unsafe_code, reason = "std can't send a signal, and kill(2) takes no pointer")]
unsafe extern "C" {
    safe fn kill(pid: i32, signal: i32) -> i32;
}

pub fn carry_out(order: Order, limit: Duration) -> Result<(), String> {
    match order {
        Order::Exec(words) => {
            let (program, arguments) = words.split_first().ok_or("no command")?;
            run(Command::new(program).args(arguments), limit)
        }
        Order::Signal { number, target, wait } => {
            let targets = processes(&target);
            if targets.is_empty() {
                return Err("no such process".into());
            }
            for &pid in &targets {
                // One that has just gone needs no signal.
                let failed = (kill(pid, number.into()) != 0).then(io::Error::last_os_error);
                if let Some(error) = failed.filter(|_| is_alive(pid)) {
                    return Err(format!("process {pid}: {error}"));
                }
            }
            poll(limit, || (!wait || !targets.iter().any(|&pid| is_alive(pid))).then_some(()))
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

fn processes(target: &Target) -> Vec<i32> {
    let pids =
        fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let wanted = |&pid: &i32| match (target, stat(pid)) {
        (_, None) => false,
        // The helper of the start is PID 1's child too.
        (_, Some((name, _))) if name == "lull-hook" => false,
        (Target::Main, _) => pid == 1,
        (Target::Children, Some((_, parent))) => parent == 1,
        // The kernel keeps only 15 bytes of a name.
        (Target::Named(wanted), Some((name, _))) => {
            name == *wanted || program(pid).is_some_and(|program| program == *wanted)
        }
    };
    pids.filter(wanted).collect()
}

fn is_alive(pid: i32) -> bool {
    stat(pid).is_some()
}

/// The name and the parent of a process that has not exited.
fn stat(pid: i32) -> Option<(String, i32)> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let mut fields = rest.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    Some((name.into(), fields.next()?.parse().ok()?))
}

fn program(pid: i32) -> Option<String> {
    let words = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    Some(String::from_utf8_lossy(&words).split('\0').next()?.rsplit('/').next()?.into())
}
