//! What each workload has learned from its stops. Only what can change a decision is kept of a record.

use crate::api::{self, mirror::Mirror};
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject},
    runtime::watcher::Config,
};
use lull_admission::workload::WorkloadId;
use lull_crds::{LagRecord, StopRecord};
use lull_history::{History, Stops};
use std::sync::Arc;

#[derive(Default)]
pub struct Histories(Mirror<Kept>);

#[derive(PartialEq)]
struct Kept {
    history: Option<Arc<History>>,
    taken_names: Option<TakenNames>,
}

/// The port names that a workload's proxy last took, and under which policy.
#[derive(Clone, PartialEq)]
pub struct TakenNames {
    pub policy: Option<String>,
    pub names: Vec<String>,
}

impl Histories {
    /// Never returns. Records are read untyped, so that one that is damaged can't fail the listing of all.
    pub async fn follow(&self, client: &Client) {
        let records = Api::all_with(client.clone(), &ApiResource::erase::<LagRecord>(&()));
        self.0.follow(api::watch(records, Config::default()), keep).await;
    }

    pub fn revision(&self) -> u64 {
        self.0.revision()
    }

    pub fn of(&self, workload: &WorkloadId) -> Option<Arc<History>> {
        let history = self.0.read().get(&workload.namespace, &workload.record_name())?.history.clone();
        history.filter(|history| history.matters(Timestamp::now()))
    }

    pub fn taken_names(&self, workload: &WorkloadId) -> Option<TakenNames> {
        self.0.read().get(&workload.namespace, &workload.record_name())?.taken_names.clone()
    }
}

fn keep(record: &DynamicObject) -> Option<Kept> {
    let now = Timestamp::now();
    match Stops::read(&record.data["status"], now) {
        Ok(stops) => {
            let history = Some(History::of(&stops)).filter(|history| history.matters(now)).map(Arc::new);
            let taken =
                |stop: &StopRecord| TakenNames { policy: stop.policy.clone(), names: stop.proxied_names.clone() };
            let taken_names = stops.last_proxied_by_name().map(taken);
            (history.is_some() || taken_names.is_some()).then_some(Kept { history, taken_names })
        }
        Err(damage) => {
            tracing::warn!(
                namespace = record.namespace(),
                name = record.name_any(),
                "a LagRecord is not used, as {damage}"
            );
            None
        }
    }
}
