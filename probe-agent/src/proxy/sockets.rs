//! What all proxied ports share: sockets, source ports, pipes and memory.

use super::{
    budget::{Budget, LARGEST_BUFFER},
    pipes::Pipes,
};
use crate::net::Claim;
use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    rc::Rc,
    time::Duration,
};
use tokio::time::Instant;

/// This cost allows 40,000 sockets in the default memory limit, to clients and to the app together.
const MEMORY_FOR_A_SOCKET: usize = 6710;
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
    pub budget: Budget,
    pub pipes: Rc<Pipes>,
    /// Every read goes here. Only what can't be written at once is copied out.
    pub scratch: RefCell<Box<[u8]>>,
}

/// The right to have one socket open.
pub struct Lease {
    sockets: Rc<Sockets>,
    /// Marks a connection to the app as the agent's own.
    pub to_app: Option<Claim>,
}

impl Sockets {
    pub fn new(open_files: u64, memory_limit: usize) -> Self {
        Self {
            most: (open_files.saturating_sub(AGENTS_FILES) as usize).min(memory_limit / MEMORY_FOR_A_SOCKET),
            leased: Cell::new(0),
            resting: RefCell::default(),
            budget: Budget::new(memory_limit),
            pipes: Rc::default(),
            scratch: RefCell::new(vec![0; LARGEST_BUFFER].into()),
        }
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
        if let Some(claim) = &self.to_app {
            self.sockets.resting.borrow_mut().push_back((claim.source_port(), Instant::now()));
        }
    }
}
