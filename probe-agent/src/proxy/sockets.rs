//! The budget of sockets and source ports that all proxied ports share.

use super::tally::Tally;
use crate::net::Claim;
use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    rc::Rc,
    time::Duration,
};
use tokio::time::Instant;

/// The limit is for sockets to clients and to the app together. This many idle ones fit in the default memory limit.
const MOST_SOCKETS: u64 = 40_000;
/// This many open files are left for the rest of the agent.
const AGENTS_FILES: u64 = 256;
/// New clients may not take these sockets, so that the clients who are already in can reach the app.
const KEPT_FOR_THE_APP: usize = 256;
/// A source port rests for this long after a close, by when the app has closed its end too.
const PORT_REST: Duration = Duration::from_secs(2);

pub struct Sockets {
    most: usize,
    leased: Cell<usize>,
    /// Ports that we have called the app from, oldest first. Linux keeps each out of use for a minute
    /// unless it is asked for by number, which would cap the proxy at 470 connections a second.
    resting: RefCell<VecDeque<(u16, Instant)>>,
    /// The HTTP/1 connections that have buffers and no request.
    pub idle_with_buffers: Tally,
}

/// The right to have one socket open.
pub struct Lease {
    sockets: Rc<Sockets>,
    /// The source port of a connection to the app, and the claim that marks the connection as the agent's own.
    pub to_app: Option<(u16, Claim)>,
}

impl Sockets {
    pub fn new(open_files: u64) -> Self {
        let most = open_files.saturating_sub(AGENTS_FILES).min(MOST_SOCKETS) as usize;
        Self { most, leased: Cell::new(0), resting: RefCell::default(), idle_with_buffers: Tally::default() }
    }

    pub fn lease_for_client(self: &Rc<Self>) -> Option<Lease> {
        self.lease(KEPT_FOR_THE_APP)
    }

    pub fn lease_for_app(self: &Rc<Self>) -> Option<Lease> {
        self.lease(0)
    }

    pub fn take_rested_port(&self) -> Option<u16> {
        let (port, _) = self.resting.borrow_mut().pop_front_if(|(_, since)| since.elapsed() >= PORT_REST)?;
        Some(port)
    }

    fn lease(self: &Rc<Self>, to_leave: usize) -> Option<Lease> {
        if self.leased.get() + to_leave >= self.most {
            return None;
        }
        self.leased.update(|leased| leased + 1);
        Some(Lease { sockets: self.clone(), to_app: None })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.sockets.leased.update(|leased| leased - 1);
        if let Some((port, _)) = self.to_app {
            self.sockets.resting.borrow_mut().push_back((port, Instant::now()));
        }
    }
}
