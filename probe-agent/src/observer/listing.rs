//! Lists the pod's listeners and connections.

use super::ties::Ties;
use crate::{
    kernel::{Connection, ListeningSocket, diag::Lister, ownership::Ownership, port_filter::PortFilter, proc},
    net::OwnSockets,
    traffic::Socket,
};
use lull_plan::ClientConnection;
use std::{collections::BTreeSet, io};

/// This many connections fit in the agent's default memory limit.
const MOST_CONNECTIONS: usize = 50_000;

#[derive(Debug, thiserror::Error)]
pub enum ListingError {
    #[error("more than {MOST_CONNECTIONS} connections")]
    TooManyConnections,
    #[error(transparent)]
    Kernel(#[from] io::Error),
}

pub struct PodSockets {
    /// A lister is kept only after a listing that went well, since it may hold the rest of one that failed.
    lister: Option<Lister>,
    /// `None` if every listener is the pod's.
    ownership: Option<Ownership>,
    /// The last listing of listeners failed, and that has been logged.
    listeners_are_failing: bool,
    ties: Ties,
}

impl PodSockets {
    pub fn new(ownership: Option<Ownership>) -> Self {
        Self { lister: None, ownership, listeners_are_failing: false, ties: Ties::default() }
    }

    /// Returns `None` for a failure, and logs the first of each run of failures.
    pub fn listeners(&mut self) -> Option<Vec<ListeningSocket>> {
        let listed = self.try_listeners();
        if let Err(error) = &listed
            && !self.listeners_are_failing
        {
            tracing::warn!("can't list the ports that listen: {error}");
        }
        self.listeners_are_failing = listed.is_err();
        listed.ok()
    }

    /// The open connections that `keep` accepts. With `break_ties`, their `reply_overdue` is filled in if needed.
    /// `keep` is shown the half-open connections too, and its answer for those is ignored.
    pub fn connections(
        &mut self,
        filter: &PortFilter,
        break_ties: bool,
        mut keep: impl FnMut(&mut Connection) -> bool,
    ) -> Result<Vec<Socket>, ListingError> {
        let mut lister = self.take_lister()?;
        let mut open = Vec::new();
        let mut inodes = Vec::new();
        lister.connections(filter, |mut connection| {
            if open.len() == MOST_CONNECTIONS {
                return Err(ListingError::TooManyConnections);
            }
            if keep(&mut connection)
                && let Connection::Open { socket, inode } = connection
            {
                open.push(socket);
                inodes.push(inode);
            }
            Ok(())
        })?;
        self.lister = Some(lister);

        if break_ties {
            self.ties.settle(&mut open, &inodes, proc::reply_overdue);
        }
        Ok(open)
    }

    /// Calls `each` with every connection that its peer has closed and the pod has not.
    pub fn abandoned(&mut self, each: impl FnMut(Socket)) -> io::Result<()> {
        let mut lister = self.take_lister()?;
        lister.abandoned(each)?;
        self.lister = Some(lister);
        Ok(())
    }

    /// The connections on the filter's ports that the pod has closed before its peer did.
    pub fn closed_first(&mut self, filter: &PortFilter, own: &OwnSockets) -> io::Result<BTreeSet<ClientConnection>> {
        let mut lister = self.take_lister()?;
        let mut closed = BTreeSet::new();
        lister.closed_first(filter, |mut socket| {
            if !own.recognise(&mut socket) {
                closed.insert(socket.into());
            }
        })?;
        self.lister = Some(lister);
        Ok(closed)
    }

    fn try_listeners(&mut self) -> io::Result<Vec<ListeningSocket>> {
        let mut lister = self.take_lister()?;
        let mut listeners = lister.listeners()?;
        self.lister = Some(lister);
        if let Some(ownership) = &mut self.ownership {
            ownership.keep_own(&mut listeners);
        }
        Ok(listeners)
    }

    fn take_lister(&mut self) -> io::Result<Lister> {
        match self.lister.take() {
            Some(lister) => Ok(lister),
            None => Lister::new(),
        }
    }
}
