//! The controller of each ReplicaSet and Job, which is the link from a pod to its workload.

use crate::api::{self, mirror::Mirror};
use futures::StreamExt;
use k8s_openapi::api::{apps::v1::ReplicaSet, batch::v1::Job};
use kube::{Api, Client, Resource, ResourceExt, api::PartialObjectMeta, runtime::watcher};
use lull_admission::workload::{BuiltIn, Controller, WorkloadId};
use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// A ReplicaSet can be deleted while its pods still drain, so this many of the last to go are remembered.
const MOST_REMEMBERED: usize = 1024;

#[derive(Default)]
pub struct Intermediates {
    replica_sets: Mirror<Controller>,
    jobs: Mirror<Controller>,
    /// Each with its controller, and the latest first.
    deleted: Mutex<VecDeque<(WorkloadId, WorkloadId)>>,
}

impl Intermediates {
    /// Never returns.
    pub async fn follow(&self, client: &Client) {
        tokio::join!(
            self.follow_kind::<ReplicaSet>(client, &self.replica_sets),
            self.follow_kind::<Job>(client, &self.jobs)
        );
    }

    pub fn are_listed(&self) -> bool {
        self.replica_sets.revision() > 0 && self.jobs.revision() > 0
    }

    pub fn controller_of(&self, id: &WorkloadId) -> Controller {
        let mirror = if id.built_in() == Some(BuiltIn::Job) { &self.jobs } else { &self.replica_sets };
        if let Some(controller) = mirror.read().get(&id.namespace, &id.name) {
            return controller.clone();
        }
        let deleted = self.deleted();
        let found = deleted.iter().find(|(deleted, _)| deleted == id);
        found.map_or(Controller::Unknown, |(_, controller)| Controller::Is(controller.clone()))
    }

    async fn follow_kind<K>(&self, client: &Client, mirror: &Mirror<Controller>)
    where
        K: Resource<DynamicType = ()> + Clone + std::fmt::Debug + Send + 'static,
    {
        let watch = api::watch(Api::<PartialObjectMeta<K>>::all(client.clone()), watcher::Config::default());
        let mut changes = std::pin::pin!(watch);
        while let Some(change) = changes.next().await {
            if let watcher::Event::Delete(object) = &change
                && let Some(controller) = WorkloadId::controller_of(&object.metadata)
            {
                let id =
                    WorkloadId::new(&K::api_version(&()), &K::kind(&()), &controller.namespace, &object.name_any());
                let mut deleted = self.deleted();
                deleted.truncate(MOST_REMEMBERED - 1);
                deleted.push_front((id, controller));
            }
            mirror.apply(&change, |object| {
                Some(WorkloadId::controller_of(&object.metadata).map_or(Controller::None, Controller::Is))
            });
        }
    }

    fn deleted(&self) -> MutexGuard<'_, VecDeque<(WorkloadId, WorkloadId)>> {
        self.deleted.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
