//! The app's processes: finding them in /proc, and signalling them.

use crate::protocol::Target;
use std::{collections::HashMap, fs, io};

pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub name: String,
}

/// The processes that a signal may reach.
pub struct Scope {
    /// The processes that `Target::Main` means.
    pub main: Vec<i32>,
    pub all: Vec<Process>,
}

impl Scope {
    /// Everything in the container that this process runs in.
    pub fn container() -> Self {
        // A container's PID 1, and whatever the runtime has started in it, have the parent 0.
        Self { main: vec![1], all: descendants(0) }
    }

    pub fn find(&self, target: &Target) -> Vec<i32> {
        let is_target = |process: &Process| match target {
            Target::Main => self.main.contains(&process.pid),
            Target::Children => self.main.contains(&process.parent),
            // The kernel keeps only 15 bytes of a name, so the command line is compared too.
            Target::Named(name) => process.name == *name || program(process.pid).as_ref() == Some(name),
        };
        // The step runner is a child of PID 1, but no part of the app.
        let app = self.all.iter().filter(|process| process.name != "lull-hook");
        app.filter(|process| is_target(process)).map(|process| process.pid).collect()
    }
}

/// The children of the process `of`, their children, and so on.
pub fn descendants(of: i32) -> Vec<Process> {
    let mut children = HashMap::<i32, Vec<Process>>::new();
    for process in all_pids().filter_map(living) {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = children.remove(&of).unwrap_or_default();
    let mut next = 0;
    while let Some(process) = found.get(next) {
        let its_children = children.remove(&process.pid).unwrap_or_default();
        found.extend(its_children);
        next += 1;
    }
    found
}

/// Returns `None` for a process that has exited, whether or not it has been reaped.
pub fn living(pid: i32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    parse_stat(pid, &String::from_utf8_lossy(&stat))
}

/// Whether the process has a handler for SIGTERM.
pub fn catches_sigterm(pid: i32) -> bool {
    const SIGTERM_BIT: u64 = 1 << 14;
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let caught = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigCgt:")?.trim(), 16).ok());
    caught.is_some_and(|signals| signals & SIGTERM_BIT != 0)
}

/// Sends any signal by its number. A negative `pid` stands for a process group.
pub fn send_signal(pid: i32, number: i32) -> io::Result<()> {
    #[expect(unsafe_code, reason = "std can't send a signal, and kill(2) takes no pointer")]
    unsafe extern "C" {
        safe fn kill(pid: i32, signal: i32) -> i32;
    }
    if kill(pid, number) == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub(crate) fn all_pids() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// The line begins `PID (NAME) STATE PARENT`, and a name may hold spaces and brackets.
fn parse_stat(pid: i32, stat: &str) -> Option<Process> {
    let (_, from_name) = stat.split_once('(')?;
    let (name, rest) = from_name.rsplit_once(") ")?;
    let mut fields = rest.split(' ');
    let is_zombie = fields.next()? == "Z";
    if is_zombie {
        return None;
    }
    Some(Process { pid, parent: fields.next()?.parse().ok()?, name: name.into() })
}

/// The file name of the first word of the process's command line.
pub fn program(pid: i32) -> Option<String> {
    let command_line = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    let command_line = String::from_utf8_lossy(&command_line);
    let path = command_line.split('\0').next()?;
    path.rsplit('/').next().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_no_name_can_pass_for_another_parent() {
        lull_fuzz::fuzz_text(&["7 (a) Z 9 ) S 3 7", "(sd-pam)"], |name| {
            drop(parse_stat(7, name));
            let process = parse_stat(7, &format!("7 ({name}) S 42 7 0")).unwrap();
            assert_eq!((process.parent, process.name.as_str()), (42, name));
        });
    }
}
