//! Tells the app's listeners from others on the same host.

use crate::{processes::descendants, traffic::Listener};
use std::{
    collections::{HashMap, HashSet},
    fs, io,
};

#[derive(Default)]
pub struct Ownership {
    /// Whether each listener is the app's, found out when it was first seen.
    known: HashMap<u64, bool>,
}

impl Ownership {
    /// Takes listeners with their inodes.
    pub fn keep_own(&mut self, listeners: &mut Vec<(Listener, u32)>) {
        let (known, mut held) = (std::mem::take(&mut self.known), None);
        listeners.retain(|(listener, inode)| {
            let is_own = known.get(&listener.id).copied().unwrap_or_else(|| {
                held.get_or_insert_with(sockets_of_the_app).as_ref().is_none_or(|held| held.contains(inode))
            });
            self.known.insert(listener.id, is_own);
            is_own
        });
    }
}

/// `None` if a process hides its files, as one of another user does. Then any listener may be the app's.
fn sockets_of_the_app() -> Option<HashSet<u32>> {
    let mut inodes = HashSet::new();
    for process in descendants(std::process::id().cast_signed()) {
        let links = fs::read_dir(format!("/proc/{}/fd", process.pid))
            .map(|files| files.map(|file| fs::read_link(file?.path())));
        for link in links.map_or_else(|error| vec![Err(error)], Iterator::collect) {
            match link {
                Ok(link) => inodes.extend(
                    link.to_str()
                        .and_then(|link| link.strip_prefix("socket:[")?.strip_suffix(']')?.parse::<u32>().ok()),
                ),
                // One that is exiting hides them too.
                Err(error)
                    if error.kind() == io::ErrorKind::PermissionDenied
                        && crate::processes::living(process.pid).is_some() =>
                {
                    return None;
                }
                Err(_) => {}
            }
        }
    }
    Some(inodes)
}
