//! The objects that bear on a pod's admission, from a cluster or from files.

use crate::{
    autoscaler,
    connection::{Cluster, describe, is_not_found},
    workload::{items, text},
};
use anyhow::Context;
use k8s_openapi::api::{
    autoscaling::v2::HorizontalPodAutoscaler,
    core::v1::{LimitRange, Namespace, Service},
    networking::v1::{NetworkPolicy, NetworkPolicySpec},
};
use kube::api::{ApiResource, ListParams};
use lull_crds::{GracefulPolicySpec, LagRecord, LagRecordSpec, Scope};
use lull_operator::{
    admit::{Admission, PolicyState, admit},
    chart::Chart,
    names::POLICY,
    network_policy,
    opt_in::{Unusable, namespace_can_opt_in, policy_name, usable},
    pod::Pod,
    resolve::{Facts, Injection, Policy, Revision, minor_version},
};
use lull_plan::Plan;
use serde::Deserialize;
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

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

    pub fn add_all(&mut self, objects: Vec<Value>) {
        for object in objects {
            self.add(object);
        }
    }

    fn add(&mut self, object: Value) {
        let is_in_no_namespace = object["kind"] == "Namespace" || object["kind"] == Scope::Cluster.kind();
        let namespace = if is_in_no_namespace { "" } else { text(&object["metadata"]["namespace"]) };
        let key = (text(&object["kind"]).into(), namespace.into());
        self.stored.entry(key).or_default().insert(text(&object["metadata"]["name"]).into(), object);
    }

    /// Fetches all that decides whether a pod is injected, skipped or refused. `None` is every namespace.
    pub async fn fetch(cluster: &Cluster, namespace: Option<&str>) -> anyhow::Result<Self> {
        let mut found = Vec::new();
        for (scope, within) in [(Scope::Namespace, namespace), (Scope::Cluster, None)] {
            found.extend(
                list_if_defined(cluster, &scope.resource(), within).await.context("may you read Lull's policies?")?,
            );
        }
        let namespaces = ApiResource::erase::<Namespace>(&());
        found.extend(match namespace {
            Some(name) => vec![json!(cluster.call(cluster.api(&namespaces, None).get(name)).await?)],
            None => cluster.list(&namespaces, None, ListParams::default().labels(POLICY)).await?,
        });
        let mut objects = Self { chart: cluster.chart().await, ..Self::default() };
        objects.add_all(found);
        // These decide no admission, so a user who may not list them still gets the rest.
        for resource in [
            ApiResource::erase::<LimitRange>(&()),
            ApiResource::erase::<HorizontalPodAutoscaler>(&()),
            ApiResource::erase::<LagRecord>(&()),
            ApiResource::erase::<NetworkPolicy>(&()),
        ] {
            match list_if_defined(cluster, &resource, namespace).await {
                Ok(listed) => objects.add_all(listed),
                Err(error) => eprintln!("warning: {} are left out: {}", resource.plural, describe(&error)),
            }
        }
        objects.minor_version = minor_version(&cluster.call(cluster.client.apiserver_version()).await?.minor);
        Ok(objects)
    }

    /// Fetches that, and also the Services.
    pub async fn fetch_all(cluster: &Cluster, namespace: Option<&str>) -> anyhow::Result<Self> {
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

    /// The name of the policy that a pod or a template has opted in to.
    pub fn policy_name(&self, namespace: &str, pod: &Value) -> Option<String> {
        let on_pod = pod["metadata"]["annotations"][POLICY].as_str().map(str::to_owned);
        policy_name(on_pod.as_ref(), self.namespace_policy(namespace).as_ref()).map(str::to_owned)
    }

    /// The namespace's policy of this name, else the cluster's.
    fn stored_policy(&self, namespace: &str, name: &str) -> Option<(Scope, &Value)> {
        let homes = [(Scope::Namespace, namespace), (Scope::Cluster, "")];
        homes.into_iter().find_map(|(scope, home)| Some((scope, self.get(scope.kind(), home, name)?)))
    }

    /// `None` if no policy has this name.
    pub fn scope_of(&self, namespace: &str, name: &str) -> Option<Scope> {
        self.stored_policy(namespace, name).map(|(scope, _)| scope)
    }

    pub fn policy(&self, namespace: &str, name: &str) -> (Scope, Result<Policy, Unusable>) {
        let (scope, stored) = self.stored_policy(namespace, name).unzip();
        let spec = stored.map(|policy| GracefulPolicySpec::parse(&policy["spec"]));
        (scope.unwrap_or_default(), usable(namespace, name, spec))
    }

    /// The longest that a workload's last stops have gone on getting requests.
    pub fn lag(&self, namespace: &str, workload: &str) -> Option<Duration> {
        let name = LagRecordSpec { workload: workload.into(), lags_ms: Vec::new() }.name();
        LagRecordSpec::deserialize(&self.get("LagRecord", namespace, &name)?["spec"]).ok()?.longest()
    }

    pub fn agent_image(&self) -> Option<String> {
        Some(self.chart.as_ref()?.settings.agent_image.clone())
    }

    fn chart(&self) -> Chart {
        self.chart.clone().unwrap_or_default()
    }

    /// What the webhook would do with a pod that names this policy.
    pub fn admit(&self, namespace: &str, name: &str, pod: &Pod, facts: &Facts) -> Admission {
        let (policy_scope, policy) = self.policy(namespace, name);
        admit(policy, pod, &Facts { policy_scope, ..facts.clone() }, self.chart().missing_policy)
    }

    pub fn autoscaler_warnings(&self, workload: &Value, pod: &Pod, injection: &Injection) -> Vec<String> {
        let autoscalers = self.all("HorizontalPodAutoscaler", text(&workload["metadata"]["namespace"]));
        autoscaler::warnings(autoscalers, workload, pod, injection)
    }

    /// `pod` may be a template. `plan` is the one that it would get.
    pub fn network_policy_warnings(&self, namespace: &str, pod: &Value, plan: &Plan) -> anyhow::Result<Vec<String>> {
        if plan.proxy.is_empty() {
            return Ok(Vec::new());
        }
        let mut specs: Vec<(&str, NetworkPolicySpec)> = Vec::new();
        // Calico has a kind of the same name.
        for policy in self.all("NetworkPolicy", namespace).filter(|it| it["apiVersion"] == "networking.k8s.io/v1") {
            let name = text(&policy["metadata"]["name"]);
            let spec: Option<NetworkPolicySpec> =
                serde_path_to_error::deserialize(&policy["spec"]).with_context(|| format!("networkpolicy/{name}"))?;
            specs.push((name, spec.unwrap_or_default()));
        }
        let labels = BTreeMap::deserialize(&pod["metadata"]["labels"]).unwrap_or_default();
        let shut_out =
            network_policy::shut_out(specs.iter().map(|(name, spec)| (*name, spec)), namespace, &labels, &plan.proxy);
        Ok(shut_out.iter().map(ToString::to_string).collect())
    }

    pub fn policy_state(&self, namespace: &str, name: &str) -> PolicyState {
        PolicyState::of(self.policy(namespace, name).1, &self.chart().settings)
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
        Ok(Facts { limit_ranges, minor_version: self.minor_version, ..self.chart().facts() })
    }
}

/// A cluster without Lull, or with an older one, lacks some kinds. It then has none of their objects.
async fn list_if_defined(
    cluster: &Cluster,
    resource: &ApiResource,
    namespace: Option<&str>,
) -> anyhow::Result<Vec<Value>> {
    match cluster.list(resource, namespace, ListParams::default()).await {
        Err(error) if is_not_found(&error) => Ok(Vec::new()),
        listed => listed,
    }
}
