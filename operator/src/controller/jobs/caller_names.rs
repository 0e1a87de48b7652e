//! Names the pods or nodes that have callers' addresses.

use crate::catalog::Catalog;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client};
use lull_admission::workload::{describe_pod, running_pods_at};
use std::{cell::RefCell, collections::HashMap, net::IpAddr, time::Duration};
use tokio::time::{Instant, timeout};

/// An Event without names is better than a late one.
const LOOKUP_LIMIT: Duration = Duration::from_secs(1);
/// The pods of a rollout have the same callers. An address can pass to another pod, so a name is not kept for long.
const MEMORY: Duration = Duration::from_secs(30);

pub struct CallerNames<'a> {
    pods: Api<Pod>,
    catalog: &'a Catalog,
    recent: RefCell<HashMap<IpAddr, (Instant, Option<String>)>>,
}

impl<'a> CallerNames<'a> {
    pub fn new(client: &Client, catalog: &'a Catalog) -> Self {
        Self { pods: Api::all(client.clone()), catalog, recent: RefCell::default() }
    }

    pub async fn name_of(&self, address: IpAddr) -> Option<String> {
        self.recent.borrow_mut().retain(|_, (found, _)| found.elapsed() < MEMORY);
        if let Some((_, name)) = self.recent.borrow().get(&address) {
            return name.clone();
        }
        let name = self.look_up(address).await;
        self.recent.borrow_mut().insert(address, (Instant::now(), name.clone()));
        name
    }

    async fn look_up(&self, address: IpAddr) -> Option<String> {
        let listed = timeout(LOOKUP_LIMIT, self.pods.list(&running_pods_at(address))).await.ok()?.ok()?;
        let pod = listed.items.first()?;
        describe_pod(pod, &self.catalog.workload_of(&pod.metadata))
    }
}
