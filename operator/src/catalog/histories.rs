//! What each workload has learned from its stops. Only that is kept of a record, and nothing if it changes nothing.

use crate::api::{self, mirror::Mirror};
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject},
    runtime::watcher::Config,
};
use lull_admission::workload::WorkloadId;
use lull_crds::LagRecord;
use lull_history::{History, Stops};
use std::sync::Arc;

#[derive(Default)]
pub struct Histories(Mirror<Arc<History>>);

impl Histories {
    /// Never returns. Records are read untyped, so that one that is damaged can't fail the listing of all.
    pub async fn follow(&self, client: &Client) {
        let records = Api::all_with(client.clone(), &ApiResource::erase::<LagRecord>(&()));
        self.0.follow(api::watch(records, Config::default()), history_in).await;
    }

    pub fn revision(&self) -> u64 {
        self.0.revision()
    }

    pub fn of(&self, workload: &WorkloadId) -> Option<Arc<History>> {
        let history = self.0.read().get(&workload.namespace, &workload.record_name()).cloned();
        history.filter(|history| history.matters(Timestamp::now()))
    }
}

fn history_in(record: &DynamicObject) -> Option<Arc<History>> {
    let now = Timestamp::now();
    match Stops::read(&record.data["status"], now) {
        Ok(stops) => Some(History::of(&stops)).filter(|history| history.matters(now)).map(Arc::new),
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
