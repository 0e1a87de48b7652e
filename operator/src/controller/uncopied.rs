//! Tells of workloads whose annotation changed while the webhook was out of reach, and so was not copied
//! to their template.

use super::events::{Events, Notice};
use crate::{
    api::{self, CONCURRENCY},
    mirror::changes,
    names::POLICY,
    opt_in::template_has_own,
};
use futures::StreamExt;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, Object},
    runtime::watcher,
};
use lull_resolve::pod;
use serde::Deserialize;
use serde_json::json;

const NOT_COPIED: &str = "PolicyNotCopied";

pub async fn watch(client: &Client, events: &Events) {
    tokio::join!(
        watch_workloads::<Deployment>(client, events),
        watch_workloads::<StatefulSet>(client, events),
        watch_workloads::<DaemonSet>(client, events),
    );
}

/// No more of a workload than is needed here.
type Workload = Object<WorkloadSpec, kube::core::NotUsed>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct WorkloadSpec {
    template: Template,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: pod::Metadata,
}

async fn watch_workloads<K: Resource<DynamicType = ()>>(client: &Client, events: &Events) {
    let kind = ApiResource::erase::<K>(&());
    let workloads = Api::<Workload>::all_with(client.clone(), &kind);
    changes(api::watch(workloads, watcher::Config::default()))
        .for_each_concurrent(CONCURRENCY, async |workload| {
            if lacks_copy(&workload) {
                let note = format!(
                    "{POLICY} changed while Lull's webhook could not be reached, so the pod template lacks the change. \
                     Any update brings it over, such as kubectl rollout restart."
                );
                events.tell(workload.object_ref(&kind), Notice { warning: true, reason: NOT_COPIED, note }).await;
            }
        })
        .await;
}

fn lacks_copy(workload: &Workload) -> bool {
    let template = &workload.spec.template.metadata.annotations;
    if workload.annotations().get(POLICY) == template.get(POLICY) {
        return false;
    }
    let spec = json!({"template": {"metadata": {"annotations": template}}});
    !template_has_own(&json!({"metadata": workload.metadata, "spec": spec}))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::POLICY_COPIED;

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
            assert_eq!(lacks_copy(&Workload::deserialize(&workload).unwrap()), expected, "{workload}");
        }
    }
}
