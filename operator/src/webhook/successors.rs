//! Asks a pod's workload whether the pod has a successor. In any doubt it has, and so keeps the usual limits.

use kube::{Api, Client, api::DynamicObject};
use lull_admission::workload::{WorkloadId, lone_pod};
use lull_resolve::LonePod;
use serde_json::json;
use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};
use tokio::time::{Instant, timeout};

/// A slow API server must not keep a pod from starting.
const LOOKUP_LIMIT: Duration = Duration::from_secs(1);
/// A large workload that rolls is read once in this long, and not once for each pod.
const MEMORY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Successors {
    /// When each workload was found to have successors. The opposite is never kept, as it shortens limits.
    not_lone: Mutex<HashMap<WorkloadId, Instant>>,
}

impl Successors {
    /// The catalog may not have heard of a scaling that this pod is a part of, so the workload is read anew.
    pub async fn lone_pod(&self, client: &Client, workload: WorkloadId) -> Option<LonePod> {
        if !workload.may_have_lone_pod() || self.recent().contains_key(&workload) {
            return None;
        }
        let resource = workload.built_in()?.resource();
        let workloads = Api::<DynamicObject>::namespaced_with(client.clone(), &workload.namespace, &resource);
        let read = async { anyhow::Ok(timeout(LOOKUP_LIMIT, workloads.get_opt(&workload.name)).await??) };
        let lone = match read.await {
            Ok(object) => lone_pod(&json!(object)),
            Err(error) => {
                let namespace = &workload.namespace;
                tracing::warn!(namespace, "can't read {workload}, so its pod gets the usual limits: {error}");
                None
            }
        };
        if lone.is_none() {
            self.recent().insert(workload, Instant::now());
        }
        lone
    }

    fn recent(&self) -> MutexGuard<'_, HashMap<WorkloadId, Instant>> {
        let mut not_lone = self.not_lone.lock().unwrap_or_else(PoisonError::into_inner);
        not_lone.retain(|_, found| found.elapsed() < MEMORY);
        not_lone
    }
}
