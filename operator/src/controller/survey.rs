//! Counts the pods of each policy, for its status and the metrics, and tells of those that were missed.

use super::{
    CONCURRENCY,
    events::{Events, Notice},
    policy_status,
};
use crate::{
    api,
    catalog::{Catalog, policy_resource},
    metrics::METRICS,
    mirror::Mirror,
    names::{DEFAULT_POLICY, INJECTED},
    resolve::{Policy, Revision, Settings},
    standing::{Marks, Standing},
};
use futures::{StreamExt, stream};
use k8s_openapi::{
    api::core::v1::{ObjectReference, Pod},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
    jiff::Timestamp,
};
use kube::{
    Api, Client,
    api::{DynamicObject, PartialObjectMeta, Patch, PatchParams},
    runtime::watcher,
};
use lull_crds::{LastDrain, Pods};
use serde_json::{Value, json};
use std::{cell::RefCell, collections::HashMap, time::Duration};

const NOT_INJECTED: &str = "NotInjected";
/// So a policy's status is written at most this often, however fast its pods change.
const PAUSE: Duration = Duration::from_secs(1);

/// A namespace, and a name in it.
type Key = (String, String);

#[derive(Default)]
pub struct Survey {
    pub injected: Mirror<Marks>,
    /// Every other running pod, with its UID: a label on its namespace can opt it in at any time.
    plain: Mirror<(String, Marks)>,
    /// Since the last count.
    drains: RefCell<HashMap<Key, LastDrain>>,
}

#[derive(Default)]
struct Findings {
    total: Pods,
    patches: Vec<(Key, Value)>,
    missed: Vec<(ObjectReference, Notice)>,
}

impl Survey {
    pub fn note_drain(&self, pod: &ObjectMeta, notice: &Notice) {
        let (marks, name) = (Marks::of(pod), pod.name.clone().unwrap_or_default());
        let Some(key) = pod.namespace.clone().zip(marks.injected_from().map(str::to_owned)) else { return };
        let drain = LastDrain { pod: name, time: now(), outcome: notice.reason.into(), message: notice.note.clone() };
        self.drains.borrow_mut().insert(key, drain);
    }

    pub async fn run(&self, client: &Client, events: &Events, catalog: &Catalog, settings: &Settings) {
        let others = watcher::Config::default()
            .labels(&format!("!{INJECTED}"))
            .fields("status.phase!=Succeeded,status.phase!=Failed");
        let plain = self.plain.follow(api::watch(Api::<PartialObjectMeta<Pod>>::all(client.clone()), others), |pod| {
            pod.metadata
                .uid
                .clone()
                .filter(|_| pod.metadata.deletion_timestamp.is_none())
                .map(|uid| (uid, Marks::of(&pod.metadata)))
        });
        let count = async {
            let mut counted = [0; 4];
            loop {
                tokio::time::sleep(PAUSE).await;
                let revisions = [
                    self.injected.revision(),
                    self.plain.revision(),
                    catalog.policies.revision(),
                    catalog.namespaces.revision(),
                ];
                if !revisions.contains(&0)
                    && (std::mem::replace(&mut counted, revisions) != revisions || !self.drains.borrow().is_empty())
                {
                    publish(self.count(events, catalog, settings), client, events).await;
                }
            }
        };
        tokio::join!(plain.count(), count);
    }

    fn count(&self, events: &Events, catalog: &Catalog, settings: &Settings) -> Findings {
        // Copies, so that admission never waits for a count.
        let policies = catalog.policies.read().items.clone();
        let namespaces = catalog.namespaces.read().items.get("").cloned().unwrap_or_default();
        let revision = |name: &str, spec| Revision::new(&Policy { name: name.into(), spec }, settings);
        let stored = || {
            policies.iter().flat_map(|(namespace, named)| {
                named.iter().map(move |(name, policy)| ((namespace.as_str(), name.as_str()), policy))
            })
        };
        let current: HashMap<_, _> =
            stored().map(|(key, policy)| (key, policy.spec.clone().ok().map(|spec| revision(key.1, spec)))).collect();
        let built_in = Some(revision(DEFAULT_POLICY, Default::default()));

        let (injected, plain) = (self.injected.read(), self.plain.read());
        let injected = injected
            .items
            .iter()
            .flat_map(|(namespace, pods)| pods.iter().map(move |(name, marks)| (namespace, name, "", marks)));
        let plain = plain.items.iter().flat_map(|(namespace, pods)| {
            pods.iter().map(move |(name, (uid, marks))| (namespace, name, uid.as_str(), marks))
        });
        let (mut findings, mut counts) = (Findings::default(), HashMap::<_, Pods>::new());
        for (namespace, name, uid, marks) in injected.chain(plain) {
            let is_current = |had: &Revision| {
                current.get(&(namespace.as_str(), had.policy.as_str())).unwrap_or(&built_in).as_ref() == Some(had)
            };
            let is_disabled = |name: &str| {
                policies
                    .get(namespace)
                    .and_then(|named| named.get(name))
                    .is_some_and(|policy| policy.spec.as_ref().is_ok_and(|spec| !spec.enabled()))
            };
            let Some((policy, standing)) = marks.standing(namespaces.get(namespace), is_current, is_disabled) else {
                continue;
            };
            standing.count_in(&mut findings.total);
            standing.count_in(counts.entry((namespace.as_str(), policy)).or_default());
            if standing == Standing::Missed && !events.has_told(uid, NOT_INJECTED) {
                findings.missed.push(missed(namespace, name, uid, policy));
            }
        }

        let (mut drains, now) = (self.drains.take(), now());
        for (key, policy) in stored() {
            let (pods, key) = (counts.get(&key).copied().unwrap_or_default(), (key.0.to_owned(), key.1.to_owned()));
            if let Some(status) = policy_status::change(policy, pods, drains.remove(&key), &now) {
                findings.patches.push((key, json!({"metadata": {"uid": policy.uid}, "status": status})));
            }
        }
        findings
    }
}

async fn publish(Findings { total, patches, missed }: Findings, client: &Client, events: &Events) {
    METRICS.set_pods(Some(total));
    let write = async |((namespace, name), patch): (Key, Value)| {
        let policies = Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &policy_resource());
        let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
        api::write("status", || policies.patch_status(&name, &params, &patch)).await;
    };
    stream::iter(patches).for_each_concurrent(CONCURRENCY, write).await;
    stream::iter(missed).for_each_concurrent(CONCURRENCY, |(pod, notice)| events.tell(pod, notice)).await;
}

fn missed(namespace: &str, name: &str, uid: &str, policy: &str) -> (ObjectReference, Notice) {
    let [api_version, kind, namespace, name, uid] =
        ["v1", "Pod", namespace, name, uid].map(|text| Some(text.to_owned()));
    let note = format!(
        "This pod is not protected: it was created before it opted in to GracefulPolicy {policy:?}, \
         while that was missing or disabled, or while Lull's webhook could not be reached. Replace it, as with kubectl rollout restart."
    );
    (
        ObjectReference { api_version, kind, namespace, name, uid, ..ObjectReference::default() },
        Notice { warning: true, reason: NOT_INJECTED, note },
    )
}

fn now() -> String {
    format!("{:.0}", Timestamp::now())
}
