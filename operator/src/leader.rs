//! A Lease picks the one replica that runs the controllers. Two may overlap for a moment, which does
//! no harm: a gate's write is tied to the pod's version, and an Event's name can be taken only once.

use crate::{api, metrics::METRICS};
use backon::BackoffBuilder;
use kube::Client;
use kube_lease_manager::{LeaseManager, LeaseManagerBuilder, LeaseManagerError};
use std::time::Duration;
use tokio::sync::watch;

const LEASE_SECONDS: u64 = 10;
const RENEWED_WITH_SECONDS_LEFT: u64 = 5;
const RELEASE_LIMIT: Duration = Duration::from_secs(3);

/// Runs `work` whenever this replica leads, until `stop` completes.
pub async fn lead(client: Client, name: &str, identity: &str, work: impl AsyncFn(), stop: impl Future) {
    let (announce, leading) = watch::channel(false);
    let mut election = Election { client, name, identity, manager: None };
    tokio::select! {
        () = election.campaign(&announce) => {}
        () = work_while_leading(work, leading) => {}
        _ = stop => {}
    }
    clear_leaders_metrics();
    election.release().await;
}

async fn work_while_leading(work: impl AsyncFn(), mut leading: watch::Receiver<bool>) {
    while leading.wait_for(|leads| *leads).await.is_ok() {
        tracing::info!("this replica leads");
        METRICS.leader.set(1);
        tokio::select! {
            () = work() => {}
            _ = leading.wait_for(|leads| !leads) => tracing::info!("this replica no longer leads"),
        }
        clear_leaders_metrics();
    }
}

fn clear_leaders_metrics() {
    METRICS.leader.set(0);
    METRICS.set_pods(None);
}

struct Election<'a> {
    client: Client,
    /// The Lease's name.
    name: &'a str,
    /// This replica's name in the Lease.
    identity: &'a str,
    /// This is `None` until the Lease is known to exist, since building a manager creates it.
    manager: Option<LeaseManager>,
}

impl Election<'_> {
    /// Announces whether this replica leads, for ever. While the API server is away the leader stays
    /// the leader, since no other replica can take over either.
    async fn campaign(&mut self, announce: &watch::Sender<bool>) {
        let mut delays = api::backoff().build();
        loop {
            match self.next_change().await {
                Ok(leads) => {
                    announce.send_replace(leads);
                    delays = api::backoff().build();
                }
                Err(error) => {
                    if matches!(error, LeaseManagerError::NonexistentLease(_)) {
                        self.manager = None;
                    }
                    api::note_failure("lease", &error);
                    tokio::time::sleep(delays.next().unwrap_or_default()).await;
                }
            }
        }
    }

    /// Returns whether this replica leads, once that has changed. A new manager begins as a follower.
    async fn next_change(&mut self) -> Result<bool, LeaseManagerError> {
        if let Some(manager) = &self.manager {
            return manager.changed().await;
        }
        let builder = LeaseManagerBuilder::new(self.client.clone(), self.name)
            .with_namespace(self.client.default_namespace())
            .with_identity(self.identity)
            .with_duration(LEASE_SECONDS)
            .with_grace(RENEWED_WITH_SECONDS_LEFT);
        self.manager = Some(builder.build().await?);
        tracing::debug!(lease = self.name, identity = self.identity, "joined the election");
        Ok(false)
    }

    /// Lets the next replica lead at once. If this fails, that one waits for the Lease to expire.
    async fn release(self) {
        let Some(manager) = self.manager else { return };
        match tokio::time::timeout(RELEASE_LIMIT, manager.release()).await {
            Ok(Ok(_)) => tracing::debug!("left the election"),
            Ok(Err(error)) => api::note_failure("lease", &error),
            Err(elapsed) => api::note_failure("lease", &elapsed),
        }
    }
}
