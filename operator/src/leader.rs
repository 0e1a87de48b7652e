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

/// Runs `work` whenever this replica leads, until `stop`.
pub async fn lead(client: Client, name: &str, identity: &str, work: impl AsyncFn(), stop: impl Future) {
    let (publish, mut leading) = watch::channel(false);
    let mut manager = None;
    let follow = async {
        loop {
            drop(leading.wait_for(|leads| *leads).await);
            tracing::info!("this replica leads");
            METRICS.leader.set(1);
            tokio::select! {
                () = work() => {}
                _ = leading.wait_for(|leads| !leads) => {}
            }
            resign();
        }
    };
    tokio::select! {
        () = campaign(&client, name, identity, &mut manager, &publish) => {}
        () = follow => {}
        _ = stop => {}
    }
    resign();
    if let Some(manager) = manager {
        // Otherwise it expires.
        drop(tokio::time::timeout(RELEASE_LIMIT, manager.release()).await);
    }
}

fn resign() {
    METRICS.leader.set(0);
    METRICS.set_pods(None);
}

/// While the API server is away the leader stays one, since no other can take over either.
async fn campaign(
    client: &Client,
    name: &str,
    identity: &str,
    manager: &mut Option<LeaseManager>,
    leading: &watch::Sender<bool>,
) {
    let mut delays = api::backoff().build();
    loop {
        let step = async {
            let Some(manager) = manager else {
                // It makes the Lease, so it is built again if that is deleted.
                let builder = LeaseManagerBuilder::new(client.clone(), name).with_namespace(client.default_namespace());
                let builder =
                    builder.with_identity(identity).with_duration(LEASE_SECONDS).with_grace(RENEWED_WITH_SECONDS_LEFT);
                *manager = Some(builder.build().await?);
                return Ok(false);
            };
            manager.changed().await
        };
        match step.await {
            Ok(leads) => (_, delays) = (leading.send_replace(leads), api::backoff().build()),
            Err(error) => {
                manager.take_if(|_| matches!(error, LeaseManagerError::NonexistentLease(_)));
                api::failed("lease", &error);
                tokio::time::sleep(delays.next().unwrap_or_default()).await;
            }
        }
    }
}
