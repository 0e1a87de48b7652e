//! Asks a pod's workload whether the pod has a successor. In any doubt it has, and so keeps the usual limits.

use crate::{
    lone_pod::{self, Owner},
    opt_in::check_name,
};
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
};
use lull_resolve::LonePod;
use serde_json::{Value, json};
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

/// A workload's kind, namespace and name.
type Key = (String, String, String);

#[derive(Default)]
pub struct Owners {
    /// When each workload was found to have successors. The opposite is never kept, as it shortens limits.
    not_lone: Mutex<HashMap<Key, Instant>>,
}

impl Owners {
    pub async fn lone_pod(&self, client: &Client, namespace: &str, pod: &Value) -> Option<LonePod> {
        let (resource, name) = match lone_pod::owner(pod)? {
            Owner::StatefulSet(name) => (ApiResource::erase::<StatefulSet>(&()), name),
            Owner::Deployment(name) => (ApiResource::erase::<Deployment>(&()), name),
        };
        // The name is a user's text, and goes into a URL.
        check_name(name).ok()?;
        let key = (resource.kind.clone(), namespace.to_owned(), name.to_owned());
        if self.recent().contains_key(&key) {
            return None;
        }

        let workloads = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
        let read = async { anyhow::Ok(timeout(LOOKUP_LIMIT, workloads.get_opt(name)).await??) };
        let lone = match read.await {
            Ok(workload) => lone_pod::of(&json!(workload)),
            Err(error) => {
                tracing::warn!(
                    namespace,
                    name,
                    "can't read a pod's {}, so it gets the usual limits: {error}",
                    resource.kind
                );
                None
            }
        };
        if lone.is_none() {
            self.recent().insert(key, Instant::now());
        }
        lone
    }

    fn recent(&self) -> MutexGuard<'_, HashMap<Key, Instant>> {
        let mut not_lone = self.not_lone.lock().unwrap_or_else(PoisonError::into_inner);
        not_lone.retain(|_, found| found.elapsed() < MEMORY);
        not_lone
    }
}
