//! Follows a wrapped app that serves only on a unix socket. Brief connections there come and go unseen, so its wait is
//! the whole `maxWait`, and its drain is for every connection that was open when that began.

use crate::{
    kernel::{
        ownership::sockets_of_the_app,
        unix::{self, UnixSocket},
    },
    traffic::{Arrivals, Listener, RequestKind, Snapshot},
};
use lull_plan::{ClientConnection, WaitEnd};
use std::{
    cell::LazyCell,
    collections::{BTreeSet, HashMap},
    net::Ipv4Addr,
};

/// No TCP listener has this port, so it can stand for a unix one.
const NO_PORT: u16 = 0;

#[derive(Default)]
pub struct UnixApp {
    /// Whether each listener is the app's, by its inode.
    is_own: HashMap<u32, bool>,
    /// The paths that the app has listened on. They stay, because connections outlive their listener.
    paths: BTreeSet<String>,
    open: BTreeSet<u32>,
    /// Those of `open` that the drain waits for.
    draining: Option<BTreeSet<u32>>,
}

impl UnixApp {
    /// Returns the app's listeners.
    pub fn look(&mut self) -> Vec<Listener> {
        let (listeners, connections): (Vec<UnixSocket>, Vec<_>) =
            unix::sockets().into_iter().partition(|it| it.listens);
        let app_sockets = LazyCell::new(|| sockets_of_the_app().unwrap_or_default());
        let known = |inode: u32| self.is_own.get(&inode).copied().unwrap_or_else(|| app_sockets.contains(&inode));
        self.is_own = listeners.iter().map(|socket| (socket.inode, known(socket.inode))).collect();

        let own = || listeners.iter().filter(|socket| self.is_own.get(&socket.inode) == Some(&true));
        self.paths.extend(own().map(|socket| socket.path.clone()));
        self.open = connections.iter().filter(|it| self.paths.contains(&it.path)).map(|it| it.inode).collect();
        own().map(|socket| Listener { id: socket.inode.into(), port: NO_PORT }).collect()
    }

    pub fn add_to(&mut self, snapshot: &mut Snapshot) {
        if self.paths.is_empty() {
            return;
        }
        snapshot.arrivals = Arrivals::Unseen(WaitEnd::UnixSocket);
        let Some(work) = &mut snapshot.work else {
            self.draining = None;
            return;
        };
        let draining = self.draining.get_or_insert_with(|| self.open.clone());
        draining.retain(|inode| self.open.contains(inode));
        let connection = ClientConnection { peer: (Ipv4Addr::LOCALHOST, NO_PORT).into(), port: NO_PORT };
        draining.iter().for_each(|_| work.add(connection, RequestKind::Ordinary));
    }

    pub fn open_connections(&self) -> usize {
        self.open.len()
    }
}
