//! The objects that bear on a pod's admission, from a cluster or from files.

use crate::{
    autoscaler,
    connection::{Cluster, describe, is_forbidden, is_not_found},
    limit_defaults,
    workload::{items, labels_of, text},
};
use anyhow::Context;
use k8s_openapi::api::{
    autoscaling::v2::HorizontalPodAutoscaler,
    core::v1::{LimitRange, Namespace, PersistentVolumeClaim, ResourceQuota, Service},
    networking::v1::{NetworkPolicy, NetworkPolicySpec},
};
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, ListParams};
use lull_admission::{
    admit::{Admission, PolicyState, admit},
    names::{DEFAULT_POLICY, POLICY},
    network_policy,
    opt_in::{Unusable, namespace_can_opt_in, policy_name, usable},
    workload::{WorkloadId, pods_to_come},
};
use lull_crds::{GracefulPolicySpec, LagRecord, LagRecordSpec, Scope};
use lull_history::{Damage, History, Stops};
use lull_plan::Plan;
use lull_resolve::{Chart, Facts, Injection, NamespaceRules, Policy, Quotas, Revision, minor_version, pod::Pod};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

const MAY_NOT_READ_CLUSTER_POLICIES: &str = "you may not read ClusterGracefulPolicies, so this leaves them out, and takes \
    the policy default for the built-in one. An administrator can let you read them with:\n  \
    kubectl create clusterrolebinding NAME --clusterrole=lull-cluster-policy-view --group=YOUR-GROUP";

#[derive(Debug, thiserror::Error)]
#[error(
    "the policy {0:?} is not in its namespace, and you may not read the cluster's: that takes the ClusterRole lull-cluster-policy-view"
)]
pub struct HiddenPolicy(String);

/// A workload's next pod, and what admission makes of it.
pub struct NextPod {
    /// With the defaults of its namespace's LimitRanges.
    pub pod: Pod,
    pub facts: Facts,
    pub admission: Admission,
}

#[derive(Default)]
pub struct Objects {
    /// The objects by kind and namespace, and then by name. A later one replaces an earlier one, as in `kubectl apply`.
    stored: HashMap<(String, String), BTreeMap<String, Value>>,
    /// `None` if the chart's values can't be read.
    chart: Option<Chart>,
    minor_version: Option<u32>,
    /// The user may not read the cluster's policies.
    lacks_cluster_policies: bool,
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
        let own_policies = list_if_defined(cluster, &Scope::Namespace.resource(), namespace).await;
        let mut found = own_policies.context("may you read Lull's policies?")?;
        let mut lacks_cluster_policies = false;
        match list_if_defined(cluster, &Scope::Cluster.resource(), None).await {
            Err(error) if is_forbidden(&error) => {
                eprintln!("warning: {MAY_NOT_READ_CLUSTER_POLICIES}");
                lacks_cluster_policies = true;
            }
            listed => found.extend(listed?),
        }
        let namespaces = ApiResource::erase::<Namespace>(&());
        found.extend(match namespace {
            Some(name) => vec![json!(cluster.call(cluster.api(&namespaces, None).get(name)).await?)],
            None => cluster.list(&namespaces, None, ListParams::default()).await?,
        });
        let mut objects = Self { chart: cluster.chart().await, lacks_cluster_policies, ..Self::default() };
        objects.add_all(found);
        // A user who may not list these still gets the rest.
        for resource in [
            ApiResource::erase::<LimitRange>(&()),
            ApiResource::erase::<ResourceQuota>(&()),
            ApiResource::erase::<PersistentVolumeClaim>(&()),
            ApiResource::erase::<HorizontalPodAutoscaler>(&()),
            ApiResource::erase::<LagRecord>(&()),
            ApiResource::erase::<NetworkPolicy>(&()),
            ApiResource::erase::<Service>(&()),
        ] {
            match list_if_defined(cluster, &resource, namespace).await {
                Ok(listed) => objects.add_all(listed),
                Err(error) => eprintln!("warning: {} are left out: {}", resource.plural, describe(&error)),
            }
        }
        objects.minor_version = minor_version(&cluster.call(cluster.client.apiserver_version()).await?.minor);
        Ok(objects)
    }

    pub fn all(&self, kind: &str, namespace: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.stored.get(&(kind.into(), namespace.into())).into_iter().flat_map(BTreeMap::values)
    }

    pub fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<&Value> {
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

    pub fn policy(&self, namespace: &str, name: &str) -> Result<Policy, Unusable> {
        let stored = self.stored_policy(namespace, name);
        usable(namespace, name, stored.map(|(scope, policy)| (scope, GracefulPolicySpec::parse(&policy["spec"]))))
    }

    /// Whether this name may stand for a policy of the cluster's that the user can't see.
    fn may_be_hidden(&self, namespace: &str, name: &str) -> bool {
        self.lacks_cluster_policies && self.stored_policy(namespace, name).is_none()
    }

    /// Fails if nothing can be said of this policy. Where `default` may be hidden, the built-in one stands in for it.
    pub fn check_visible(&self, namespace: &str, name: &str) -> Result<(), HiddenPolicy> {
        let is_hidden = name != DEFAULT_POLICY && self.may_be_hidden(namespace, name);
        if is_hidden { Err(HiddenPolicy(name.into())) } else { Ok(()) }
    }

    /// The stops in the record of this name. There are none if there is no such record.
    pub fn stops_in(&self, namespace: &str, record: &str) -> Result<Stops, Damage> {
        let status = self.get("LagRecord", namespace, record).map_or(&Value::Null, |record| &record["status"]);
        Stops::read(status, Timestamp::now())
    }

    pub fn stops(&self, workload: &WorkloadId) -> Stops {
        self.stops_in(&workload.namespace, &workload.record_name()).unwrap_or_default()
    }

    pub fn ignores_history(&self, policy: &Policy) -> bool {
        policy.ignores_history(&self.chart().settings)
    }

    /// The longest that a workload's last stops have gone on getting requests. Only a record of 0.2.0 counts the wait
    /// of a last pod for its successor.
    pub fn lag(&self, workload: &WorkloadId) -> Option<Duration> {
        let stops = self.stops(workload);
        if !stops.all().is_empty() {
            return stops.longest_lag();
        }
        let record = self.get("LagRecord", &workload.namespace, &workload.record_name())?;
        LagRecordSpec::deserialize(&record["spec"]).ok()?.longest()
    }

    pub fn agent_image(&self) -> Option<String> {
        Some(self.chart.as_ref()?.settings.agent_image.clone())
    }

    pub fn chart(&self) -> Chart {
        self.chart.clone().unwrap_or_default()
    }

    /// What the webhook would do with a pod of this workload that names this policy.
    pub fn admit(&self, workload: &Value, name: &str, pod: Pod) -> anyhow::Result<NextPod> {
        let namespace = text(&workload["metadata"]["namespace"]);
        self.check_visible(namespace, name)?;
        let facts = self.facts(workload, &pod)?;
        let pod = limit_defaults::apply(pod, &facts.limit_ranges);
        Ok(NextPod { admission: admit(self.policy(namespace, name), &pod, &facts), pod, facts })
    }

    pub fn autoscaler_warnings(&self, workload: &Value, pod: &Pod, injection: &Injection) -> Vec<String> {
        let autoscalers = self.all("HorizontalPodAutoscaler", text(&workload["metadata"]["namespace"]));
        autoscaler::warnings(autoscalers, workload, pod, injection)
    }

    /// `pod` may be a template. `plan` is the one that it would get.
    pub fn network_policy_warnings(&self, namespace: &str, pod: &Value, plan: &Plan) -> anyhow::Result<Vec<String>> {
        let by_name = Vec::from_iter(plan.proxied_by_name().cloned());
        if by_name.is_empty() {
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
        let labels = labels_of(pod);
        let shut_out =
            network_policy::shut_out(specs.iter().map(|(name, spec)| (*name, spec)), namespace, &labels, &by_name);
        Ok(shut_out.iter().map(ToString::to_string).collect())
    }

    pub fn policy_state(&self, namespace: &str, name: &str) -> PolicyState {
        PolicyState::of(self.policy(namespace, name), &self.chart().settings)
    }

    /// Whether a new pod would get this revision. A policy or settings that can't be read are taken to be unchanged.
    pub fn is_current(&self, namespace: &str, had: &Revision) -> bool {
        if self.may_be_hidden(namespace, &had.policy) {
            return true;
        }
        let PolicyState::Enabled(now) = self.policy_state(namespace, &had.policy) else { return false };
        now.spec == had.spec && (self.chart.is_none() || now.settings == had.settings)
    }

    pub fn facts(&self, workload: &Value, pod: &Pod) -> anyhow::Result<Facts> {
        let namespace = text(&workload["metadata"]["namespace"]);
        let ranges = self.all("LimitRange", namespace);
        let limits = ranges.flat_map(|range| items(&range["spec"]["limits"]));
        let limit_ranges =
            limits.map(serde_path_to_error::deserialize).collect::<Result<_, _>>().context("a LimitRange")?;
        let quotas = self.all("ResourceQuota", namespace).map(serde_path_to_error::deserialize);
        let items = quotas.collect::<Result<_, _>>().context("a ResourceQuota")?;
        let quotas = Quotas { items, pods_to_come: pods_to_come(workload) };
        let useful_hold = History::of(&self.stops(&WorkloadId::of_object(workload))).useful_hold();
        let labels = self.get("Namespace", "", namespace).map(labels_of).unwrap_or_default();
        Ok(Facts::new(
            self.chart(),
            limit_ranges,
            self.minor_version,
            NamespaceRules::of(&labels),
            pod,
            quotas,
            useful_hold,
        ))
    }
}

/// A cluster without Lull lacks its kinds, and so has none of their objects.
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
