//! Whether a pod is protected, stale, missed or skipped. A policy's status and `kubectl lull` both say so.

use crate::{
    names::{DEFAULT_POLICY, INJECTED, POLICY, REVISION, SKIPPED},
    opt_in::policy_name,
    resolve::Revision,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use lull_crds::Pods;
use serde::Serialize;

/// What Lull has written on a pod, and what the pod asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Marks {
    named: Option<String>,
    injected: bool,
    revision: Option<Revision>,
    /// For what the pod is, and not for the state that its policy was in.
    skipped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Standing {
    Protected,
    /// Protected, but not as a new pod would be.
    Stale,
    Missed,
    Skipped,
}

impl Marks {
    pub fn of(pod: &ObjectMeta) -> Self {
        let annotation = |key: &str| pod.annotations.as_ref()?.get(key);
        Self {
            named: annotation(POLICY).cloned(),
            injected: pod.labels.as_ref().is_some_and(|labels| labels.contains_key(INJECTED)),
            revision: annotation(REVISION).and_then(|text| Revision::parse(text)),
            skipped: annotation(SKIPPED)
                .is_some_and(|reason| !reason.starts_with("GracefulPolicy") && !reason.starts_with(POLICY)),
        }
    }

    pub fn injected_from(&self) -> Option<&str> {
        self.revision.as_ref().map(|revision| revision.policy.as_str())
    }

    /// With the policy that the pod counts under, or `None` if it has nothing to do with Lull.
    /// `is_current` is whether a pod would get that revision of that policy now.
    pub fn standing<'a>(
        &'a self,
        on_namespace: Option<&'a String>,
        is_current: impl Fn(&Revision) -> bool,
        is_disabled: impl Fn(&str) -> bool,
    ) -> Option<(&'a str, Standing)> {
        let wanted = policy_name(self.named.as_ref(), on_namespace);
        if !self.injected {
            return Some((
                wanted?,
                if self.skipped || is_disabled(wanted?) { Standing::Skipped } else { Standing::Missed },
            ));
        }
        let current = self.revision.as_ref().is_some_and(|had| Some(had.policy.as_str()) == wanted && is_current(had));
        Some((
            wanted.or(self.injected_from()).unwrap_or(DEFAULT_POLICY),
            if current { Standing::Protected } else { Standing::Stale },
        ))
    }
}

impl Standing {
    pub fn count_in(self, pods: &mut Pods) {
        pods.protected += u32::from(matches!(self, Self::Protected | Self::Stale));
        pods.stale += u32::from(self == Self::Stale);
        pods.missed += u32::from(self == Self::Missed);
        pods.skipped += u32::from(self == Self::Skipped);
    }
}

#[cfg(test)]
mod tests {
    use super::{Standing::*, *};
    use crate::opt_in::Unusable;
    use serde_json::json;

    #[test]
    fn a_pod_counts_under_the_policy_that_it_asks_for_now() {
        for (annotations, on_namespace, expected) in [
            (json!({}), None, None),
            (json!({POLICY: "none"}), Some("far"), None),
            (json!({}), Some("far"), Some(("far", Missed))),
            (json!({POLICY: "a", SKIPPED: "why"}), Some("far"), Some(("a", Skipped))),
            (
                json!({POLICY: "a", SKIPPED: Unusable::Missing { name: "a".into(), namespace: "n".into() }.to_string()}),
                None,
                Some(("a", Missed)),
            ),
            (json!({POLICY: "off"}), None, Some(("off", Skipped))),
            (json!({POLICY: "a", REVISION: "a/1/1"}), None, Some(("a", Protected))),
            (json!({POLICY: "a", REVISION: "a/2/1"}), None, Some(("a", Stale))),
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
