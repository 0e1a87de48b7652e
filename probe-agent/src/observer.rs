//! Feeds the lull rule from the kernel, at a pace that follows what a look costs.

use crate::{
    Time,
    kernel::ownership::Ownership,
    kernel::{
        diag::{Close, Closes, Lister},
        proc,
    },
    net::OwnSockets,
    proxy::Proxy,
    traffic::{Arrivals, Listener, Snapshot, Socket, Traffic, Watch, Work},
};
use lull_plan::{Plan, WaitEnd};
use std::{
    collections::{BTreeSet, HashSet},
    io,
    sync::Arc,
    time::{Duration, SystemTime},
};
use tokio::time::Instant;

/// What fits in the agent's default memory limit.
const MOST_CONNECTIONS: usize = 50_000;
/// Closes to catch up on before a look, so that a flood of them can't starve the probes.
const CLOSES_AT_ONCE: usize = 4096;
/// The pause after a look, as a multiple of what it took: half a percent of a core while serving.
const SERVING_PAUSE: u32 = 200;
const STOPPING_PAUSE: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Observer {
    pub traffic: Traffic,
    plan: Arc<Plan>,
    origin: Instant,
    own: OwnSockets,
    proxy: Option<Proxy>,
    /// `None` if every listener is the pod's.
    ownership: Option<Ownership>,
    /// Clients of the proxy whose answers the kernel has yet to deliver.
    undelivered: Vec<Socket>,
    lister: Option<Lister>,
    closes: Option<Closes>,
    /// Ports that have listened, since connections outlive their listener.
    served_ports: BTreeSet<u16>,
    foreign_opens: Option<i128>,
    /// Until then, a pod that had no connection and has accepted none needs no listing.
    empty_until: Time,
    next_look: Time,
    last_cost: Duration,
    has_seen: bool,
    /// Why the last look failed.
    blind: Option<WaitEnd>,
}

impl Observer {
    pub fn new(
        plan: Arc<Plan>,
        restarted: bool,
        own: OwnSockets,
        proxy: Option<Proxy>,
        ownership: Option<Ownership>,
        origin: Instant,
    ) -> Self {
        Self {
            traffic: Traffic::new(&plan, restarted),
            served_ports: plan.ports.only.clone().unwrap_or_default(),
            plan,
            origin,
            own,
            proxy,
            ownership,
            undelivered: Vec::new(),
            lister: None,
            closes: None,
            foreign_opens: None,
            empty_until: Time::ZERO,
            next_look: Time::ZERO,
            last_cost: Duration::ZERO,
            has_seen: false,
            blind: None,
        }
    }

    pub fn set_watch(&mut self, watch: Watch) {
        self.traffic.set_watch(watch, self.origin.elapsed());
        (self.next_look, self.empty_until) = (Time::ZERO, Time::ZERO);
        self.subscribe_as_wanted();
    }

    pub fn listeners(&mut self) -> Option<Vec<Listener>> {
        let mut lister = self.take_lister().ok()?;
        let mut listeners = lister.listeners().ok()?;
        if let Some(ownership) = &mut self.ownership {
            ownership.keep_own(&mut listeners);
        }
        let listeners: Vec<Listener> = listeners.into_iter().map(|(listener, _)| listener).collect();
        self.lister = Some(lister);
        self.served_ports.extend(
            listeners.iter().map(|listener| listener.port).filter(|&port| self.plan.ports.carries_traffic(port)),
        );
        Some(listeners)
    }

    /// Looks at the connections, if that is wanted and due.
    pub fn look(&mut self) -> Option<Snapshot> {
        let began = self.origin.elapsed();
        if self.traffic.watch() == Watch::Learn {
            self.count_opens(began);
        }
        self.subscribe_as_wanted();
        if self.traffic.watch() == Watch::Off || began < self.next_look {
            return None;
        }
        self.read_closes();
        let is_empty = self.traffic.watch() == Watch::Learn && began < self.empty_until;
        let open = if is_empty { Ok(Vec::new()) } else { self.open_connections() };
        if !is_empty && open.as_ref().is_ok_and(Vec::is_empty) && self.foreign_opens.is_some() {
            self.empty_until = began + LONGEST_PAUSE;
        }
        let now = self.origin.elapsed();
        self.note_blindness(open.as_ref().err());
        self.has_seen |= open.is_ok();
        // A listing that failed says nothing of the work that was seen before it.
        if open.is_ok() || !self.has_seen {
            self.traffic.look(open.unwrap_or_default(), now);
        }

        // The lesser of two, as one look may simply have been descheduled.
        let cost = self.origin.elapsed().saturating_sub(began);
        let cost = cost.min(std::mem::replace(&mut self.last_cost, cost));
        let factor = if self.traffic.watch() == Watch::Learn { SERVING_PAUSE } else { STOPPING_PAUSE };
        self.next_look = now + (cost * factor).min(LONGEST_PAUSE);
        Some(self.outlook())
    }

    pub fn outlook(&self) -> Snapshot {
        let Snapshot { mut arrivals, mut work } = self.traffic.outlook();
        if let Some(reason) = self.blind {
            // Work that can't be listed just now is taken to go on. With no sock_diag at all, the wait is all there is.
            work = work.filter(|_| reason == WaitEnd::NoSockDiag && !self.has_seen).map(|_| Work::default());
            arrivals = Arrivals::Unseen(reason);
        }
        let Some(Proxy { ledger, .. }) = &self.proxy else { return Snapshot { arrivals, work } };
        if let Some(Work { in_flight, .. }) = &mut work {
            ledger.add_work_to(in_flight);
            if in_flight.is_empty() {
                *in_flight = self.undelivered.iter().collect();
            }
        }
        Snapshot { arrivals: arrivals.and(ledger.silence()), work }
    }

    /// Waits for a connection to close, and takes note of it.
    pub async fn hear_close(&mut self) {
        let Some(closes) = &mut self.closes else { return std::future::pending().await };
        let close = closes.next().await;
        self.note_close(close);
    }

    fn read_closes(&mut self) {
        for _ in 0..CLOSES_AT_ONCE {
            let Some(close) = self.closes.as_mut().and_then(Closes::try_next) else { return };
            self.note_close(close);
        }
        // The rest may be traffic.
        self.traffic.lost_closes(self.origin.elapsed());
    }

    fn note_close(&mut self, close: io::Result<Close>) {
        let now = self.origin.elapsed();
        match close {
            Ok(Close::Socket(socket)) if self.is_traffic(&socket) => self.traffic.closed(socket, now),
            Ok(Close::Socket(_)) => {}
            Ok(Close::Lost) => self.traffic.lost_closes(now),
            Err(_) => {
                self.traffic.lost_closes(now);
                self.closes = None;
            }
        }
    }

    fn subscribe_as_wanted(&mut self) {
        if !self.traffic.wants_closes() {
            self.closes = None;
        } else if self.closes.is_none() {
            // If this fails the rule is told that nobody listens, and gives that as its reason.
            self.closes = Closes::subscribe().ok();
        }
        self.traffic.set_listening(self.closes.is_some(), self.origin.elapsed());
    }

    fn count_opens(&mut self, now: Time) {
        let total = proc::passive_opens().ok().map(|opens| i128::from(opens) - i128::from(self.own.opens()));
        let opened =
            total.zip(std::mem::replace(&mut self.foreign_opens, total)).map_or(0, |(total, before)| total - before);
        if opened != 0 {
            self.empty_until = Time::ZERO;
        }
        self.traffic.counted(opened as f64, SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), now);
    }

    fn open_connections(&mut self) -> io::Result<Vec<Socket>> {
        let mut lister = self.take_lister()?;
        let (mut open, mut inodes, mut undelivered) = (Vec::new(), Vec::new(), Vec::new());
        lister.connections(|socket, inode| {
            if open.len() == MOST_CONNECTIONS {
                return Err(io::Error::new(
                    io::ErrorKind::QuotaExceeded,
                    format!("more than {MOST_CONNECTIONS} connections"),
                ));
            }
            if self.is_traffic(&socket) {
                open.push(socket);
                inodes.push(inode);
            } else if socket.queued && self.proxy.iter().any(|proxy| proxy.listen_ports.contains(&socket.local.port()))
            {
                undelivered.push(socket);
            }
            Ok(())
        })?;
        (self.lister, self.undelivered) = (Some(lister), undelivered);

        let needs_tie_break = self.traffic.watch() == Watch::Work && open.iter().any(Socket::is_tied);
        let overdue = if needs_tie_break { proc::reply_overdue() } else { HashSet::new() };
        for (socket, inode) in open.iter_mut().zip(inodes) {
            // Sockets that no process holds all have inode 0.
            socket.reply_overdue = inode != 0 && overdue.contains(&inode);
        }
        Ok(open)
    }

    /// The caller puts it back only after a listing that went well.
    fn take_lister(&mut self) -> io::Result<Lister> {
        self.lister.take().map_or_else(Lister::new, Ok)
    }

    fn is_traffic(&self, socket: &Socket) -> bool {
        // A listener that closes has no peer.
        socket.peer.port() != 0 && self.served_ports.contains(&socket.local.port()) && !self.own.made(socket)
    }

    fn note_blindness(&mut self, error: Option<&io::Error>) {
        let blind = error.map(|error| {
            if error.kind() == io::ErrorKind::QuotaExceeded { WaitEnd::TooManyConnections } else { WaitEnd::NoSockDiag }
        });
        if let Some(error) = error.filter(|_| self.blind != blind) {
            tracing::warn!("can't watch the pod's connections, so a stop will run to its limits: {error}");
        }
        self.blind = blind;
    }
}
