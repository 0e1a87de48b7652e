//! What the proxy's thread records, and the agent's loop reads.
//!
//! On a starved node the loop may be descheduled at any moment, and a lock that it holds then stops all traffic.
//! The counts therefore need no lock, the arrivals are locked only for a swap, and the open connections are
//! read only in a drain.

use super::{
    counts::{Counts, ErrorCounts},
    failure::{Failure, Fault},
};
use crate::{
    Time,
    traffic::{ProxiedArrivals, RequestKind, Shape, Work, classify::Class},
};
use lull_plan::ClientConnection;
use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};
use tokio::{sync::Notify, time::Instant};

#[derive(Clone)]
pub struct Ledger {
    origin: Instant,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    totals: Arc<Totals>,
    queue: Mutex<ProxiedArrivals>,
    batch_is_ready: Notify,
    open: Mutex<HashMap<u64, Arc<Client>>>,
}

#[derive(Default)]
struct Totals {
    admitted: AtomicU64,
    connections: AtomicUsize,
    in_flight: AtomicUsize,
    tunnels: AtomicUsize,
    arrivals: AtomicU64,
    refused: AtomicU64,
    failed_requests: AtomicU64,
    errors: [AtomicU64; Fault::ALL.len()],
}

/// One open connection of a client.
pub struct Client {
    pub peer: SocketAddr,
    pub app_port: u16,
    has_left: AtomicBool,
    in_flight: AtomicUsize,
    /// When it connected or last sent a request, in milliseconds of the agent's time.
    asked_at: AtomicU64,
    totals: Arc<Totals>,
}

/// Keeps a client's connection in the ledger until it is dropped.
pub struct Visit {
    ledger: Ledger,
    id: u64,
    client: Arc<Client>,
}

/// A drain waits until this is dropped.
#[must_use]
pub struct Hold(Arc<Client>);

/// A tunnel in which the app may have more to send. No drain waits for it.
#[must_use]
pub struct OpenTunnel(Arc<Totals>);

/// A request that has arrived.
#[must_use]
pub struct InFlight {
    pub hold: Hold,
    pub arrived: Time,
    /// The size of the request.
    pub request: u32,
}

impl Ledger {
    pub fn new(origin: Instant) -> Self {
        Self { origin, shared: Arc::default() }
    }

    pub fn instant(&self, time: Time) -> Instant {
        self.origin + time
    }

    pub fn admit(&self, peer: SocketAddr, app_port: u16) -> Visit {
        let totals = &self.shared.totals;
        let id = totals.admitted.fetch_add(1, Relaxed);
        totals.connections.fetch_add(1, Relaxed);
        let client = Arc::new(Client {
            peer,
            app_port,
            has_left: AtomicBool::new(false),
            in_flight: AtomicUsize::new(0),
            asked_at: AtomicU64::new(self.origin.elapsed().as_millis() as u64),
            totals: totals.clone(),
        });
        lock(&self.shared.open).insert(id, client.clone());
        Visit { ledger: self.clone(), id, client }
    }

    pub fn count_refusal(&self) {
        self.shared.totals.refused.fetch_add(1, Relaxed);
    }

    pub fn count_error(&self, fault: Fault) {
        self.shared.totals.errors[fault as usize].fetch_add(1, Relaxed);
    }

    pub fn count_failed_request(&self) {
        self.shared.totals.failed_requests.fetch_add(1, Relaxed);
    }

    /// The requests that the app has taken and not finished.
    pub fn failed_by_the_app(&self) -> u64 {
        self.shared.totals.failed_requests.load(Relaxed)
    }

    /// Logs a failure and counts it.
    pub fn report(&self, failure: &Failure) {
        failure.log();
        self.count_error(failure.fault);
    }

    /// The traffic that has arrived since the last call.
    pub fn take_arrivals(&self) -> ProxiedArrivals {
        std::mem::take(&mut lock(&self.shared.queue))
    }

    /// Resolves when `take_arrivals` should be called ahead of the next look. It is safe to cancel.
    pub async fn batch_is_ready(&self) {
        self.shared.batch_is_ready.notified().await;
    }

    /// Adds the connections that have something in flight. `kind_of` takes the time of a connection's last request.
    pub fn add_work_to(&self, work: &mut Work, kind_of: impl Fn(Time) -> RequestKind) {
        if self.shared.totals.in_flight.load(Relaxed) == 0 {
            return;
        }
        for client in lock(&self.shared.open).values() {
            if client.in_flight.load(Relaxed) > 0 {
                let asked_at = Time::from_millis(client.asked_at.load(Relaxed));
                work.add(ClientConnection { peer: client.peer, port: client.app_port }, kind_of(asked_at));
            }
        }
    }

    pub fn has_answers_to_pass(&self) -> bool {
        let Totals { in_flight, tunnels, .. } = &*self.shared.totals;
        in_flight.load(Relaxed) > 0 || tunnels.load(Relaxed) > 0
    }

    pub fn counts(&self) -> Counts {
        let totals = &self.shared.totals;
        Counts {
            connections: totals.connections.load(Relaxed),
            in_flight: totals.in_flight.load(Relaxed),
            arrivals: totals.arrivals.load(Relaxed),
            refused: totals.refused.load(Relaxed),
            errors: ErrorCounts(totals.errors.each_ref().map(|count| count.load(Relaxed))),
        }
    }

    fn record_arrival(&self, client: &Client, shape: Shape) -> Time {
        let mut queue = lock(&self.shared.queue);
        let now = self.origin.elapsed();
        queue.push_request(now, client.peer.ip(), client.app_port, shape);
        let is_batch = queue.has_just_filled_a_batch();
        drop(queue);
        if is_batch {
            self.shared.batch_is_ready.notify_one();
        }
        now
    }
}

impl Visit {
    pub fn peer(&self) -> SocketAddr {
        self.client.peer
    }

    /// Records an arrival. One that is not traffic neither prolongs the wait nor holds a drain.
    pub fn arrive(&self, class: Class, shape: Shape) -> Option<InFlight> {
        if !class.is_traffic() {
            self.note_other_call();
            return None;
        }
        let hold = self.hold();
        self.client.totals.arrivals.fetch_add(1, Relaxed);
        let arrived = self.ledger.record_arrival(&self.client, shape);
        self.client.asked_at.store(arrived.as_millis() as u64, Relaxed);
        Some(InFlight { hold, arrived, request: shape.request })
    }

    /// Notes a call that is no traffic. The rule must hear of it, since it may be one of the kubelet's probes, and since
    /// its caller will be refused when the port has closed.
    pub fn note_other_call(&self) {
        self.ledger.record_arrival(&self.client, Shape::default());
    }

    pub fn open_tunnel(&self) -> OpenTunnel {
        self.client.totals.tunnels.fetch_add(1, Relaxed);
        OpenTunnel(self.client.totals.clone())
    }

    /// Makes a drain wait without recording an arrival, for a connection that may be about to send a request.
    pub fn hold(&self) -> Hold {
        self.client.hold()
    }

    /// Notes that the client has closed its side, so the app may cut its answer short.
    pub fn leave(&self) {
        self.client.has_left.store(true, Relaxed);
    }
}

impl Client {
    pub fn hold(self: &Arc<Self>) -> Hold {
        self.in_flight.fetch_add(1, Relaxed);
        self.totals.in_flight.fetch_add(1, Relaxed);
        Hold(self.clone())
    }

    pub fn has_left(&self) -> bool {
        self.has_left.load(Relaxed)
    }
}

impl Hold {
    pub fn client(&self) -> &Arc<Client> {
        &self.0
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        lock(&self.ledger.shared.open).remove(&self.id);
        self.client.totals.connections.fetch_sub(1, Relaxed);
    }
}

impl Drop for OpenTunnel {
    fn drop(&mut self) {
        self.0.tunnels.fetch_sub(1, Relaxed);
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Relaxed);
        self.0.totals.in_flight.fetch_sub(1, Relaxed);
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    #[tokio::test(start_paused = true)]
    async fn the_loop_is_woken_long_before_the_queue_is_full_and_again_for_each_batch() {
        let ledger = Ledger::new(Instant::now());
        let visit = ledger.admit(([10, 0, 0, 2], 40_000).into(), 8080);
        for _ in 0..3 {
            let mut arrivals = 0;
            while ledger.batch_is_ready().now_or_never().is_none() {
                drop(visit.arrive(Class::Client, Shape { request: 100, answer: 0, is_scrape: false }));
                arrivals += 1;
                assert!(arrivals < ProxiedArrivals::CAPACITY / 10);
            }
            assert!(arrivals > 100, "the loop is woken too often");
            ledger.take_arrivals();
        }
    }
}
