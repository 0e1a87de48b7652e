//! What the proxy counts, for the lull rule and /status.

use crate::{
    Time,
    traffic::{Arrival, Callers},
};
use lull_plan::{Sample, Silence};
use serde::Serialize;
use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};
use tokio::time::Instant;

#[derive(Clone)]
pub struct Ledger {
    origin: Instant,
    entries: Arc<Mutex<Entries>>,
}

#[derive(Default)]
struct Entries {
    callers: Callers,
    open: HashMap<u64, Weak<Ends>>,
    accepted: u64,
    arrivals: u64,
    refused: u64,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub connections: usize,
    /// Requests, streams and tunnels.
    pub in_flight: usize,
    pub arrivals: u64,
    /// Connections past the limit.
    pub refused: u64,
}

impl Counts {
    pub fn register(&self, metrics: &mut prometheus_client::registry::Registry) {
        use prometheus_client::metrics::{counter::ConstCounter, gauge::ConstGauge};
        let Self { connections, in_flight, arrivals, refused } = *self;
        metrics.register("connections", "Open connections of clients", ConstGauge::new(connections as u64));
        metrics.register("in_flight", "Requests, streams and tunnels", ConstGauge::new(in_flight as u64));
        metrics.register("arrivals", "Requests and tunnels, without listed paths", ConstCounter::new(arrivals));
        metrics.register("refused", "Connections past the limit", ConstCounter::new(refused));
    }
}

struct Ends {
    peer: SocketAddr,
    app_port: u16,
}

/// One client's connection, for as long as it is open.
pub struct Visit {
    ledger: Ledger,
    id: u64,
    ends: Arc<Ends>,
}

/// A drain waits until this is dropped. Each is one more owner of its connection's `Ends`.
#[must_use]
pub struct InFlight {
    _ends: Arc<Ends>,
}

impl Ledger {
    pub fn new(origin: Instant) -> Self {
        Self { origin, entries: Arc::default() }
    }

    pub fn instant(&self, time: Time) -> Instant {
        self.origin + time
    }

    pub fn admit(&self, peer: SocketAddr, app_port: u16) -> Visit {
        let (ends, mut entries) = (Arc::new(Ends { peer, app_port }), self.entries());
        entries.accepted += 1;
        let id = entries.accepted;
        entries.open.insert(id, Arc::downgrade(&ends));
        Visit { ledger: self.clone(), id, ends }
    }

    pub fn refuse(&self) {
        self.entries().refused += 1;
    }

    /// Of the caller that takes the longest to be sure of.
    pub fn silence(&self) -> Option<Silence> {
        let (mut entries, now) = (self.entries(), self.origin.elapsed());
        entries.callers.forget(now);
        entries.callers.slowest(None, now)
    }

    pub fn add_work_to(&self, in_flight: &mut Sample) {
        for ends in self.entries().open.values().filter(|ends| ends.strong_count() > 1).filter_map(Weak::upgrade) {
            in_flight.add(format_args!("{} to :{}", ends.peer, ends.app_port));
        }
    }

    pub fn counts(&self) -> Counts {
        let Entries { ref open, arrivals, refused, .. } = *self.entries();
        let in_flight = open.values().map(|ends| ends.strong_count().saturating_sub(1)).sum();
        Counts { connections: open.len(), in_flight, arrivals, refused }
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Visit {
    pub fn peer(&self) -> SocketAddr {
        self.ends.peer
    }

    /// Traffic has come.
    pub fn arrive(&self) -> InFlight {
        let mut entries = self.ledger.entries();
        entries.arrivals += 1;
        let arrival = Arrival { at: self.ledger.origin.elapsed(), caller: self.peer().ip(), brief: false };
        entries.callers.arrive(arrival, None);
        self.hold()
    }

    /// Traffic may be about to.
    pub fn hold(&self) -> InFlight {
        InFlight { _ends: self.ends.clone() }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.ledger.entries().open.remove(&self.id);
    }
}
