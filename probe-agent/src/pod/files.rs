//! What the agent keeps on disk: the hook and its socket, its own state, and the report.

use crate::lifecycle::Saved;
use anyhow::Context;
use lull_hook_core::protocol::{SOCKET_FILE, SOCKET_NAME_FILE, release_file};
use lull_plan::{Report, names::HOOK_FILE};
use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};
use tokio::net::UnixListener;

const STATE_FILE: &str = "state.json";

pub struct Files {
    pub shared: PathBuf,
    pub termination_log: PathBuf,
}

impl Files {
    /// Copies the hook from beside the agent's binary, for containers of any user to run.
    pub fn install_hook(&self) -> anyhow::Result<()> {
        let hook = std::env::current_exe()?.with_file_name(HOOK_FILE);
        let copy = |draft: &Path| {
            fs::copy(&hook, draft)?;
            fs::set_permissions(draft, Permissions::from_mode(0o555))
        };
        self.replace(HOOK_FILE, copy)
            .with_context(|| format!("copying {} to {}", hook.display(), self.shared.display()))
    }

    /// Opens the socket for containers of any user.
    pub fn listen_for_hooks(&self) -> anyhow::Result<UnixListener> {
        let listen = |draft: &Path| {
            let listener = UnixListener::bind(draft)?;
            fs::set_permissions(draft, Permissions::from_mode(0o666))?;
            Ok(listener)
        };
        self.replace(SOCKET_FILE, listen).with_context(|| format!("listening in {}", self.shared.display()))
    }

    /// For gVisor, where one container can't reach a socket in another's volume. Whoever shares the pod's network can
    /// reach an abstract one, so call this only if that network is the pod's own.
    pub fn listen_for_hooks_by_name(&self) -> anyhow::Result<UnixListener> {
        let name = format!("lull-{:016x}", fastrand::u64(..));
        let listener = UnixListener::bind(format!("\0{name}")).context("listening on an abstract socket")?;
        self.replace(SOCKET_NAME_FILE, |draft| fs::write(draft, &name))?;
        Ok(listener)
    }

    /// Returns `None` for a pod's first agent. If the state can't be parsed, the pod is taken to have
    /// served, which makes a stop wait for its callers.
    pub fn load(&self) -> Option<Saved> {
        let json = fs::read(self.shared.join(STATE_FILE)).ok()?;
        Some(serde_json::from_slice(&json).unwrap_or(Saved { served: true, ..Saved::default() }))
    }

    pub fn save(&self, saved: &Saved) -> io::Result<()> {
        self.replace(STATE_FILE, |draft| fs::write(draft, serde_json::to_vec(saved)?))
    }

    /// Tells a native sidecar's hook that finds no agent not to wait, as when a Job has ended.
    pub fn release_sidecar(&self, name: &str) -> io::Result<()> {
        fs::write(self.shared.join(release_file(name)), "")
    }

    /// Undoes `release_sidecar`, for an agent that was only restarted.
    pub fn hold_sidecar(&self, name: &str) {
        // There is no file unless an earlier agent has left one.
        drop(fs::remove_file(self.shared.join(release_file(name))));
    }

    /// The kubelet mounts this one file, so it is written in place.
    pub fn write_report(&self, report: &Report) -> io::Result<()> {
        fs::write(&self.termination_log, serde_json::to_vec(report)?)
    }

    pub fn erase_report(&self) -> io::Result<()> {
        fs::write(&self.termination_log, "")
    }

    /// Has `make` write a draft and then renames that, so that nobody meets half a file, and a hook
    /// that is running is left alone.
    fn replace<T>(&self, name: &str, make: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let draft = self.shared.join(format!("{name}.new"));
        // A draft exists only if an earlier agent died while making it.
        drop(fs::remove_file(&draft));
        let made = make(&draft)?;
        fs::rename(draft, self.shared.join(name))?;
        Ok(made)
    }
}
