//! Hands orders to whichever hook is in the app's container now.

use crate::protocol::Order;
use anyhow::anyhow;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot, watch};

pub struct Errand {
    pub order: Order,
    pub limit: Duration,
    pub outcome: oneshot::Sender<Result<(), String>>,
}

#[derive(Debug, thiserror::Error)]
#[error("the app's container ended meanwhile")]
pub struct ContainerEnded;

#[derive(Clone, Default)]
pub struct Runner(watch::Sender<Option<mpsc::Sender<Errand>>>);

impl Runner {
    /// From now on, errands go to the caller.
    pub fn attach(&self) -> mpsc::Receiver<Errand> {
        let (sender, errands) = mpsc::channel(8);
        self.0.send_replace(Some(sender));
        errands
    }

    /// Waits for a hook for as long as the caller does.
    pub async fn run(&self, order: Order, limit: Duration) -> anyhow::Result<()> {
        let mut hooks = self.0.subscribe();
        let hook = hooks
            .wait_for(|hook| hook.as_ref().is_some_and(|hook| !hook.is_closed()))
            .await?
            .clone()
            .ok_or(ContainerEnded)?;
        let (outcome, ended) = oneshot::channel();
        hook.send(Errand { order, limit, outcome }).await.map_err(|_| ContainerEnded)?;
        ended.await.map_err(|_| ContainerEnded)?.map_err(|problem| anyhow!(problem))
    }
}
