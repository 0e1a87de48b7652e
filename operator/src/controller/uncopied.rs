//! The webhook fails open. This tells of the workloads whose annotation got past it.

use super::{
    CONCURRENCY,
    events::{Events, Notice},
};
use crate::{
    api,
    mirror::changes,
    names::{POLICY, POLICY_COPIED},
    pod,
};
use futures::StreamExt;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, Object},
    runtime::watcher,
};
use serde::Deserialize;

const NOT_COPIED: &str = "PolicyNotCopied";

pub async fn watch(client: &Client, events: &Events) {
    tokio::join!(
        watch_workloads::<Deployment>(client, events),
        watch_workloads::<StatefulSet>(client, events),
        watch_workloads::<DaemonSet>(client, events),
    );
}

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
    let workloads = Api::<Object<WorkloadSpec, kube::core::NotUsed>>::all_with(client.clone(), &kind);
    changes(api::watch(workloads, watcher::Config::default()))
        .for_each_concurrent(CONCURRENCY, async |workload| {
            let template = &workload.spec.template.metadata.annotations;
            let own = template.contains_key(POLICY) && template.get(POLICY) != template.get(POLICY_COPIED);
            if !own && workload.annotations().get(POLICY) != template.get(POLICY) {
                let note = format!(
                    "{POLICY} changed while Lull's webhook could not be reached, so the pod template lacks the change. \
                     Any update brings it over, such as kubectl rollout restart."
                );
                events.tell(workload.object_ref(&kind), Notice { warning: true, reason: NOT_COPIED, note }).await;
            }
        })
        .await;
}
