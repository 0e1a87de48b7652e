//! Counts the pods of each policy, for its status and the metrics, and tells of the pods that were missed.

use super::{
    events::{Events, Notice},
    policy_status,
};
use crate::{
    admit::PolicyState,
    api::{self, CONCURRENCY},
    catalog::{Catalog, StoredPolicy, policy_resource},
    metrics::METRICS,
    mirror::{Items, Mirror},
    names::{DEFAULT_POLICY, INJECTED},
    opt_in::usable,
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
use lull_resolve::{Revision, Settings};
use serde_json::{Value, json};
use std::{cell::RefCell, collections::HashMap, time::Duration};

const NOT_INJECTED: &str = "NotInjected";
/// A policy's status is written at most this often, however fast its pods change.
const PAUSE: Duration = Duration::from_secs(1);

/// A namespace, and the name of a policy in it.
type PolicyKey = (String, String);

#[derive(Default)]
pub struct Survey {
    /// The running pods that have the agent.
    pub injected: Mirror<Marks>,
    /// Every other running pod, since a label on its namespace can opt it in at any time.
    uninjected: Mirror<UninjectedPod>,
    /// The latest drain under each policy since the last count.
    drains: RefCell<HashMap<PolicyKey, LastDrain>>,
}

#[derive(PartialEq)]
struct UninjectedPod {
    uid: String,
    marks: Marks,
}

/// What a count has to publish.
#[derive(Default)]
struct Findings {
    total: Pods,
    status_patches: Vec<(PolicyKey, Value)>,
    missed: Vec<(ObjectReference, Notice)>,
}

/// The state of every policy that a pod could name.
struct PolicyStates<'a> {
    stored: HashMap<(&'a str, &'a str), PolicyState>,
    /// The state of `default` in a namespace that has no policy of that name.
    built_in: PolicyState,
}

impl Survey {
    pub fn note_drain(&self, pod: &ObjectMeta, notice: &Notice) {
        let marks = Marks::of(pod);
        let Some(namespace) = &pod.namespace else { return };
        let Some(policy) = marks.injected_from() else { return };
        let drain = LastDrain {
            pod: pod.name.clone().unwrap_or_default(),
            time: now(),
            outcome: notice.reason.into(),
            message: notice.note.clone(),
        };
        self.drains.borrow_mut().insert((namespace.clone(), policy.into()), drain);
    }

    pub async fn run(&self, client: &Client, events: &Events, catalog: &Catalog, settings: &Settings) {
        tokio::join!(self.follow_uninjected(client), self.count_on_change(client, events, catalog, settings));
    }

    async fn follow_uninjected(&self, client: &Client) {
        let selected = watcher::Config::default()
            .labels(&format!("!{INJECTED}"))
            .fields("status.phase!=Succeeded,status.phase!=Failed");
        let pods = api::watch(Api::<PartialObjectMeta<Pod>>::all(client.clone()), selected);
        let unless_deleted = |pod: &PartialObjectMeta<Pod>| {
            if pod.metadata.deletion_timestamp.is_some() {
                return None;
            }
            Some(UninjectedPod { uid: pod.metadata.uid.clone()?, marks: Marks::of(&pod.metadata) })
        };
        self.uninjected.follow(pods, unless_deleted).count().await;
    }

    async fn count_on_change(&self, client: &Client, events: &Events, catalog: &Catalog, settings: &Settings) {
        let mut counted = [0; 4];
        loop {
            tokio::time::sleep(PAUSE).await;
            let revisions = [
                self.injected.revision(),
                self.uninjected.revision(),
                catalog.policies.revision(),
                catalog.namespaces.revision(),
            ];
            // A mirror's revision is 0 until its first listing is complete.
            let all_listed = !revisions.contains(&0);
            let has_changed = revisions != counted || !self.drains.borrow().is_empty();
            if all_listed && has_changed {
                counted = revisions;
                publish(self.count(events, catalog, settings), client, events).await;
            }
        }
    }

    fn count(&self, events: &Events, catalog: &Catalog, settings: &Settings) -> Findings {
        // These are copies, so that admission never waits for a count.
        let policies = catalog.policies.read().items.clone();
        let namespace_labels = catalog.namespaces.read().items.get("").cloned().unwrap_or_default();
        let states = PolicyStates::new(&policies, settings);

        let injected = self.injected.read();
        let uninjected = self.uninjected.read();
        // Only a pod without the agent can be missed, so only its UID is needed.
        let injected = each(&injected.items).map(|(namespace, name, marks)| (namespace, name, None, marks));
        let uninjected =
            each(&uninjected.items).map(|(namespace, name, pod)| (namespace, name, Some(&pod.uid), &pod.marks));

        let mut findings = Findings::default();
        let mut counts = HashMap::<(&str, &str), Pods>::new();
        for (namespace, name, uid, marks) in injected.chain(uninjected) {
            let is_current =
                |had: &Revision| matches!(states.get(namespace, &had.policy), PolicyState::Enabled(now) if now == had);
            let is_disabled = |policy: &str| *states.get(namespace, policy) == PolicyState::Disabled;
            let Some((policy, standing)) = marks.standing(namespace_labels.get(namespace), is_current, is_disabled)
            else {
                continue;
            };
            standing.count_in(&mut findings.total);
            standing.count_in(counts.entry((namespace, policy)).or_default());
            if standing == Standing::Missed
                && let Some(uid) = uid
                && !events.has_told(uid, NOT_INJECTED)
            {
                findings.missed.push((pod_reference(namespace, name, uid), missed_notice(policy)));
            }
        }

        let mut drains = self.drains.take();
        let now = now();
        for (namespace, name, policy) in each(&policies) {
            let pods = counts.get(&(namespace, name)).copied().unwrap_or_default();
            let key = (namespace.to_owned(), name.to_owned());
            if let Some(status) = policy_status::change(policy, pods, drains.remove(&key), &now) {
                findings.status_patches.push((key, json!({"metadata": {"uid": policy.uid}, "status": status})));
            }
        }
        findings
    }
}

impl<'a> PolicyStates<'a> {
    fn new(policies: &'a Items<StoredPolicy>, settings: &Settings) -> Self {
        let mut stored = HashMap::new();
        for (namespace, name, policy) in each(policies) {
            let state = PolicyState::of(usable(namespace, name, Some(policy.spec.clone())), settings);
            stored.insert((namespace, name), state);
        }
        Self { stored, built_in: PolicyState::of(usable("", DEFAULT_POLICY, None), settings) }
    }

    fn get<'b>(&'b self, namespace: &'b str, name: &'b str) -> &'b PolicyState {
        match self.stored.get(&(namespace, name)) {
            Some(state) => state,
            None if name == DEFAULT_POLICY => &self.built_in,
            None => &PolicyState::Unusable,
        }
    }
}

/// Every item, with its namespace and its name.
fn each<V>(items: &Items<V>) -> impl Iterator<Item = (&str, &str, &V)> {
    items
        .iter()
        .flat_map(|(namespace, named)| named.iter().map(move |(name, item)| (namespace.as_str(), name.as_str(), item)))
}

async fn publish(Findings { total, status_patches, missed }: Findings, client: &Client, events: &Events) {
    METRICS.set_pods(Some(total));
    let write = async |((namespace, name), patch): (PolicyKey, Value)| {
        let policies = Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &policy_resource());
        let params = PatchParams::default();
        let patch = Patch::Merge(patch);
        api::write("status", || policies.patch_status(&name, &params, &patch)).await;
    };
    stream::iter(status_patches).for_each_concurrent(CONCURRENCY, write).await;
    stream::iter(missed).for_each_concurrent(CONCURRENCY, |(pod, notice)| events.tell(pod, notice)).await;
}

fn pod_reference(namespace: &str, name: &str, uid: &str) -> ObjectReference {
    ObjectReference {
        api_version: Some("v1".into()),
        kind: Some("Pod".into()),
        namespace: Some(namespace.into()),
        name: Some(name.into()),
        uid: Some(uid.into()),
        ..ObjectReference::default()
    }
}

fn missed_notice(policy: &str) -> Notice {
    let note = format!(
        "This pod is not protected: it was created before it opted in to GracefulPolicy {policy:?}, \
         while that was missing or disabled, or while Lull's webhook could not be reached. Replace it, as with kubectl rollout restart."
    );
    Notice { warning: true, reason: NOT_INJECTED, note }
}

fn now() -> String {
    format!("{:.0}", Timestamp::now())
}
