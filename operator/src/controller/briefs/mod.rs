//! Keeps each pod's brief in step with its policy, its Services, its workload's history and its kubelet. Many pods never need one.

mod briefed_pod;
mod endpoints;

pub use endpoints::Slice;

use super::{
    jobs::{BriefPost, BriefWrite},
    outbox::Outbox,
    pods::InjectedPod,
};
use crate::{
    api::mirror::{Mirror, object_in},
    catalog::Catalog,
};
use briefed_pod::{BriefedPod, Need};
use endpoints::{Endpoints, Memberships};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Service};
use kube::runtime::watcher::Event;
use lull_admission::{
    irreplaceable::{Selection, Situation, is_for_one_node},
    workload::Succession,
};
use lull_crds::Scope;
use lull_plan::{Brief, Irreplaceable, Lessons};
use lull_resolve::Settings;
use std::{
    cell::LazyCell,
    collections::{BTreeMap, HashMap},
    time::Duration,
};
use tokio::time::Instant;

/// An agent that is unready for this long after its app is told what the kubelet finds.
const PATIENCE_WITH_A_START: Duration = Duration::from_secs(10);

pub struct Briefs<'a> {
    catalog: &'a Catalog,
    settings: &'a Settings,
    pods: Mirror<BriefedPod>,
    services: Mirror<Selection>,
    slices: Mirror<Endpoints>,
    /// The claims that only one node can mount.
    exclusive_claims: Mirror<()>,
    /// The revisions that the last round saw.
    judged: [u64; 8],
    notes: Notes,
}

/// What is remembered of a few pods from one round to the next, by their UIDs.
#[derive(Default)]
struct Notes {
    /// Since when only the agent has been unready.
    agent_unready_since: HashMap<String, Instant>,
    /// What the agent of a deleted pod was last sent.
    sent: HashMap<String, Brief>,
}

impl<'a> Briefs<'a> {
    pub fn new(catalog: &'a Catalog, settings: &'a Settings) -> Self {
        Self {
            catalog,
            settings,
            pods: Mirror::default(),
            services: Mirror::default(),
            slices: Mirror::default(),
            exclusive_claims: Mirror::default(),
            judged: [0; 8],
            notes: Notes::default(),
        }
    }

    /// Neither a deadline nor an observed pod's deletion can wait for the next tick.
    pub fn observe_pod(&mut self, change: &Event<InjectedPod>, outbox: &mut Outbox) {
        let briefed = object_in(change).and_then(|pod| BriefedPod::of(pod, self.catalog.workload_of(&pod.metadata)));
        if let Some(pod) = &briefed
            && let Some(post) = self.notes.post_for(pod, None)
        {
            outbox.send_brief(&pod.workload.namespace, post);
        }
        self.pods.apply(change, |_| briefed);
    }

    /// Whether another pod of its workload could take its callers now.
    pub fn has_ready_sibling(&self, pod: &InjectedPod) -> bool {
        let workload = self.catalog.workload_of(&pod.metadata);
        let pods = self.pods.read();
        let mut all = pods.items.get(&workload.namespace).into_iter().flat_map(BTreeMap::values);
        all.any(|other| other.is_ready && other.deletion.is_none() && other.workload == workload)
    }

    pub fn observe_service(&mut self, change: &Event<Service>) {
        self.services.apply(change, |service| Some(Selection::of(service)));
    }

    pub fn observe_slice(&mut self, change: &Event<Slice>) {
        self.slices.apply(change, Endpoints::of);
    }

    pub fn observe_claim(&mut self, change: &Event<PersistentVolumeClaim>) {
        self.exclusive_claims.apply(change, |claim| is_for_one_node(claim).then_some(()));
    }

    pub fn tick(&mut self, outbox: &mut Outbox) {
        let revisions = [
            self.pods.revision(),
            self.services.revision(),
            self.slices.revision(),
            self.exclusive_claims.revision(),
            self.catalog.workloads.revision(),
            self.catalog.histories.revision(),
            self.catalog.policies_of(Scope::Namespace).revision(),
            self.catalog.policies_of(Scope::Cluster).revision(),
        ];
        // A mirror's revision is 0 until its first listing is complete.
        let all_listed = !revisions.contains(&0) && self.catalog.has_listed_workloads();
        if all_listed && (revisions != self.judged || !self.notes.agent_unready_since.is_empty()) {
            self.judged = revisions;
            self.brief_all(outbox);
        }
    }

    fn brief_all(&mut self, outbox: &mut Outbox) {
        let mut before = std::mem::take(&mut self.notes);
        let mut notes = Notes::default();
        let mut writes = Vec::new();
        let policies = self.catalog.policies();
        for (namespace, pods) in &self.pods.read().items {
            // A pod whose policy has gone keeps its plan, unless the whole fleet is switched off.
            let is_off = |name: &str| {
                let policy = policies.usable(namespace, name);
                policy.map_or(self.settings.is_switched_off(), |policy| policy.is_off(self.settings))
            };
            let mut switches = HashMap::new();
            for (name, pod, irreplaceable) in self.judge(namespace, pods) {
                notes.agent_unready_since.extend(before.agent_unready_since.remove_entry(&pod.uid));
                notes.sent.extend(before.sent.remove_entry(&pod.uid));
                let history = self.lessons_for(pod, irreplaceable);
                let ready = notes.verdicts_for(pod);
                let policy = pod.policy.as_deref().filter(|_| !pod.observes);
                let off = policy.is_some_and(|name| *switches.entry(name).or_insert_with(|| is_off(name)));
                let brief = Brief { pod: pod.uid.clone(), off, irreplaceable, ready, history, ..Brief::default() };
                if let Some(post) = notes.post_for(pod, Some(&brief)) {
                    outbox.send_brief(namespace, post);
                } else if pod.deletion.is_none() && pod.written.as_deref() != Some(&brief) {
                    writes.push(BriefWrite { namespace: namespace.clone(), name: name.into(), brief });
                }
            }
        }
        self.notes = notes;
        outbox.set_briefs(writes);
    }

    fn lessons_for(&self, pod: &BriefedPod, irreplaceable: Option<Irreplaceable>) -> Lessons {
        let history = self.catalog.histories.of(&pod.workload).filter(|_| pod.uses_history);
        history.map(|history| history.lessons_for(&pod.uid, irreplaceable.is_none())).unwrap_or_default()
    }

    /// Each of a namespace's pods, with its name and whether it is irreplaceable.
    fn judge<'p>(
        &self,
        namespace: &str,
        pods: &'p BTreeMap<String, BriefedPod>,
    ) -> Vec<(&'p str, &'p BriefedPod, Option<Irreplaceable>)> {
        let (services, slices, claims) = (self.services.read(), self.slices.read(), self.exclusive_claims.read());
        let memberships = LazyCell::new(|| {
            let slices = slices.items.get(namespace).into_iter().flat_map(BTreeMap::values);
            Memberships::new(slices, |service| services.get(namespace, service))
        });
        let judge = |name: &str, pod: &BriefedPod| {
            let workload = self.catalog.find_workload(&pod.workload)?;
            // Once the pod has been deleted, only the siblings that are there count.
            let alone = Succession { cannot_surge: workload.succession.cannot_surge, ..Succession::default() };
            let situation = Situation {
                succession: if pod.deletion.is_some() { alone } else { workload.succession },
                template_labels: &workload.backend.labels,
                has_exclusive: pod.exclusives.any(|claim| claims.get(namespace, claim).is_some()),
            };
            situation.successor_waits().then(|| situation.judge(memberships.alternatives_to(name)))?
        };
        pods.iter().map(|(name, pod)| (name.as_str(), pod, judge(name, pod))).collect()
    }
}

impl Notes {
    fn verdicts_for(&mut self, pod: &BriefedPod) -> Option<BTreeMap<String, u32>> {
        let verdicts = pod.verdicts.as_ref()?;
        let unready_since = self.agent_unready_since.remove(&pod.uid).unwrap_or_else(Instant::now);
        let is_needed = match verdicts.need {
            Need::No => false,
            Need::IfItLasts => {
                self.agent_unready_since.insert(pod.uid.clone(), unready_since);
                unready_since.elapsed() >= PATIENCE_WITH_A_START
            }
            Need::Yes => true,
        };
        is_needed.then(|| verdicts.ready.clone())
    }

    /// What the agent of a deleted pod has yet to hear. A pod that was irreplaceable stays so: a failover gives its
    /// Service another pod, but its successor still waits. `latest` is what it would be told if it still served.
    fn post_for(&mut self, pod: &BriefedPod, latest: Option<&Brief>) -> Option<BriefPost> {
        let deletion = pod.deletion?;
        let known = self.sent.get(&pod.uid).or(pod.written.as_deref()).cloned().unwrap_or_default();
        let known = Brief { pod: pod.uid.clone(), ready: None, ..known };
        let latest = latest.unwrap_or(&known);
        let brief = Brief {
            off: known.off || latest.off,
            deleted: pod.observes,
            irreplaceable: known.irreplaceable.max(latest.irreplaceable),
            grace: deletion.grace,
            history: latest.history.clone(),
            ..known.clone()
        };
        if brief == known {
            return None;
        }
        self.sent.insert(pod.uid.clone(), brief.clone());
        Some(BriefPost { agent: deletion.agent, brief })
    }
}
