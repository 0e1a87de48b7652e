//! The app's processes, from /proc.

use crate::protocol::Target;
use std::{collections::HashMap, fs};

pub struct Process {
    pub pid: i32,
    pub parent: i32,
    name: String,
}

/// What a signal may reach.
pub struct Scope {
    /// What `Target::Main` means.
    pub main: Vec<i32>,
    pub all: Vec<Process>,
}

impl Scope {
    pub fn find(&self, target: &Target) -> Vec<i32> {
        let wanted = |process: &&Process| match target {
            // The helper of the start is PID 1's child too.
            _ if process.name == "lull-hook" => false,
            Target::Main => self.main.contains(&process.pid),
            Target::Children => self.main.contains(&process.parent),
            // The kernel keeps only 15 bytes of a name.
            Target::Named(name) => process.name == *name || program(process.pid).as_ref() == Some(name),
        };
        self.all.iter().filter(wanted).map(|process| process.pid).collect()
    }
}

/// A container's PID 1, and whatever the runtime has started in it, have the parent 0.
pub fn descendants(of: i32) -> Vec<Process> {
    let pids =
        fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let mut children = HashMap::<i32, Vec<Process>>::new();
    pids.filter_map(living).for_each(|process| children.entry(process.parent).or_default().push(process));
    let (mut found, mut next) = (children.remove(&of).unwrap_or_default(), 0);
    while let Some(process) = found.get(next) {
        found.extend(children.remove(&process.pid).into_iter().flatten());
        next += 1;
    }
    found
}

pub fn living(pid: i32) -> Option<Process> {
    parse_stat(pid, &String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?))
}

/// A name may hold spaces and brackets.
fn parse_stat(pid: i32, stat: &str) -> Option<Process> {
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let mut fields = rest.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    Some(Process { pid, parent: fields.next()?.parse().ok()?, name: name.into() })
}

fn program(pid: i32) -> Option<String> {
    let words = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    Some(String::from_utf8_lossy(&words).split('\0').next()?.rsplit('/').next()?.into())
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
