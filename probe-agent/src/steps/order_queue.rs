//! Hands orders to whoever can carry them out beside the app: the step runner, the app's preStop
//! hook, or the wrapper.

use lull_hook_core::protocol::{Order, Outcome};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot, watch};

const CAPACITY: usize = 8;

/// An order that waits for its outcome.
pub struct PendingOrder {
    pub order: Order,
    pub limit: Duration,
    pub reply: oneshot::Sender<Outcome>,
}

#[derive(Debug, thiserror::Error)]
#[error("the app's container ended meanwhile")]
pub struct ContainerEnded;

#[derive(Clone, Default)]
pub struct OrderQueue {
    /// The way to whoever last took the queue over.
    taker: watch::Sender<Option<mpsc::Sender<PendingOrder>>>,
}

impl OrderQueue {
    /// Makes all later orders go to the caller.
    pub fn take_over(&self) -> mpsc::Receiver<PendingOrder> {
        let (sender, orders) = mpsc::channel(CAPACITY);
        self.taker.send_replace(Some(sender));
        orders
    }

    /// Waits without end for someone to take the order, so the caller must set a time limit.
    pub async fn run(&self, order: Order, limit: Duration) -> anyhow::Result<()> {
        let mut takers = self.taker.subscribe();
        let is_present = |taker: &Option<mpsc::Sender<_>>| taker.as_ref().is_some_and(|taker| !taker.is_closed());
        let taker = takers.wait_for(is_present).await?.clone().ok_or(ContainerEnded)?;

        let (reply, outcome) = oneshot::channel();
        taker.send(PendingOrder { order, limit, reply }).await.map_err(|_| ContainerEnded)?;
        let outcome = outcome.await.map_err(|_| ContainerEnded)?;
        Ok(outcome?)
    }
}
