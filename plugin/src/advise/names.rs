//! Finds the pod, workload or node of callers' addresses, as far as the user's rights allow.

use crate::{
    connection::Cluster,
    owners::Owners,
    workload::{items, text},
};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{ApiResource, ListParams};
use lull_admission::workload::{describe_pod, running_pods_at};
use lull_plan::Observation;
use serde::Deserialize;
use serde_json::Value;
use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    net::IpAddr,
};

pub struct Names<'a> {
    cluster: &'a Cluster,
    owners: &'a Owners,
    known: RefCell<HashMap<IpAddr, Option<String>>>,
    /// The pods of every namespace are known already, so no lookup would find more.
    knows_all_pods: bool,
}

impl<'a> Names<'a> {
    pub async fn new(cluster: &'a Cluster, pods: &[Value], owners: &'a Owners, knows_all_pods: bool) -> Self {
        let mut known = HashMap::new();
        for pod in pods {
            let name = Pod::deserialize(pod).ok().as_ref().and_then(|pod| describe(pod, owners));
            let addresses = items(&pod["status"]["podIPs"]).iter().filter_map(|entry| text(&entry["ip"]).parse().ok());
            known.extend(addresses.map(|address| (address, name.clone())));
        }
        let nodes = cluster.list(&ApiResource::erase::<Node>(&()), None, ListParams::default()).await;
        for node in nodes.unwrap_or_default() {
            let name = format!("node {}", text(&node["metadata"]["name"]));
            for address in addresses_of(&node) {
                known.entry(address).or_insert_with(|| Some(name.clone()));
            }
        }
        Self { cluster, owners, known: known.into(), knows_all_pods }
    }

    pub async fn of_callers(&self, seen: &Observation) -> BTreeMap<IpAddr, String> {
        let mut names = BTreeMap::new();
        for address in seen.callers.iter().map(|observed| observed.caller.address) {
            if let Some(name) = self.name_of(address).await {
                names.insert(address, name);
            }
        }
        names
    }

    async fn name_of(&self, address: IpAddr) -> Option<String> {
        if address.is_loopback() {
            return Some("this pod, or its mesh".into());
        }
        let known = self.known.borrow().get(&address).cloned();
        if known.is_some() || self.knows_all_pods {
            return known.flatten();
        }
        let pods = kube::Api::<Pod>::all(self.cluster.client.clone());
        let listed = self.cluster.call(pods.list(&running_pods_at(address))).await;
        let name = listed.ok().and_then(|listed| describe(listed.items.first()?, self.owners));
        self.known.borrow_mut().insert(address, name.clone());
        name
    }
}

fn describe(pod: &Pod, owners: &Owners) -> Option<String> {
    describe_pod(pod, &owners.of_metadata(&pod.metadata))
}

/// A node's own addresses, and the first two of its pods' range, from which most networks have it call them.
fn addresses_of(node: &Value) -> Vec<IpAddr> {
    let own = items(&node["status"]["addresses"]).iter().filter_map(|entry| text(&entry["address"]).parse().ok());
    let ranges = items(&node["spec"]["podCIDRs"]).iter().filter_map(|range| text(range).parse::<ipnet::IpNet>().ok());
    own.chain(ranges.flat_map(|range| [range.network()].into_iter().chain(range.hosts().take(1)))).collect()
}
