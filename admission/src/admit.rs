//! What becomes of a pod that has opted in.

use crate::{inject, opt_in::Unusable, skip_code::SkipCode};
use json_patch::Patch;
use lull_crds::Scope;
use lull_resolve::{Facts, Injection, MissingPolicy, NotInjected, Policy, Refusal, Revision, Settings, Skip, pod::Pod};
use serde_json::Value;

#[derive(Debug)]
pub enum Admission {
    Inject(Box<Injection>),
    /// The pod is let in without the agent.
    Skip(SkipReason),
    Refuse(RefusalReason),
}

#[derive(Debug, thiserror::Error)]
pub enum SkipReason {
    /// This happens only under `MissingPolicy::Admit`.
    #[error(transparent)]
    UnusablePolicy(Unusable),
    #[error(transparent)]
    Resolved(Skip),
}

#[derive(Debug, thiserror::Error)]
pub enum RefusalReason {
    #[error(transparent)]
    UnusablePolicy(Unusable),
    #[error("{} {policy:?} doesn't fit: {refusal}", scope.kind())]
    DoesNotFit { scope: Scope, policy: String, refusal: Refusal },
}

/// `policy` is what `opt_in::usable` makes of the policy that the pod names.
pub fn admit(policy: Result<Policy, Unusable>, pod: &Pod, facts: &Facts) -> Admission {
    if facts.chart.settings.is_switched_off() {
        return Admission::Skip(SkipReason::Resolved(Skip::SwitchedOff));
    }
    let policy = match (policy, facts.chart.missing_policy) {
        (Ok(policy), _) => policy,
        (Err(unusable), MissingPolicy::Admit) => return Admission::Skip(SkipReason::UnusablePolicy(unusable)),
        (Err(unusable), MissingPolicy::Refuse) => return Admission::Refuse(RefusalReason::UnusablePolicy(unusable)),
    };
    match lull_resolve::injection(&policy, pod, facts) {
        Ok(injection) => Admission::Inject(Box::new(injection)),
        Err(NotInjected::Skipped(skip)) => Admission::Skip(SkipReason::Resolved(skip)),
        Err(NotInjected::Refused(refusal)) => {
            Admission::Refuse(RefusalReason::DoesNotFit { scope: policy.scope, policy: policy.name, refusal })
        }
    }
}

impl Admission {
    /// The patch of the pod that this was decided for. It is empty for a refusal.
    pub fn patch(&self, pod: &Value, facts: &Facts) -> Patch {
        match self {
            Self::Inject(injection) => inject::injection_patch(pod, injection, facts),
            Self::Skip(reason) => inject::skip_patch(pod, &reason.to_string(), reason.code()),
            Self::Refuse(_) => Patch::default(),
        }
    }
}

impl SkipReason {
    pub fn code(&self) -> SkipCode {
        match self {
            Self::UnusablePolicy(Unusable::BadName(_)) => SkipCode::PolicyNameInvalid,
            Self::UnusablePolicy(Unusable::Missing { .. }) => SkipCode::PolicyMissing,
            Self::UnusablePolicy(Unusable::Unreadable { .. }) => SkipCode::PolicyUnreadable,
            Self::Resolved(Skip::Disabled { .. } | Skip::DisabledInCluster { .. } | Skip::SwitchedOff) => {
                SkipCode::PolicyDisabled
            }
            Self::Resolved(Skip::NothingFits(_)) => SkipCode::NothingFits,
            Self::Resolved(Skip::NotLinux) => SkipCode::NotLinux,
            Self::Resolved(Skip::StaticPod) => SkipCode::StaticPod,
            Self::Resolved(Skip::UnsupportedStopHook { .. }) => SkipCode::UnsupportedStopHook,
            Self::Resolved(Skip::HostNetworkWithoutPorts) => SkipCode::HostNetworkWithoutPorts,
            Self::Resolved(Skip::UnreadableMeshProbes) => SkipCode::UnreadableMeshProbes,
            Self::Resolved(Skip::RunsToCompletion) => SkipCode::RunsToCompletion,
            Self::Resolved(Skip::ShortGracePeriod(_)) => SkipCode::ShortGracePeriod,
            Self::Resolved(Skip::NoRoomForAgent { .. }) => SkipCode::NoRoomForAgent,
        }
    }
}

/// The part of `admit`'s decision that is the same for every pod of a policy. Running pods are judged
/// by it, since only their metadata is kept.
#[derive(Clone, Debug, PartialEq)]
pub enum PolicyState {
    Unusable,
    Disabled,
    /// A pod that is injected now gets this revision.
    Enabled(Revision),
}

impl PolicyState {
    pub fn of(policy: Result<Policy, Unusable>, settings: &Settings) -> Self {
        match policy {
            _ if settings.is_switched_off() => Self::Disabled,
            Err(_) => Self::Unusable,
            Ok(policy) if policy.is_disabled(settings) => Self::Disabled,
            Ok(policy) => Self::Enabled(Revision::new(&policy, settings)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        names::POLICY,
        opt_in::usable,
        standing::{Marks, Standing},
    };
    use lull_crds::GracefulPolicySpec;
    use serde::Deserialize;
    use serde_json::json;

    /// Admits the pod under `MissingPolicy::Admit`, and returns it patched.
    fn admitted(mut pod: Value, name: &str, stored: Option<Value>) -> Value {
        let mut facts = Facts::outside_a_cluster();
        facts.chart.missing_policy = MissingPolicy::Admit;
        let policy = usable("shop", name, stored.map(|spec| (Scope::Namespace, GracefulPolicySpec::parse(&spec))));
        let admission = admit(policy, &Pod::deserialize(&pod).unwrap(), &facts);
        let patch = admission.patch(&pod, &facts);
        json_patch::patch(&mut pod, &patch).unwrap();
        pod
    }

    fn pod(name: &str, os: &str) -> Value {
        let spec = json!({"os": {"name": os}, "containers": [{"name": "app"}]});
        json!({"metadata": {"annotations": {POLICY: name}}, "spec": spec})
    }

    #[test]
    fn once_its_policy_works_a_skipped_pod_counts_as_missed_unless_it_was_itself_the_cause() {
        for (name, stored, os, code, expected) in [
            ("Web!", None, "linux", "PolicyNameInvalid", Standing::Missed),
            ("web", None, "linux", "PolicyMissing", Standing::Missed),
            ("web", Some(json!({"ports": 3})), "linux", "PolicyUnreadable", Standing::Missed),
            ("web", Some(json!({"enabled": false})), "linux", "PolicyDisabled", Standing::Missed),
            ("web", Some(json!({})), "windows", "NotLinux", Standing::Skipped),
        ] {
            let pod = admitted(pod(name, os), name, stored);
            assert_eq!(pod["metadata"]["annotations"]["lull.dev/skip-reason"], code);
            let marks = Marks::of(&Deserialize::deserialize(&pod["metadata"]).unwrap());
            assert_eq!(marks.standing(None, |_| true, |_| false), Some((name, expected)), "{code}");
        }
    }

    #[test]
    fn a_copy_of_a_skipped_pod_is_injected_as_the_pod_would_have_been() {
        let skipped = admitted(pod("web", "linux"), "web", None);
        assert_eq!(admitted(skipped, "web", Some(json!({}))), admitted(pod("web", "linux"), "web", Some(json!({}))));
    }
}
