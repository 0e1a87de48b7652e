//! A Lease picks the one replica that runs the controllers. Two may overlap for a moment. A gate's write is tied
//! to the pod's version, and an Event's name can be taken only once, so at worst a record gets one lag twice.

mod candidate;
#[cfg(test)]
mod tests;

use crate::{api, metrics::METRICS};
use candidate::{Candidate, LEASE_DURATION, LOOK_PAUSE, Move};
use k8s_openapi::{
    api::coordination::v1::Lease,
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
    jiff::Timestamp,
};
use kube::{
    Api, Client,
    api::{Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};
use std::time::Duration;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

/// A leader whose call hangs must have time for another before its Lease is taken.
const LOOK_LIMIT: Duration = Duration::from_secs(5);
const RELEASE_LIMIT: Duration = Duration::from_secs(3);

/// Runs `work` whenever this replica leads, until `stop` completes. `name` is the Lease's.
pub async fn lead(client: &Client, name: &str, identity: &str, work: impl AsyncFn(), stop: impl Future) {
    let (announce, leading) = watch::channel(false);
    let election = Election { leases: Api::default_namespaced(client.clone()), name, identity };
    tokio::select! {
        () = election.campaign(&announce) => {}
        () = work_while_leading(work, leading) => {}
        _ = stop => {}
    }
    METRICS.stop_leading();
    // If this fails, the next leader waits for the Lease to expire.
    within(RELEASE_LIMIT, election.release()).await;
}

async fn work_while_leading(work: impl AsyncFn(), mut leading: watch::Receiver<bool>) {
    while leading.wait_for(|leads| *leads).await.is_ok() {
        tracing::info!("this replica leads");
        METRICS.leader.set(1);
        tokio::select! {
            () = work() => {}
            _ = leading.wait_for(|leads| !leads) => tracing::info!("this replica no longer leads"),
        }
        METRICS.stop_leading();
    }
}

/// Returns `None` if the calls fail or run out of time.
async fn within<T>(limit: Duration, calls: impl Future<Output = kube::Result<T>>) -> Option<T> {
    match timeout(limit, calls).await {
        Ok(Ok(value)) => return Some(value),
        // Another replica wrote first, which the next look will show.
        Ok(Err(kube::Error::Api(status))) if status.code == 409 => {}
        Ok(Err(error)) => api::note_failure("lease", &error),
        Err(elapsed) => api::note_failure("lease", &elapsed),
    }
    None
}

struct Election<'a> {
    leases: Api<Lease>,
    name: &'a str,
    /// This replica's name in the Lease.
    identity: &'a str,
}

impl Election<'_> {
    /// Announces whether this replica leads, for ever. While the API server is away the leader stays
    /// the leader, since no other replica can take over either.
    async fn campaign(&self, announce: &watch::Sender<bool>) {
        let mut candidate = Candidate::default();
        loop {
            if let Some(leads) = within(LOOK_LIMIT, self.look(&mut candidate)).await {
                announce.send_replace(leads);
            }
            sleep(LOOK_PAUSE).await;
        }
    }

    /// Returns whether this replica holds the Lease afterwards.
    async fn look(&self, candidate: &mut Candidate) -> kube::Result<bool> {
        let lease = match self.leases.get_opt(self.name).await? {
            Some(lease) => lease,
            None => self.create().await?,
        };
        let spec = lease.spec.clone().unwrap_or_default();
        let now = MicroTime(Timestamp::now());
        let change = match candidate.look(&spec, self.identity) {
            Move::Follow => return Ok(false),
            Move::Renew => json!({"renewTime": now}),
            Move::Take => {
                tracing::info!(from = spec.holder_identity, "taking the Lease");
                json!({
                    "holderIdentity": self.identity,
                    "leaseDurationSeconds": LEASE_DURATION.as_secs(),
                    "acquireTime": now,
                    "renewTime": now,
                })
            }
        };
        self.change(&lease, &change).await?;
        Ok(true)
    }

    async fn create(&self) -> kube::Result<Lease> {
        let metadata = ObjectMeta { name: Some(self.name.into()), ..ObjectMeta::default() };
        self.leases.create(&PostParams::default(), &Lease { metadata, spec: None }).await
    }

    /// Lets the next replica lead at once.
    async fn release(&self) -> kube::Result<()> {
        let Some(lease) = self.leases.get_opt(self.name).await? else { return Ok(()) };
        if lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()) != Some(self.identity) {
            return Ok(());
        }
        self.change(&lease, &json!({"holderIdentity": null, "acquireTime": null, "renewTime": null})).await
    }

    /// The change is tied to the version that was read, so of two replicas only one takes a Lease.
    async fn change(&self, lease: &Lease, spec: &Value) -> kube::Result<()> {
        let patch = json!({"metadata": {"resourceVersion": lease.metadata.resource_version}, "spec": spec});
        self.leases.patch(self.name, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)
    }
}
