//! Every workload of a namespace or a cluster, whatever its kind. Custom kinds are found through what they control.

use crate::{
    connection::{Cluster, describe, is_forbidden, is_not_found},
    owners::{Owners, controller},
    workload::{STAND_IN, is_terminating, items, text, title},
};
use kube::api::{ApiResource, ListParams};
use lull_admission::{
    names::POLICY,
    opt_in::has_template,
    workload::{BuiltIn, Role, WorkloadId},
};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// The label of the pod from which `verify` sends its load.
pub const LOAD_LABEL: &str = "lull.dev/verify";

#[derive(Default)]
pub struct Inventory {
    /// A pod with no controller is a workload too.
    pub workloads: Vec<Value>,
    /// The pods that have not ended, deleted or not.
    pub pods: Vec<Value>,
    pub owners: Owners,
    /// What could not be read or has no effect, each with why.
    pub left_out: Vec<String>,
}

struct Search<'a> {
    cluster: &'a Cluster,
    namespace: Option<&'a str>,
    left_out: Vec<String>,
}

impl Inventory {
    /// `None` is every namespace. With a selector, it has the workloads that match it or whose pods do.
    pub async fn fetch(cluster: &Cluster, namespace: Option<&str>, selector: Option<String>) -> anyhow::Result<Self> {
        let selected = ListParams { label_selector: selector, ..ListParams::default() };
        let mut search = Search { cluster, namespace, left_out: Vec::new() };
        let mut found = Vec::new();
        for kind in BuiltIn::with_roles(&[Role::Rolling, Role::Scheduled]) {
            found.extend(search.list(&kind.resource(), selected.clone()).await?);
        }
        let mut intermediates = Vec::new();
        for kind in BuiltIn::with_roles(&[Role::Intermediate]) {
            intermediates.extend(search.list(&kind.resource(), ListParams::default()).await?);
        }
        let mut pods = search.list(&BuiltIn::Pod.resource(), Cluster::not_ended(selected.clone())).await?;
        pods.retain(|pod| pod["metadata"]["labels"].get(LOAD_LABEL).is_none());
        for (api_version, kind) in custom_controllers(intermediates.iter().chain(&pods)) {
            found.extend(search.list_custom(api_version, kind, selected.clone()).await?);
        }
        Ok(Self::assemble(found, intermediates, pods, search.left_out))
    }

    fn assemble(found: Vec<Value>, intermediates: Vec<Value>, pods: Vec<Value>, mut left_out: Vec<String>) -> Self {
        let mut owners = Owners::default();
        intermediates.iter().for_each(|intermediate| owners.add(intermediate));
        let mut pods_of = BTreeMap::<WorkloadId, Vec<&Value>>::new();
        for pod in pods.iter().filter(|pod| !is_terminating(pod)) {
            pods_of.entry(owners.of_pod(pod)).or_default().push(pod);
        }
        // A finished Job is no workload any more.
        let has_pods = |object: &Value| pods_of.contains_key(&WorkloadId::of_object(object));
        let bare_pods = pods.iter().filter(|pod| has_pods(pod)).cloned();
        let lone = intermediates.into_iter().filter(has_pods).chain(bare_pods);
        let is_explicable = |object: &Value| WorkloadId::of_object(object).built_in().is_some() || has_template(object);
        let mut workloads: BTreeMap<WorkloadId, Value> =
            found.into_iter().chain(lone).filter(is_explicable).map(|it| (WorkloadId::of_object(&it), it)).collect();
        for (_, workload) in workloads.iter_mut().filter(|(id, _)| id.built_in().is_none()) {
            left_out.extend(drop_uncopied_annotation(workload));
        }
        for (id, pods) in pods_of {
            workloads.entry(id).or_insert_with_key(|id| stand_in(id, &pods));
        }
        Self { workloads: workloads.into_values().collect(), pods, owners, left_out }
    }

    /// Names as left out the pods that have no controller, which nothing would replace.
    pub fn without_bare_pods(mut self) -> Self {
        let is_bare = |workload: &mut Value| WorkloadId::of_object(workload).built_in() == Some(BuiltIn::Pod);
        let bare: lull_plan::Sample = self.workloads.extract_if(.., is_bare).map(|pod| title(&pod)).collect();
        if !bare.is_empty() {
            self.left_out.push(format!("pods with no controller, unless you name one: {bare}"));
        }
        self
    }
}

impl Search<'_> {
    async fn list(&mut self, resource: &ApiResource, params: ListParams) -> anyhow::Result<Vec<Value>> {
        match self.cluster.list(resource, self.namespace, params).await {
            Err(error) if is_not_found(&error) => Ok(Vec::new()),
            Err(error) if is_forbidden(&error) => {
                self.left_out.push(format!("you may not list {}, so only their pods show them", resource.plural));
                Ok(Vec::new())
            }
            listed => listed,
        }
    }

    async fn list_custom(&mut self, api_version: &str, kind: &str, params: ListParams) -> anyhow::Result<Vec<Value>> {
        match self.cluster.discover(api_version, kind).await {
            Ok(Some(resource)) => self.list(&resource, params).await,
            // Such as the node that owns a static pod.
            Ok(None) => Ok(Vec::new()),
            Err(error) => {
                self.left_out.push(format!("the kind {kind} is shown only by its pods: {}", describe(&error)));
                Ok(Vec::new())
            }
        }
    }
}

/// The API version and the kind of each controller that is none of Kubernetes' own workloads.
fn custom_controllers<'a>(objects: impl Iterator<Item = &'a Value>) -> BTreeSet<(&'a str, &'a str)> {
    let controlled = objects.filter(|object| controller(object).is_some_and(|id| id.built_in().is_none()));
    let references = controlled.flat_map(|object| items(&object["metadata"]["ownerReferences"]));
    references.filter(|it| it["controller"] == true).map(|it| (text(&it["apiVersion"]), text(&it["kind"]))).collect()
}

/// The operator copies the annotation of a custom kind only if it may read that kind. Returns the words for a user.
fn drop_uncopied_annotation(workload: &mut Value) -> Option<String> {
    if !workload["spec"]["template"]["metadata"]["annotations"][POLICY].is_null() {
        return None;
    }
    workload.pointer_mut("/metadata/annotations")?.as_object_mut()?.remove(POLICY)?;
    Some(format!("the annotation of {} has not reached its pod template: annotate that", title(workload)))
}

/// A workload whose template can't be read is shown by its newest pod.
fn stand_in(id: &WorkloadId, pods: &[&Value]) -> Value {
    let newest =
        pods.iter().max_by_key(|pod| text(&pod["metadata"]["creationTimestamp"])).map_or(&Value::Null, |pod| pod);
    let metadata = json!({"labels": newest["metadata"]["labels"], "annotations": newest["metadata"]["annotations"]});
    let mut template = json!({"metadata": metadata, "spec": newest["spec"]});
    lull_crds::manifest::drop_nulls(&mut template);
    let mut spec = json!({"replicas": pods.len(), "template": template});
    if id.built_in() == Some(BuiltIn::CronJob) {
        spec = json!({"jobTemplate": {"spec": spec}});
    }
    // No command needs the version of a kind that it can't read.
    let api_version = if id.group.is_empty() { "v1".into() } else { format!("{}/v1", id.group) };
    let metadata = json!({"name": id.name, "namespace": id.namespace});
    let status = json!({"replicas": pods.len()});
    json!({"apiVersion": api_version, "kind": id.kind, "metadata": metadata, "spec": spec, "status": status, STAND_IN: true})
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::template;

    fn object(api_version: &str, kind: &str, name: &str, owner: Option<&Value>) -> Value {
        let reference = |owner: &Value| json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": "", "controller": true}]);
        let metadata = json!({"name": name, "namespace": "shop", "ownerReferences": owner.map(reference)});
        let pod = json!({"containers": [{"name": name}]});
        let spec = if kind == "Pod" { pod } else { json!({"template": {"spec": pod}}) };
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    }

    #[test]
    fn every_pod_has_a_workload_and_one_with_no_readable_template_is_shown_by_a_pod() {
        let rollout = object("argoproj.io/v1alpha1", "Rollout", "web", None);
        let mut database = object("postgresql.cnpg.io/v1", "Cluster", "db", None);
        database["spec"] = json!({"instances": 1});
        let [old, new] = ["web-a", "web-b"].map(|name| object("apps/v1", "ReplicaSet", name, Some(&rollout)));
        let [running, finished] = ["running", "finished"].map(|name| object("batch/v1", "Job", name, None));
        let owners = [Some(&old), Some(&new), Some(&database), Some(&running), None];
        let pods = Vec::from_iter((0..).zip(owners).map(|(n, owner)| object("v1", "Pod", &format!("p{n}"), owner)));
        let intermediates = vec![old, new, running, finished];
        let kinds = custom_controllers(intermediates.iter().chain(&pods));
        assert_eq!(kinds, [("argoproj.io/v1alpha1", "Rollout"), ("postgresql.cnpg.io/v1", "Cluster")].into());

        let inventory = Inventory::assemble(vec![rollout, database], intermediates, pods, Vec::new());
        let first_container = |it: &Value| text(&template(it).unwrap()["spec"]["containers"][0]["name"]).to_owned();
        let found =
            Vec::from_iter(inventory.workloads.iter().map(|it| format!("{} {}", title(it), first_container(it))));
        assert_eq!(found, ["cluster/db p2", "pod/p4 p4", "job/running running", "rollout/web web"]);
    }
}
