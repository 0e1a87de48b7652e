//! Decides, from one look at the cluster, each policy's status, the metrics' counts and the warnings that are due.

use super::{
    fits,
    misrouted::Misrouted,
    policy_status::{self, Usage},
};
use crate::{
    api::mirror::{Items, each},
    catalog::{CLUSTER, Policies, Workload},
    controller::jobs::StatusWrite,
};
use k8s_openapi::api::core::v1::ObjectReference;
use lull_admission::{
    admit::PolicyState,
    standing::{Marks, Standing},
    trouble::{Trouble, TroubleKind},
    workload::WorkloadId,
};
use lull_crds::{LastDrain, Pods};
use lull_events::{Notice, Reason};
use lull_resolve::{Revision, Settings};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

/// A namespace, or `CLUSTER`, and the name of a policy.
pub type PolicyKey = (String, String);

#[derive(PartialEq)]
pub struct UninjectedPod {
    pub uid: String,
    pub marks: Marks,
}

pub struct Census<'a> {
    pub settings: &'a Settings,
    pub policies: &'a Policies,
    pub namespace_labels: &'a BTreeMap<String, String>,
    pub workloads: &'a [Arc<Workload>],
    /// Each with the name of its policy.
    pub troubled: &'a [(&'a Workload, &'a str, &'a Trouble)],
    pub misrouted: &'a [Misrouted<'a>],
    pub injected: &'a Items<Marks>,
    pub uninjected: &'a Items<UninjectedPod>,
    /// The drains that policies' statuses have yet to show.
    pub drains: &'a HashMap<PolicyKey, LastDrain>,
}

/// What a census has to publish.
#[derive(Default)]
pub struct CensusResults {
    pub total: Pods,
    pub unfit: Vec<(WorkloadId, TroubleKind)>,
    pub statuses: Vec<StatusWrite>,
    pub notices: Vec<(ObjectReference, Notice)>,
}

/// What is known of each stored policy, by the namespace that it is listed under and its name.
type Usages<'a> = HashMap<(&'a str, &'a str), Usage<'a>>;

impl<'a> Census<'a> {
    /// `has_told` takes an object's UID and an Event's reason. It spares the words of a warning that is not due.
    pub fn results(&self, has_told: impl Fn(&str, Reason) -> bool, now: &str) -> CensusResults {
        let mut results = CensusResults::default();
        let mut usages = Usages::new();
        self.count_workloads(&mut results, &mut usages);
        self.count_pods(&mut results, &mut usages, has_told);
        for ((home, name), drain) in self.drains {
            usages.entry((home, name)).or_default().last_drain = Some(drain.clone());
        }
        for (home, name, policy) in self.policies.each() {
            let usage = usages.remove(&(home, name)).unwrap_or_default();
            if let Some(status) = policy_status::change(policy, usage, now) {
                results.statuses.push(StatusWrite {
                    home: home.into(),
                    name: name.into(),
                    uid: policy.uid.clone(),
                    status,
                });
            }
        }
        results
    }

    /// The namespace under which the policy of this name is listed, or the pod's own if there is none.
    fn home(&self, namespace: &'a str, name: &str) -> &'a str {
        self.policies.find(namespace, name).map_or(namespace, |(home, _)| home)
    }

    fn count_workloads(&self, results: &mut CensusResults, usages: &mut Usages<'a>) {
        for workload in self.workloads.iter().filter(|workload| workload.lacks_copy) {
            results.notices.push((workload.reference(), fits::uncopied_notice()));
        }
        for &(workload, policy, trouble) in self.troubled {
            let home = self.home(&workload.id.namespace, policy);
            usages.entry((home, policy)).or_default().troubled.push((workload.id.title_from(home), trouble));
            results.unfit.push((workload.id.clone(), trouble.kind));
            if let Some(notice) = fits::trouble_notice(policy, trouble) {
                results.notices.push((workload.reference(), notice));
            }
        }
        for misrouted @ Misrouted { workload, policy, fault } in self.misrouted {
            results.notices.extend(misrouted.notice().map(|notice| (workload.reference(), notice)));
            if let Some(policy) = policy {
                let home = self.home(&workload.id.namespace, policy);
                usages.entry((home, policy)).or_default().misrouted.push((fault, workload.id.title_from(home)));
            }
        }
    }

    fn count_pods(
        &self,
        results: &mut CensusResults,
        usages: &mut Usages<'a>,
        has_told: impl Fn(&str, Reason) -> bool,
    ) {
        // A state costs a pass over the policy's layers, so it is worked out once for all the policy's pods.
        let states = std::cell::RefCell::new(HashMap::<PolicyKey, PolicyState>::new());
        let state = |namespace: &str, name: &str| {
            let home = self.policies.find(namespace, name).map_or(CLUSTER, |(home, _)| home);
            let work_out = || PolicyState::of(self.policies.usable(home, name), self.settings);
            states.borrow_mut().entry((home.into(), name.into())).or_insert_with(work_out).clone()
        };
        // Only a pod without the agent can be missed, so only its UID is needed.
        let injected = each(self.injected).map(|(namespace, name, marks)| (namespace, name, None, marks));
        let uninjected =
            each(self.uninjected).map(|(namespace, name, pod)| (namespace, name, Some(&pod.uid), &pod.marks));

        for (namespace, name, uid, marks) in injected.chain(uninjected) {
            let is_current =
                |had: &Revision| matches!(state(namespace, &had.policy), PolicyState::Enabled(now) if now == *had);
            let is_disabled = |policy: &str| state(namespace, policy) == PolicyState::Disabled;
            let on_namespace = self.namespace_labels.get(namespace);
            let Some((policy, standing)) = marks.standing(on_namespace, is_current, is_disabled) else { continue };
            let usage = usages.entry((self.home(namespace, policy), policy)).or_default();
            standing.count_in(&mut results.total);
            standing.count_in(&mut usage.pods);
            if standing == Standing::Missed
                && let Some(uid) = uid
                && !has_told(uid, Reason::NotInjected)
            {
                let fits = usage.troubled.iter().all(|(_, trouble)| !trouble.kind.is_fault());
                let may_replace = fits && state(namespace, policy) != PolicyState::Unusable;
                results.notices.push((pod_reference(namespace, name, uid), missed_notice(policy, may_replace)));
            }
        }
    }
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

fn missed_notice(policy: &str, may_replace: bool) -> Notice {
    let advice = if may_replace {
        "Replace it, as with kubectl rollout restart."
    } else {
        "That policy is missing, or doesn't fit some of its workloads: see kubectl lull status."
    };
    let note = format!(
        "This pod is not protected: it was created before it opted in to the policy {policy:?}, \
         while that was missing or disabled, or while Lull's webhook could not be reached. {advice}"
    );
    Notice::warning(Reason::NotInjected, note)
}
