//! The webhook fails open. This tells of the pods and workloads that opted in and got past it.

use super::{
    CONCURRENCY,
    events::{Events, Notice},
};
use crate::{
    mirror::changes,
    names::{INJECTED, POLICY, POLICY_COPIED, SKIPPED},
    opt_in::policy_name,
    pod,
};
use futures::StreamExt;
use k8s_openapi::{
    api::{
        apps::v1::{DaemonSet, Deployment, StatefulSet},
        core::v1::{Namespace, Pod},
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, Object, PartialObjectMeta},
    runtime::{
        WatchStreamExt,
        reflector::{self, ObjectRef, Store},
        watcher,
    },
};
use serde::Deserialize;

const NOT_INJECTED: &str = "NotInjected";
const NOT_COPIED: &str = "PolicyNotCopied";

type Namespaces = Store<PartialObjectMeta<Namespace>>;

pub async fn watch(client: &Client, events: &Events) {
    let (namespaces, writer) = reflector::store();
    // As in the chart's selector, kube-system can't opt in as a whole.
    let labelled = watcher::Config::default().labels(POLICY).fields("metadata.name!=kube-system");
    tokio::select! {
        _ = changes(watcher(Api::all(client.clone()), labelled).default_backoff().reflect(writer)).count() => {}
        () = watch_pods(client, events, &namespaces) => {}
        () = watch_workloads::<Deployment>(client, events) => {}
        () = watch_workloads::<StatefulSet>(client, events) => {}
        () = watch_workloads::<DaemonSet>(client, events) => {}
    }
}

async fn watch_pods(client: &Client, events: &Events, namespaces: &Namespaces) {
    if namespaces.wait_until_ready().await.is_err() {
        return;
    }
    let plain = watcher::Config::default()
        .labels(&format!("!{INJECTED}"))
        .fields("status.phase!=Succeeded,status.phase!=Failed");
    changes(watcher(Api::<PartialObjectMeta<Pod>>::all(client.clone()), plain).default_backoff())
        .for_each_concurrent(CONCURRENCY, async |pod| {
            let namespace = namespaces.get(&ObjectRef::new(&pod.namespace().unwrap_or_default()));
            if let Some(notice) =
                missed_pod(&pod.metadata, namespace.as_ref().and_then(|namespace| namespace.labels().get(POLICY)))
            {
                events.tell(pod.object_ref(&()), notice).await;
            }
        })
        .await;
}

fn missed_pod(pod: &ObjectMeta, on_namespace: Option<&String>) -> Option<Notice> {
    let annotation = |key: &str| pod.annotations.as_ref()?.get(key);
    let name = policy_name(annotation(POLICY), on_namespace)?;
    (pod.deletion_timestamp.is_none() && annotation(SKIPPED).is_none()).then(|| Notice {
        warning: true,
        reason: NOT_INJECTED,
        note: format!(
            "This pod is not protected: it was created before it opted in to GracefulPolicy {name:?}, \
             or while Lull's webhook could not be reached. Replace it, as with kubectl rollout restart."
        ),
    })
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
    changes(watcher(workloads, watcher::Config::default()).default_backoff())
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
