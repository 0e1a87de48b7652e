//! Adds lags to a workload's `LagRecord`.

use crate::{
    api::{self, Outcome},
    catalog::Catalog,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use lull_admission::workload::WorkloadId;
use lull_crds::{LagRecord, LagRecordSpec};
use std::time::Duration;

pub struct RecordWrite {
    workload: WorkloadId,
    /// The lags that have yet to be written. There are no more than a record keeps.
    new: LagRecordSpec,
}

impl RecordWrite {
    pub fn new(workload: WorkloadId, lag: Duration) -> Self {
        let mut new = LagRecordSpec { workload: workload.to_string(), lags_ms: Vec::new() };
        new.add(lag);
        Self { workload, new }
    }

    pub(super) fn absorb(&mut self, mut earlier: Self) {
        earlier.new.append(&self.new);
        self.new = earlier.new;
    }

    /// A record goes when its workload does, so a workload that the catalog lacks gets none.
    pub(super) async fn attempt(&self, client: &Client, catalog: &Catalog) -> Outcome {
        let Some(workload) = catalog.workloads.find(&self.workload) else { return Outcome::Gone };
        let records = Api::namespaced(client.clone(), &self.workload.namespace);
        api::write("lag", self.add_to_stored(&records, workload.as_owner())).await
    }

    async fn add_to_stored(&self, records: &Api<LagRecord>, owner: OwnerReference) -> kube::Result<LagRecord> {
        let name = self.workload.record_name();
        let stored = records.get_opt(&name).await?.map(|stored| stored.spec.lags_ms).unwrap_or_default();
        let mut record = LagRecord::new(&name, LagRecordSpec { workload: self.new.workload.clone(), lags_ms: stored });
        record.spec.append(&self.new);
        record.metadata.owner_references = Some(vec![owner]);
        records.patch(&name, &PatchParams::apply("lull-operator").force(), &Patch::Apply(record)).await
    }
}
