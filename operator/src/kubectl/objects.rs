//! The objects that bear on a pod's admission, from a cluster or from files.

use crate::{connection::Cluster, workload::text};
use anyhow::Context;
use k8s_openapi::api::core::v1::{LimitRange, Namespace, Service};
use kube::api::{ApiResource, ListParams};
use lull_crds::{GracefulPolicy, GracefulPolicySpec};
use lull_operator::{
    names::POLICY,
    opt_in::{Unusable, usable},
    pod::Pod,
    resolve::{Decision, Facts, Policy, Settings, minor_version, resolve},
};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};

#[derive(Default)]
pub struct Objects {
    /// By kind and namespace, and then by name. A later one replaces an earlier one, as in `kubectl apply`.
    stored: HashMap<(String, String), BTreeMap<String, Value>>,
    pub settings: Option<Settings>,
    minor_version: Option<u32>,
}

impl Objects {
    pub fn add(&mut self, object: Value) {
        let namespace = if object["kind"] == "Namespace" { "" } else { text(&object["metadata"]["namespace"]) };
        let key = (text(&object["kind"]).into(), namespace.into());
        self.stored.entry(key).or_default().insert(text(&object["metadata"]["name"]).into(), object);
    }

    /// Policies, namespaces and the chart's settings. `None` is every namespace.
    pub async fn fetch(cluster: &Cluster, namespace: Option<&str>) -> anyhow::Result<Self> {
        let policies = cluster.list(&ApiResource::erase::<GracefulPolicy>(&()), namespace, ListParams::default()).await;
        let namespaces = ApiResource::erase::<Namespace>(&());
        let mut found = policies.context("is Lull installed, and may you read its policies?")?;
        found.extend(match namespace {
            Some(name) => vec![json!(cluster.call(cluster.api(&namespaces, None).get(name)).await?)],
            None => cluster.list(&namespaces, None, ListParams::default().labels(POLICY)).await?,
        });
        let mut objects = Self { settings: cluster.settings().await, ..Self::default() };
        found.into_iter().for_each(|object| objects.add(object));
        Ok(objects)
    }

    /// Also what the webhook and the warnings need, in the cluster's one namespace.
    pub async fn fetch_all(cluster: &Cluster) -> anyhow::Result<Self> {
        let mut objects = Self::fetch(cluster, Some(&cluster.namespace)).await?;
        for resource in [ApiResource::erase::<LimitRange>(&()), ApiResource::erase::<Service>(&())] {
            cluster
                .list(&resource, Some(&cluster.namespace), ListParams::default())
                .await?
                .into_iter()
                .for_each(|object| objects.add(object));
        }
        objects.minor_version = minor_version(&cluster.call(cluster.client.apiserver_version()).await?.minor);
        Ok(objects)
    }

    pub fn all(&self, kind: &str, namespace: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.stored.get(&(kind.into(), namespace.into())).into_iter().flat_map(BTreeMap::values)
    }

    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<&Value> {
        self.stored.get(&(kind.into(), namespace.into()))?.get(name)
    }

    pub fn namespace_policy(&self, namespace: &str) -> Option<String> {
        let labelled = self.get("Namespace", "", namespace).filter(|_| namespace != "kube-system")?;
        labelled["metadata"]["labels"][POLICY].as_str().map(str::to_owned)
    }

    pub fn policy(&self, namespace: &str, name: &str) -> Result<Policy, Unusable> {
        usable(
            namespace,
            name,
            self.get("GracefulPolicy", namespace, name).map(|policy| GracefulPolicySpec::parse(&policy["spec"])),
        )
    }

    /// An error is why the pod would be refused.
    pub fn decide(&self, namespace: &str, name: &str, pod: &Pod, facts: &Facts) -> anyhow::Result<Decision> {
        resolve(&self.policy(namespace, name)?, pod, facts)
            .map_err(|refusal| anyhow::anyhow!("GracefulPolicy {name:?} doesn't fit: {refusal}"))
    }

    pub fn facts(&self, namespace: &str) -> anyhow::Result<Facts> {
        let limits =
            self.all("LimitRange", namespace).flat_map(|range| crate::workload::items(&range["spec"]["limits"]));
        let limit_ranges =
            limits.map(serde_path_to_error::deserialize).collect::<Result<_, _>>().context("a LimitRange")?;
        Ok(Facts {
            settings: self.settings.clone().unwrap_or_default(),
            limit_ranges,
            minor_version: self.minor_version,
        })
    }
}
