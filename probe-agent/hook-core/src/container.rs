//! Which processes are in the container that this one runs in. Under `shareProcessNamespace` or
//! `hostPID`, /proc shows others too, and PID 1 is not the container's.

use crate::processes::all_pids;
use std::{
    fmt::Display,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::PathBuf,
    process,
};

/// Where a process's start time is among the fields that follow its name in `stat`.
const START_TIME: usize = 19;

pub struct Container {
    /// The process that the container ends with.
    pub main: i32,
    /// The container's processes, including `main`.
    pub processes: Vec<i32>,
}

/// What tells the processes of one container from those of another.
struct Marks {
    mount_namespace: PathBuf,
    first_mount: Vec<u8>,
    cgroups: Option<Vec<u8>>,
}

impl Container {
    /// `None` if /proc doesn't tell.
    pub fn own() -> Option<Self> {
        let own = Marks {
            mount_namespace: fs::read_link("/proc/self/ns/mnt").ok()?,
            first_mount: first_mount("self")?,
            cgroups: fs::read("/proc/self/cgroup").ok(),
        };
        let others = all_pids().filter(|pid| pid.unsigned_abs() != process::id());
        if own.are_on(1) {
            return Some(Self { main: 1, processes: others.collect() });
        }
        let processes: Vec<i32> = others.filter(|&pid| own.are_on(pid)).collect();
        let (_, oldest) = processes.iter().filter_map(|&pid| Some((start_time(pid)?, pid))).min()?;
        Some(Self { main: oldest, processes })
    }
}

impl Marks {
    fn are_on(&self, pid: i32) -> bool {
        if let Ok(namespace) = fs::read_link(format!("/proc/{pid}/ns/mnt")) {
            return namespace == self.mount_namespace;
        }
        // Another user's namespace can't be read, but its mounts can, and no two namespaces share a mount's ID.
        match first_mount(pid) {
            // A process that has changed its root may show no mount.
            Some(mount) if mount.is_empty() => fs::read(format!("/proc/{pid}/cgroup")).ok() == self.cgroups,
            Some(mount) => mount == self.first_mount,
            None => false,
        }
    }
}

fn first_mount(process: impl Display) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    BufReader::new(File::open(format!("/proc/{process}/mountinfo")).ok()?).read_until(b'\n', &mut line).ok()?;
    Some(line)
}

fn start_time(pid: i32) -> Option<u64> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (_, fields) = stat.rsplit_once(") ")?;
    fields.split(' ').nth(START_TIME)?.parse().ok()
}
