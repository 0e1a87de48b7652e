//! Adds stops to a workload's `LagRecord`.

use crate::{
    api::{self, Outcome},
    catalog::Catalog,
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::OwnerReference, jiff::Timestamp};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
};
use lull_admission::workload::WorkloadId;
use lull_crds::{LagRecord, LagRecordSpec, StopRecord};
use lull_history::Stops;
use serde::Deserialize;
use serde_json::json;
use std::time::Duration;

/// It holds what has yet to be written, and no more than a record keeps.
pub struct RecordWrite {
    workload: WorkloadId,
    lags: LagRecordSpec,
    stops: Stops,
}

impl RecordWrite {
    pub fn new(workload: WorkloadId, stop: StopRecord) -> Self {
        let mut lags = LagRecordSpec { workload: workload.to_string(), lags_ms: Vec::new() };
        stop.lag_ms.into_iter().for_each(|lag| lags.add(Duration::from_millis(lag.into())));
        let mut stops = Stops::default();
        stops.add(stop);
        Self { workload, lags, stops }
    }

    pub(super) fn absorb(&mut self, mut earlier: Self) {
        earlier.lags.append(&self.lags);
        self.stops.all().iter().for_each(|stop| earlier.stops.add(stop.clone()));
        *self = earlier;
    }

    /// A record goes when its workload does, so a workload that the catalog lacks gets none.
    pub(super) async fn attempt(&mut self, client: &Client, catalog: &Catalog) -> Outcome {
        let Some(workload) = catalog.workloads.find(&self.workload) else { return Outcome::Gone };
        let resource = ApiResource::erase::<LagRecord>(&());
        let records = Api::namespaced_with(client.clone(), &self.workload.namespace, &resource);
        api::write("lag", self.add_to_stored(&records, workload.as_owner())).await
    }

    /// What is damaged in the stored record is written over.
    async fn add_to_stored(
        &mut self,
        records: &Api<DynamicObject>,
        owner: OwnerReference,
    ) -> kube::Result<DynamicObject> {
        let name = self.workload.record_name();
        let stored = records.get_opt(&name).await?.map(|stored| stored.data).unwrap_or_default();
        if stored.is_null() || !self.lags.lags_ms.is_empty() {
            let lags_ms = Vec::deserialize(&stored["spec"]["lagsMs"]).unwrap_or_default();
            let mut record = LagRecord::new(&name, LagRecordSpec { workload: self.lags.workload.clone(), lags_ms });
            record.spec.append(&self.lags);
            record.metadata.owner_references = Some(vec![owner]);
            records.patch(&name, &PatchParams::apply("lull-operator").force(), &Patch::Apply(record)).await?;
            // A stop is known by its UID, but another try would add its lag twice.
            self.lags.lags_ms.clear();
        }
        let mut stops = Stops::read(&stored["status"], Timestamp::now()).unwrap_or_default();
        self.stops.all().iter().for_each(|stop| stops.add(stop.clone()));
        let patch = Patch::Merge(json!({"status": {"stops": stops.all()}}));
        records.patch_status(&name, &PatchParams::default(), &patch).await
    }
}
