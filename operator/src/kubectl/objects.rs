//! The objects that bear on a pod's admission, from a cluster or from files.

use crate::{
    autoscaler,
    connection::{Chart, Cluster, describe},
    workload::{items, text},
};
use anyhow::Context;
use k8s_openapi::api::{
    autoscaling::v2::HorizontalPodAutoscaler,
    core::v1::{LimitRange, Namespace, Service},
};
use kube::api::{ApiResource, ListParams};
use lull_crds::{GracefulPolicy, GracefulPolicySpec};
use lull_operator::{
    admit::{Admission, PolicyState, admit},
    names::POLICY,
    opt_in::{Unusable, namespace_can_opt_in, usable},
    pod::Pod,
    resolve::{Facts, Injection, Policy, Revision, Settings, minor_version},
};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};

#[derive(Default)]
pub struct Objects {
    /// The objects by kind and namespace, and then by name. A later one replaces an earlier one, as in `kubectl apply`.
    stored: HashMap<(String, String), BTreeMap<String, Value>>,
    /// `None` if the chart's values can't be read.
    chart: Option<Chart>,
    minor_version: Option<u32>,
}

impl Objects {
    pub fn from_files(read: &[Value]) -> Self {
        let mut objects = Self::default();
        objects.add_all(read.to_vec());
        objects
    }

    fn add_all(&mut self, objects: Vec<Value>) {
        for object in objects {
            self.add(object);
        }
    }

    fn add(&mut self, object: Value) {
        let namespace = if object["kind"] == "Namespace" { "" } else { text(&object["metadata"]["namespace"]) };
        let key = (text(&object["kind"]).into(), namespace.into());
        self.stored.entry(key).or_default().insert(text(&object["metadata"]["name"]).into(), object);
    }

    /// Fetches all that decides whether a pod is injected, skipped or refused. `None` is every namespace.
    pub async fn fetch(cluster: &Cluster, namespace: Option<&str>) -> anyhow::Result<Self> {
        let policies = cluster.list(&ApiResource::erase::<GracefulPolicy>(&()), namespace, ListParams::default()).await;
        let namespaces = ApiResource::erase::<Namespace>(&());
        let mut found = policies.context("is Lull installed, and may you read its policies?")?;
        found.extend(match namespace {
            Some(name) => vec![json!(cluster.call(cluster.api(&namespaces, None).get(name)).await?)],
            None => cluster.list(&namespaces, None, ListParams::default().labels(POLICY)).await?,
        });
        let mut objects = Self { chart: cluster.chart().await, ..Self::default() };
        objects.add_all(found);
        // These decide no admission, so a user who may not list them still gets the rest.
        for resource in [ApiResource::erase::<LimitRange>(&()), ApiResource::erase::<HorizontalPodAutoscaler>(&())] {
            match cluster.list(&resource, namespace, ListParams::default()).await {
                Ok(listed) => objects.add_all(listed),
                Err(error) => eprintln!("warning: {} are left out: {}", resource.plural, describe(&error)),
            }
        }
        objects.minor_version = minor_version(&cluster.call(cluster.client.apiserver_version()).await?.minor);
        Ok(objects)
    }

    /// Fetches that for the cluster's one namespace, and also its Services.
    pub async fn fetch_all(cluster: &Cluster) -> anyhow::Result<Self> {
        let namespace = Some(cluster.namespace.as_str());
        let mut objects = Self::fetch(cluster, namespace).await?;
        objects.add_all(cluster.list(&ApiResource::erase::<Service>(&()), namespace, ListParams::default()).await?);
        Ok(objects)
    }

    pub fn all(&self, kind: &str, namespace: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.stored.get(&(kind.into(), namespace.into())).into_iter().flat_map(BTreeMap::values)
    }

    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<&Value> {
        self.stored.get(&(kind.into(), namespace.into()))?.get(name)
    }

    /// The policy name in the namespace's label.
    pub fn namespace_policy(&self, namespace: &str) -> Option<String> {
        if !namespace_can_opt_in(namespace) {
            return None;
        }
        self.get("Namespace", "", namespace)?["metadata"]["labels"][POLICY].as_str().map(str::to_owned)
    }

    fn policy(&self, namespace: &str, name: &str) -> Result<Policy, Unusable> {
        let stored = self.get("GracefulPolicy", namespace, name);
        usable(namespace, name, stored.map(|policy| GracefulPolicySpec::parse(&policy["spec"])))
    }

    fn settings(&self) -> Settings {
        self.chart.as_ref().map(|chart| chart.settings.clone()).unwrap_or_default()
    }

    /// What the webhook would do with a pod that names this policy.
    pub fn admit(&self, namespace: &str, policy: &str, pod: &Pod, facts: &Facts) -> Admission {
        let missing_policy = self.chart.as_ref().map(|chart| chart.missing_policy).unwrap_or_default();
        admit(self.policy(namespace, policy), pod, facts, missing_policy)
    }

    pub fn autoscaler_warnings(&self, workload: &Value, pod: &Pod, injection: &Injection) -> Vec<String> {
        let autoscalers = self.all("HorizontalPodAutoscaler", text(&workload["metadata"]["namespace"]));
        autoscaler::warnings(autoscalers, workload, pod, injection)
    }

    pub fn policy_state(&self, namespace: &str, name: &str) -> PolicyState {
        PolicyState::of(self.policy(namespace, name), &self.settings())
    }

    /// Whether a new pod would get this revision. Settings that can't be read are taken to be unchanged.
    pub fn is_current(&self, namespace: &str, had: &Revision) -> bool {
        let PolicyState::Enabled(now) = self.policy_state(namespace, &had.policy) else { return false };
        now.spec == had.spec && (self.chart.is_none() || now.settings == had.settings)
    }

    pub fn facts(&self, namespace: &str) -> anyhow::Result<Facts> {
        let limits = self.all("LimitRange", namespace).flat_map(|range| items(&range["spec"]["limits"]));
        let limit_ranges =
            limits.map(serde_path_to_error::deserialize).collect::<Result<_, _>>().context("a LimitRange")?;
        Ok(Facts { settings: self.settings(), limit_ranges, minor_version: self.minor_version, ..Facts::default() })
    }
}
