//! Whether a pod is protected, observed, stale, missed or skipped. A policy's status and `kubectl lull` both say so.

use crate::{
    names::{BRIEF, DEFAULT_POLICY, INJECTED, OBSERVED, POLICY, REVISION, SKIP_REASON},
    opt_in::policy_name,
    skip_code::SkipCode,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use lull_crds::Pods;
use lull_plan::Brief;
use lull_resolve::Revision;
use serde::Serialize;

/// What Lull has written on a pod, and what the pod asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Marks {
    /// The policy in the pod's own annotation.
    named: Option<String>,
    injected: bool,
    /// Its agent holds nothing, by its plan or by its brief.
    observed: bool,
    revision: Option<Revision>,
    /// The pod was skipped for what it is, and not for the state of its policy, so replacing it would not help.
    cannot_be_injected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Standing {
    Protected,
    /// Protected, but not as a new pod would be.
    Stale,
    Observed,
    /// Observed, but not as a new pod would be.
    StaleObserved,
    /// The pod has opted in and lacks the agent.
    Missed,
    /// The pod lacks the agent, and so would its replacement.
    Skipped,
}

impl Marks {
    pub fn of(pod: &ObjectMeta) -> Self {
        let annotation = |key: &str| pod.annotations.as_ref()?.get(key);
        let has_lasting_cause = |code: &String| !SkipCode::parse(code).is_some_and(SkipCode::is_due_to_policy);
        let cannot_be_injected = annotation(SKIP_REASON).is_some_and(has_lasting_cause);
        let is_off = |json: &String| serde_json::from_str::<Brief>(json).is_ok_and(|brief| brief.off);
        Self {
            observed: annotation(OBSERVED).is_some() || annotation(BRIEF).is_some_and(is_off),
            named: annotation(POLICY).cloned(),
            injected: pod.labels.as_ref().is_some_and(|labels| labels.contains_key(INJECTED)),
            revision: annotation(REVISION).and_then(|text| Revision::parse(text)),
            cannot_be_injected,
        }
    }

    /// The name of the policy that the pod was injected from.
    pub fn injected_from(&self) -> Option<&str> {
        self.revision.as_ref().map(|revision| revision.policy.as_str())
    }

    /// The policy that the pod counts under and its standing, or `None` if it has nothing to do with Lull.
    /// `is_current` tells whether a pod would get that revision of that policy now.
    pub fn standing<'a>(
        &'a self,
        on_namespace: Option<&'a String>,
        is_current: impl Fn(&Revision) -> bool,
        is_disabled: impl Fn(&str) -> bool,
    ) -> Option<(&'a str, Standing)> {
        let wanted = policy_name(self.named.as_ref(), on_namespace);
        if !self.injected {
            let wanted = wanted?;
            let is_skipped = self.cannot_be_injected || is_disabled(wanted);
            return Some((wanted, if is_skipped { Standing::Skipped } else { Standing::Missed }));
        }
        let policy = wanted.or(self.injected_from()).unwrap_or(DEFAULT_POLICY);
        let is_up_to_date = self.injected_from() == wanted && self.revision.as_ref().is_some_and(is_current);
        let standing = match (self.observed, is_up_to_date) {
            (false, true) => Standing::Protected,
            (false, false) => Standing::Stale,
            (true, true) => Standing::Observed,
            (true, false) => Standing::StaleObserved,
        };
        Some((policy, standing))
    }
}

impl Standing {
    pub fn count_in(self, pods: &mut Pods) {
        match self {
            Self::Protected => pods.protected += 1,
            Self::Stale => {
                pods.protected += 1;
                pods.stale += 1;
            }
            Self::Observed => pods.observed += 1,
            Self::StaleObserved => {
                pods.observed += 1;
                pods.stale += 1;
            }
            Self::Missed => pods.missed += 1,
            Self::Skipped => pods.skipped += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Standing::*, *};
    use crate::names::SKIPPED;
    use serde_json::json;

    #[test]
    fn a_pod_counts_under_the_policy_that_it_asks_for_now() {
        for (annotations, on_namespace, expected) in [
            (json!({}), None, None),
            (json!({POLICY: "none"}), Some("far"), None),
            (json!({}), Some("far"), Some(("far", Missed))),
            // Release 0.1.0 stored no code. The pod's replacement gets the agent, or else a code.
            (json!({POLICY: "a", SKIPPED: "why"}), Some("far"), Some(("a", Missed))),
            (json!({POLICY: "a", SKIPPED: "other words", SKIP_REASON: "PolicyMissing"}), None, Some(("a", Missed))),
            (json!({POLICY: "a", SKIPPED: "why", SKIP_REASON: "NotLinux"}), None, Some(("a", Skipped))),
            (json!({POLICY: "a", SKIPPED: "why", SKIP_REASON: "FromALaterRelease"}), None, Some(("a", Skipped))),
            (json!({POLICY: "off"}), None, Some(("off", Skipped))),
            (json!({POLICY: "a", REVISION: "a/1/1"}), None, Some(("a", Protected))),
            (json!({POLICY: "a", REVISION: "a/2/1"}), None, Some(("a", Stale))),
            (json!({POLICY: "a", REVISION: "a/1/1", OBSERVED: "true"}), None, Some(("a", Observed))),
            (json!({POLICY: "a", REVISION: "a/2/1", BRIEF: r#"{"off":true}"#}), None, Some(("a", StaleObserved))),
            (json!({POLICY: "a", REVISION: "nonsense"}), None, Some(("a", Stale))),
            (json!({REVISION: "a/1/1"}), Some("far"), Some(("far", Stale))),
            (json!({REVISION: "a/1/1"}), None, Some(("a", Stale))),
        ] {
            let labels = annotations.get(REVISION).map(|_| json!({INJECTED: "true"}));
            let marks =
                Marks::of(&serde_json::from_value(json!({"annotations": annotations, "labels": labels})).unwrap());
            let on_namespace = on_namespace.map(String::from);
            assert_eq!(
                marks.standing(on_namespace.as_ref(), |had| had.spec == 1, |name| name == "off"),
                expected,
                "{annotations}"
            );
        }
    }
}
