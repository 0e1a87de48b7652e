//! What the agent keeps on disk: the hook and its socket, its own state, and the report.

use crate::{lifecycle::Saved, protocol};
use anyhow::Context;
use lull_plan::{Report, names::HOOK_FILE};
use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};
use tokio::net::UnixListener;

const STATE_FILE: &str = "state.json";

pub struct Files {
    pub shared: PathBuf,
    pub termination_log: PathBuf,
}

impl Files {
    /// Copies the hook from beside our own binary, for containers of any user to run.
    pub fn install_hook(&self) -> anyhow::Result<()> {
        let hook = std::env::current_exe()?.with_file_name(HOOK_FILE);
        self.replace(HOOK_FILE, |draft| {
            fs::copy(&hook, draft).and_then(|_| fs::set_permissions(draft, Permissions::from_mode(0o555)))
        })
        .with_context(|| format!("copying {} to {}", hook.display(), self.shared.display()))
    }

    pub fn listen_for_hooks(&self) -> anyhow::Result<UnixListener> {
        let listen = |draft: &PathBuf| {
            let listener = UnixListener::bind(draft)?;
            fs::set_permissions(draft, Permissions::from_mode(0o666)).map(|()| listener)
        };
        self.replace(protocol::SOCKET_FILE, listen).with_context(|| format!("listening in {}", self.shared.display()))
    }

    /// `None` for a pod's first agent. State that can't be read is that of a pod that has served.
    pub fn load(&self) -> Option<Saved> {
        let json = fs::read(self.shared.join(STATE_FILE)).ok()?;
        Some(serde_json::from_slice(&json).unwrap_or(Saved { served: true, ..Saved::default() }))
    }

    pub fn save(&self, saved: &Saved) -> io::Result<()> {
        self.replace(STATE_FILE, |draft| fs::write(draft, serde_json::to_vec(saved)?))
    }

    /// The kubelet mounts this one file, so it is written in place.
    pub fn write_report(&self, report: &Report) -> io::Result<()> {
        fs::write(&self.termination_log, serde_json::to_vec(report)?)
    }

    /// By renaming, so that nobody meets half a file, and a hook that is running is left alone.
    fn replace<T>(&self, name: &str, make: impl FnOnce(&PathBuf) -> io::Result<T>) -> io::Result<T> {
        let draft = self.shared.join(format!("{name}.new"));
        // It is there only if an agent died while making it.
        drop(fs::remove_file(&draft));
        let made = make(&draft)?;
        fs::rename(draft, self.shared.join(name))?;
        Ok(made)
    }
}
