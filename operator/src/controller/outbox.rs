//! Keeps the writes that the API server refused and tries them again, without holding up any other.

use crate::api::{self, CONCURRENCY, Outcome};
use backon::BackoffBuilder;
use futures::{StreamExt, stream};
use kube::Client;
use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Duration};
use tokio::time::Instant;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Jitter can double this.
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

pub trait Write {
    /// How long after its first refusal a write is given up. `None` means never.
    const GIVE_UP_AFTER: Option<Duration>;

    async fn send(&self, client: &Client) -> Outcome;
}

pub struct Outbox<W> {
    client: Client,
    /// The latest write for each key, while it is under way or refused.
    pending: RefCell<HashMap<String, Pending<W>>>,
}

struct Pending<W> {
    write: Rc<W>,
    first_refusal: Option<Instant>,
}

impl<W: Write> Outbox<W> {
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), pending: RefCell::default() }
    }

    /// Sends a write in place of any earlier one with this key, and returns the outcome of its first try.
    pub async fn send(&self, key: String, write: W) -> Outcome {
        let write = Rc::new(write);
        self.pending.borrow_mut().insert(key.clone(), Pending { write: write.clone(), first_refusal: None });
        self.attempt(&key, &write).await
    }

    pub fn cancel(&self, key: &str) {
        self.pending.borrow_mut().remove(key);
    }

    /// Never returns. The owner must poll this for as long as it sends.
    pub async fn retry_refused(&self) {
        let backoff = api::backoff().with_min_delay(SHORTEST_PAUSE).with_max_delay(LONGEST_PAUSE);
        let mut pauses = backoff.build();
        loop {
            tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
            let refused = self.refused();
            if refused.is_empty() {
                pauses = backoff.build();
                continue;
            }
            tracing::debug!(writes = refused.len(), "trying refused writes again");
            let retry = async |(key, write): (String, Rc<W>)| {
                self.attempt(&key, &write).await;
            };
            stream::iter(refused).for_each_concurrent(CONCURRENCY, retry).await;
        }
    }

    fn refused(&self) -> Vec<(String, Rc<W>)> {
        let pending = self.pending.borrow();
        let refused = pending.iter().filter(|(_, entry)| entry.first_refusal.is_some());
        refused.map(|(key, entry)| (key.clone(), entry.write.clone())).collect()
    }

    async fn attempt(&self, key: &str, write: &Rc<W>) -> Outcome {
        let outcome = write.send(&self.client).await;
        self.record(key, write, outcome);
        outcome
    }

    fn record(&self, key: &str, write: &Rc<W>, outcome: Outcome) {
        let mut pending = self.pending.borrow_mut();
        // The write may have been cancelled or replaced while it was under way.
        let Some(entry) = pending.get_mut(key).filter(|entry| Rc::ptr_eq(&entry.write, write)) else { return };
        if outcome != Outcome::Refused {
            pending.remove(key);
            return;
        }
        let refused_for = entry.first_refusal.get_or_insert_with(Instant::now).elapsed();
        if W::GIVE_UP_AFTER.is_some_and(|limit| refused_for >= limit) {
            tracing::warn!(key, "gave up a write that the API server keeps refusing");
            pending.remove(key);
        }
    }
}
