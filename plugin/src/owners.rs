//! Which workload each pod belongs to.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use lull_admission::workload::{Controller, WorkloadId};
use serde::Deserialize;
use serde_json::Value;
use std::collections::HashMap;

/// The controllers of the ReplicaSets and Jobs that have been read.
#[derive(Default)]
pub struct Owners(HashMap<WorkloadId, Controller>);

impl Owners {
    pub fn add(&mut self, intermediate: &Value) {
        self.0.insert(
            WorkloadId::of_object(intermediate),
            controller(intermediate).map_or(Controller::None, Controller::Is),
        );
    }

    pub fn of_pod(&self, pod: &Value) -> WorkloadId {
        self.of_metadata(&metadata(pod))
    }

    pub fn of_metadata(&self, pod: &ObjectMeta) -> WorkloadId {
        WorkloadId::of_pod(pod, |id| self.0.get(id).cloned().unwrap_or(Controller::Unknown))
    }

    pub fn belongs_to(&self, pod: &Value, workload: &Value) -> bool {
        self.of_pod(pod) == WorkloadId::of_object(workload)
    }

    /// The pod's ReplicaSet or Job, if that has yet to be read.
    pub fn unread(&self, pod: &Value) -> Option<WorkloadId> {
        controller(pod).filter(|id| id.is_intermediate() && !self.0.contains_key(id))
    }
}

pub fn controller(object: &Value) -> Option<WorkloadId> {
    WorkloadId::controller_of(&metadata(object))
}

fn metadata(object: &Value) -> ObjectMeta {
    ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default()
}
