//! Follows the running pods, and publishes a census of them and their workloads whenever something has changed.

mod census;
mod fits;
mod misrouted;
mod policy_status;

use super::{
    outbox::Outbox,
    pods::{InjectedPod, Stop},
};
use crate::{
    api::mirror::Mirror,
    catalog::{CLUSTER, Catalog, Policies},
    metrics::METRICS,
};
use census::{Census, PolicyKey, UninjectedPod};
use fits::{Fits, NextPod};
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::{api::PartialObjectMeta, runtime::watcher::Event};
use lull_admission::{routes::ProxyNeeds, standing::Marks, trouble::Trouble};
use lull_crds::{LastDrain, Scope};
use lull_resolve::Chart;
use misrouted::ProxiedPod;
use std::collections::HashMap;

pub struct Survey<'a> {
    catalog: &'a Catalog,
    chart: &'a Chart,
    /// The running pods that have the agent.
    injected: Mirror<Marks>,
    proxied: Mirror<ProxiedPod>,
    /// Every other running pod, since a label on its namespace can opt it in at any time.
    uninjected: Mirror<UninjectedPod>,
    minor_version: Option<u32>,
    /// How often the cluster's version has been asked for. Each time brings a census, which repeats the warnings that
    /// are due and any status that the queue has given up.
    version_looks: u64,
    fits: Fits,
    /// The latest drain since the last census, by its pod's namespace and the name of its policy.
    new_drains: HashMap<PolicyKey, LastDrain>,
    /// The latest drain of each policy whose stored status doesn't show it yet.
    unwritten_drains: HashMap<PolicyKey, LastDrain>,
    /// The revisions that the last census saw.
    counted: [u64; 10],
}

impl<'a> Survey<'a> {
    pub fn new(catalog: &'a Catalog, chart: &'a Chart) -> Self {
        Self {
            catalog,
            chart,
            injected: Mirror::default(),
            proxied: Mirror::default(),
            uninjected: Mirror::default(),
            minor_version: None,
            version_looks: 0,
            fits: Fits::default(),
            new_drains: HashMap::new(),
            unwritten_drains: HashMap::new(),
            counted: [0; 10],
        }
    }

    pub fn observe_injected(&mut self, change: &Event<InjectedPod>) {
        self.injected.apply(change, |pod| pod.is_live().then(|| Marks::of(&pod.metadata)));
        self.proxied.apply(change, |pod| ProxiedPod::of(pod, self.catalog));
    }

    pub fn observe_uninjected(&mut self, change: &Event<PartialObjectMeta<Pod>>) {
        self.uninjected.apply(change, |pod| {
            if pod.metadata.deletion_timestamp.is_some() {
                return None;
            }
            Some(UninjectedPod { uid: pod.metadata.uid.clone()?, marks: Marks::of(&pod.metadata) })
        });
    }

    pub fn observe_minor_version(&mut self, minor_version: Option<u32>) {
        self.minor_version = minor_version.or(self.minor_version);
        self.version_looks += 1;
    }

    pub fn has_listed_injected(&self) -> bool {
        self.injected.revision() > 0
    }

    pub fn has_injected(&self, namespace: &str, name: &str) -> bool {
        self.injected.read().get(namespace, name).is_some()
    }

    pub fn note_drain(&mut self, stop: &Stop) {
        let Some(policy) = &stop.policy else { return };
        let notice = &stop.news.notice;
        let drain = LastDrain {
            pod: stop.pod.clone(),
            time: now(),
            outcome: notice.reason.name().into(),
            message: notice.note.clone(),
        };
        self.new_drains.insert((stop.workload.namespace.clone(), policy.clone()), drain);
    }

    pub fn tick(&mut self, outbox: &mut Outbox) {
        let revisions = [
            self.injected.revision(),
            self.uninjected.revision(),
            self.catalog.policies_of(Scope::Namespace).revision(),
            self.catalog.policies_of(Scope::Cluster).revision(),
            self.catalog.namespaces_revision(),
            self.proxied.revision(),
            self.catalog.services.revision(),
            // A cluster may lack the records' kind for a while, and the rest must not wait for them.
            self.catalog.histories.revision() + 1,
            self.catalog.workloads.revision(),
            self.version_looks,
        ];
        // A mirror's revision is 0 until its first listing is complete.
        let all_listed = !revisions.contains(&0);
        if all_listed && (revisions != self.counted || !self.new_drains.is_empty()) {
            self.counted = revisions;
            self.take_census(outbox);
        }
    }

    fn take_census(&mut self, outbox: &mut Outbox) {
        let policies = self.catalog.policies();
        let namespace_labels = self.catalog.namespace_labels();
        let workloads = self.catalog.workloads.all();
        self.update_unwritten_drains(&policies);
        let rules = |namespace: &str| self.catalog.namespace_rules(namespace);
        self.fits.update(&workloads, &policies, &namespace_labels, self.minor_version, rules, |workload, name| {
            let admission = self.catalog.admit_next_pod(workload, name, &policies, self.chart, self.minor_version);
            let policy = policies.usable(&workload.id.namespace, name).ok();
            NextPod {
                trouble: Trouble::of(&admission),
                proxy_needs: ProxyNeeds::of_next_pod(policy.as_ref(), &admission, &self.chart.settings),
            }
        });
        let misrouted = misrouted::find(&workloads, &self.fits, &self.proxied.read().items, self.catalog);
        let census = Census {
            settings: &self.chart.settings,
            policies: &policies,
            namespace_labels: &namespace_labels,
            workloads: &workloads,
            troubled: &self.fits.troubled(),
            misrouted: &misrouted,
            injected: &self.injected.read().items,
            uninjected: &self.uninjected.read().items,
            drains: &self.unwritten_drains,
        };
        let results = census.results(|uid, reason| outbox.has_told(uid, reason), &now());
        METRICS.set_pods(results.total);
        METRICS.workloads.set_unfit(&results.unfit);
        METRICS.workloads.set_misrouted(misrouted.iter().map(|it| (&it.workload.id, it.fault.reason())));
        outbox.set_statuses(results.statuses);
        for (object, notice) in results.notices {
            outbox.tell(object, notice);
        }
    }

    fn update_unwritten_drains(&mut self, policies: &Policies) {
        for ((namespace, name), mut drain) in self.new_drains.drain() {
            let Some((home, _)) = policies.find(&namespace, &name) else { continue };
            if home == CLUSTER {
                drain.pod = format!("{namespace}/{}", drain.pod);
            }
            self.unwritten_drains.insert((home.into(), name), drain);
        }
        self.unwritten_drains.retain(|(home, name), drain| {
            policies.get(home, name).is_some_and(|policy| policy.status.last_drain.as_ref() != Some(drain))
        });
    }
}

fn now() -> String {
    format!("{:.0}", Timestamp::now())
}
