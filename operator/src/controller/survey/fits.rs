//! Finds the workloads whose next pod would be refused, or would go without some of its policy.

use crate::catalog::{Policies, Workload};
use lull_admission::{names::POLICY, routes::ProxyNeeds, trouble::Trouble};
use lull_events::{Notice, Reason};
use lull_resolve::NamespaceRules;
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

/// Judging a workload costs as much as an admission, so it is done again only when its grounds change.
#[derive(Default)]
pub struct Fits(HashMap<String, Fit>);

/// How a policy fits a workload that has opted in to it.
struct Fit {
    grounds: Grounds,
    next_pod: NextPod,
}

/// What the admission of a workload's next pod shows.
pub struct NextPod {
    pub trouble: Option<Trouble>,
    pub proxy_needs: ProxyNeeds,
}

#[derive(PartialEq)]
struct Grounds {
    workload: Arc<Workload>,
    policy_name: String,
    /// The UID and the generation of the policy that the name stands for.
    policy: Option<(Option<String>, Option<i64>)>,
    minor_version: Option<u32>,
    namespace_rules: NamespaceRules,
}

impl Fits {
    /// `examine` takes the name of the workload's policy too.
    pub fn update(
        &mut self,
        workloads: &[Arc<Workload>],
        policies: &Policies,
        namespace_labels: &BTreeMap<String, String>,
        minor_version: Option<u32>,
        namespace_rules: impl Fn(&str) -> NamespaceRules,
        examine: impl Fn(&Workload, &str) -> NextPod,
    ) {
        let mut before = std::mem::take(&mut self.0);
        for workload in workloads {
            let Some(name) = workload.policy_name(namespace_labels.get(&workload.id.namespace)) else { continue };
            let grounds = Grounds {
                workload: workload.clone(),
                policy_name: name.into(),
                policy: policies
                    .find(&workload.id.namespace, name)
                    .map(|(_, found)| (found.uid.clone(), found.generation)),
                minor_version,
                namespace_rules: namespace_rules(&workload.id.namespace),
            };
            let next_pod = match before.remove(&workload.uid) {
                Some(known) if known.grounds == grounds => known.next_pod,
                _ => examine(workload, name),
            };
            self.0.insert(workload.uid.clone(), Fit { grounds, next_pod });
        }
    }

    /// The name of the workload's policy, and what that asks of its Services. `None` if it has not opted in.
    pub fn proxy_needs(&self, workload: &Workload) -> Option<(&str, &ProxyNeeds)> {
        self.0.get(&workload.uid).map(|fit| (fit.grounds.policy_name.as_str(), &fit.next_pod.proxy_needs))
    }

    /// Each workload in trouble with the name of its policy, in an order that doesn't change.
    pub fn troubled(&self) -> Vec<(&Workload, &str, &Trouble)> {
        let mut troubled: Vec<_> = (self.0.values())
            .filter_map(|fit| {
                Some((&*fit.grounds.workload, fit.grounds.policy_name.as_str(), fit.next_pod.trouble.as_ref()?))
            })
            .collect();
        troubled.sort_by_key(|&(workload, ..)| &workload.id);
        troubled
    }
}

/// `None` where the policy's author meant it so.
pub fn trouble_notice(policy: &str, trouble: &Trouble) -> Option<Notice> {
    let note = format!("Keep its running pods until this or the policy {policy:?} is mended, since {trouble}.");
    trouble.kind.is_fault().then_some(Notice::warning(Reason::PolicyDoesNotFit, note))
}

pub fn uncopied_notice() -> Notice {
    let note = format!(
        "{POLICY} changed without passing Lull's webhook, so the pod template lacks the change. \
         Any update brings it over and rolls the workload, such as kubectl rollout restart."
    );
    Notice::warning(Reason::PolicyNotCopied, note)
}
