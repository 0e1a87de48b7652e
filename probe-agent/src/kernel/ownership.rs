//! Tells the app's listeners from others on the same host.

use super::record::ListeningSocket;
use lull_hook_core::processes::{descendants, living};
use std::{
    cell::LazyCell,
    collections::{HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

#[derive(Default)]
pub struct Ownership {
    /// Whether each listener is the app's, found out when it was first seen.
    known: HashMap<u64, bool>,
}

impl Ownership {
    /// Removes the listeners that are not the app's.
    pub fn keep_own(&mut self, listeners: &mut Vec<ListeningSocket>) {
        // Reading every process's files is costly, so it is done only if a listener is new.
        let app_sockets = LazyCell::new(sockets_of_the_app);
        let known_before = std::mem::take(&mut self.known);
        listeners.retain(|ListeningSocket { listener, inode, .. }| {
            let is_own = match known_before.get(&listener.id) {
                Some(&is_own) => is_own,
                None => app_sockets.as_ref().is_none_or(|inodes| inodes.contains(inode)),
            };
            self.known.insert(listener.id, is_own);
            is_own
        });
    }
}

/// Returns `None` if a process hides its files, as one of another user does. Then any listener may be the app's.
pub fn sockets_of_the_app() -> Option<HashSet<u32>> {
    let mut inodes = HashSet::new();
    for process in descendants(std::process::id().cast_signed()) {
        for file in open_files(process.pid) {
            match file {
                Ok(target) => {
                    if let Some(inode) = socket_inode(&target) {
                        inodes.insert(inode);
                    }
                }
                // A process that is exiting hides its files too, but has no listener.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied && living(process.pid).is_some() => {
                    return None;
                }
                // The file has closed, or the process has ended, since it was listed.
                Err(_) => {}
            }
        }
    }
    Some(inodes)
}

/// What each of a process's file descriptors points to.
fn open_files(pid: i32) -> Vec<io::Result<PathBuf>> {
    match fs::read_dir(format!("/proc/{pid}/fd")) {
        Ok(files) => files.map(|file| fs::read_link(file?.path())).collect(),
        Err(error) => vec![Err(error)],
    }
}

fn socket_inode(target: &Path) -> Option<u32> {
    target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}
