//! The cluster's workloads, each cut down to what decides the admission of its next pod and the briefs of its running ones.

use super::custom_kinds::CustomKinds;
use crate::api::{
    self,
    mirror::{Mirror, each},
};
use futures::future::join_all;
use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
    runtime::watcher,
};
use lull_admission::{
    names::POLICY,
    opt_in::{has_template, policy_name, template_has_own},
    routes::Backend,
    workload::{BuiltIn, Role, Succession, WorkloadId, is_scaled_to_zero, pods_to_come},
};
use lull_resolve::pod::Pod;
use serde::Deserialize;
use serde_json::{Value, json};
use std::{
    future::pending,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// The workloads of one kind. Each kind has its own mirror, as a listing replaces all of a mirror.
struct Kind {
    resource: ApiResource,
    mirror: Mirror<Arc<Workload>>,
}

pub struct Workloads {
    built_in: Vec<Arc<Kind>>,
    custom: Mutex<Custom>,
}

#[derive(Default)]
struct Custom {
    kinds: Vec<Arc<Kind>>,
    /// Keeps the revision rising when the kinds are replaced.
    past_revisions: u64,
}

#[derive(PartialEq)]
pub struct Workload {
    pub id: WorkloadId,
    pub uid: String,
    api_version: String,
    pub succession: Succession,
    pub pods_to_come: u32,
    pub is_scaled_to_zero: bool,
    pub backend: Backend,
    /// Its annotation changed while the webhook was out of reach, and so was not copied to its template.
    pub lacks_copy: bool,
    /// The policy in its template's annotation.
    named: Option<String>,
    /// A `Pod` as JSON, which takes a fraction of the memory. A custom kind may have no template that can be read.
    template: Option<Box<str>>,
}

impl Default for Workloads {
    fn default() -> Self {
        let built_in = BuiltIn::with_roles(&[Role::Rolling, Role::Scheduled]).map(|kind| Kind::new(kind.resource()));
        Self { built_in: built_in.collect(), custom: Mutex::default() }
    }
}

impl Workloads {
    /// Never returns.
    pub(super) async fn follow(&self, client: &Client, custom_kinds: &CustomKinds) {
        tokio::join!(follow_kinds(client, &self.built_in), self.follow_custom(client, custom_kinds));
    }

    async fn follow_custom(&self, client: &Client, custom_kinds: &CustomKinds) {
        let mut resources = Vec::new();
        loop {
            let kinds = self.custom().kinds.clone();
            tokio::select! {
                () = follow_kinds(client, &kinds) => {}
                changed = custom_kinds.next_change(client, &resources) => resources = changed,
            }
            tracing::info!(kinds = ?Vec::from_iter(resources.iter().map(|kind| &kind.kind)), "following custom workloads");
            let mut custom = self.custom();
            custom.past_revisions += sum_of_revisions(&kinds) + 1;
            custom.kinds = resources.iter().cloned().map(Kind::new).collect();
        }
    }

    /// This rises with every change, and is 0 until every built-in kind has been listed.
    pub fn revision(&self) -> u64 {
        if self.built_in.iter().any(|kind| kind.mirror.revision() == 0) {
            return 0;
        }
        let custom = self.custom();
        sum_of_revisions(&self.built_in) + sum_of_revisions(&custom.kinds) + custom.past_revisions
    }

    pub fn all(&self) -> Vec<Arc<Workload>> {
        let mut all = Vec::new();
        for kind in self.kinds() {
            all.extend(each(&kind.mirror.read().items).map(|(_, _, workload)| workload.clone()));
        }
        all
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<Workload>> {
        let mut found = Vec::new();
        for kind in self.kinds() {
            found.extend(kind.mirror.read().items.get(namespace).into_iter().flat_map(|named| named.values().cloned()));
        }
        found
    }

    pub fn find(&self, id: &WorkloadId) -> Option<Arc<Workload>> {
        let kind = self.kinds().find(|kind| kind.resource.kind == id.kind && kind.resource.group == id.group)?;
        kind.mirror.read().get(&id.namespace, &id.name).cloned()
    }

    fn kinds(&self) -> impl Iterator<Item = Arc<Kind>> {
        self.built_in.iter().cloned().chain(self.custom().kinds.clone())
    }

    fn custom(&self) -> MutexGuard<'_, Custom> {
        self.custom.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Kind {
    fn new(resource: ApiResource) -> Arc<Self> {
        Arc::new(Self { resource, mirror: Mirror::default() })
    }
}

fn sum_of_revisions(kinds: &[Arc<Kind>]) -> u64 {
    kinds.iter().map(|kind| kind.mirror.revision()).sum()
}

/// Never returns, even with no kind to follow.
async fn follow_kinds(client: &Client, kinds: &[Arc<Kind>]) {
    join_all(kinds.iter().map(|kind| {
        let watch = api::watch(Api::all_with(client.clone(), &kind.resource), watcher::Config::default());
        kind.mirror.follow(watch, |listed| Some(Arc::new(Workload::new(&kind.resource, listed))))
    }))
    .await;
    pending().await
}

impl Workload {
    fn new(kind: &ApiResource, listed: &DynamicObject) -> Self {
        // The API server leaves the kind out of a list's items.
        let object = json!({
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "metadata": listed.metadata,
            "spec": listed.data["spec"],
            "status": listed.data["status"],
        });
        let template = object.pointer(BuiltIn::template_pointer(&kind.kind));
        let labels = template.and_then(|template| Deserialize::deserialize(&template["metadata"]["labels"]).ok());
        let mut template = template.and_then(|template| Pod::deserialize(template).ok());
        template.iter_mut().for_each(Pod::shed_bulk);
        Self {
            id: WorkloadId::of_object(&object),
            uid: listed.metadata.uid.clone().unwrap_or_default(),
            api_version: kind.api_version.clone(),
            succession: Succession::of(&object),
            pods_to_come: pods_to_come(&object),
            is_scaled_to_zero: is_scaled_to_zero(&object),
            backend: Backend::new(labels.unwrap_or_default(), template.as_ref().unwrap_or(&Pod::default())),
            lacks_copy: BuiltIn::gets_copy(&kind.kind) && has_template(&object) && lacks_copy(&object),
            named: template.as_ref().and_then(|template| template.metadata.annotations.get(POLICY).cloned()),
            template: template.filter(|pod| !pod.spec.containers.is_empty()).map(|pod| json!(pod).to_string().into()),
        }
    }

    pub fn reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some(self.api_version.clone()),
            kind: Some(self.id.kind.clone()),
            namespace: Some(self.id.namespace.clone()),
            name: Some(self.id.name.clone()),
            uid: Some(self.uid.clone()),
            ..ObjectReference::default()
        }
    }

    /// A reference by which an object goes when this workload does.
    pub fn as_owner(&self) -> OwnerReference {
        OwnerReference {
            api_version: self.api_version.clone(),
            kind: self.id.kind.clone(),
            name: self.id.name.clone(),
            uid: self.uid.clone(),
            ..OwnerReference::default()
        }
    }

    /// The policy of its next pod. `None` if it has not opted in, or has no template to judge.
    pub fn policy_name<'a>(&'a self, on_namespace: Option<&'a String>) -> Option<&'a str> {
        self.template.as_ref()?;
        policy_name(self.named.as_ref(), on_namespace)
    }

    pub fn template(&self) -> Pod {
        self.template.as_ref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }
}

fn lacks_copy(workload: &Value) -> bool {
    let on_template = &workload["spec"]["template"]["metadata"]["annotations"][POLICY];
    workload["metadata"]["annotations"][POLICY] != *on_template && !template_has_own(workload)
}

#[cfg(test)]
mod tests {
    use super::*;
    use lull_admission::names::POLICY_COPIED;

    #[test]
    fn a_copy_is_lacking_only_where_the_webhook_would_change_the_templates_policy() {
        let copied = json!({POLICY: "a", POLICY_COPIED: "a"});
        let applied = json!({"spec": {"template": {"metadata": {"annotations": {POLICY: "a"}}}}}).to_string();
        let moved_to_the_template = json!({"kubectl.kubernetes.io/last-applied-configuration": applied});
        for (on_workload, on_template, expected) in [
            (json!({}), json!({}), false),
            (json!({POLICY: "a"}), json!({}), true),
            (json!({POLICY: "a"}), copied.clone(), false),
            (json!({POLICY: "b"}), copied.clone(), true),
            (json!({}), copied.clone(), true),
            (json!({POLICY: "b"}), json!({POLICY: "own"}), false),
            (moved_to_the_template, copied, false),
        ] {
            let spec = json!({"template": {"metadata": {"annotations": on_template}}});
            let workload = json!({"metadata": {"annotations": on_workload}, "spec": spec});
            assert_eq!(lacks_copy(&workload), expected, "{workload}");
        }
    }
}
