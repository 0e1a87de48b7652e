//! What a policy's status should say.

use crate::catalog::StoredPolicy;
use lull_crds::{Condition, GracefulPolicyStatus, LastDrain, Pods};

/// The status to merge in, or `None` if the stored one says the same.
pub fn change(
    policy: &StoredPolicy,
    pods: Pods,
    last_drain: Option<LastDrain>,
    now: &str,
) -> Option<GracefulPolicyStatus> {
    // Each condition is true unless it has a problem, which becomes its message.
    let condition = |kind: &str, reason_if_true: &str, reason_if_false: &str, problem: Option<String>| {
        let (status, reason) = if problem.is_none() { ("True", reason_if_true) } else { ("False", reason_if_false) };
        let unchanged = policy.status.conditions.iter().flatten().find(|old| old.kind == kind && old.status == status);
        Condition {
            kind: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: problem.unwrap_or_default(),
            observed_generation: policy.generation,
            last_transition_time: unchanged.map_or(now, |old| &old.last_transition_time).into(),
        }
    };
    let unreadable = policy.spec.as_ref().err().map(ToString::to_string);
    let missed = advice_to_replace(pods.missed, "that opted in and were not injected");
    let stale = advice_to_replace(pods.stale, "with an older policy or agent");
    let status = GracefulPolicyStatus {
        observed_generation: policy.generation,
        conditions: Some(vec![
            condition("Ready", "Accepted", "Unreadable", unreadable),
            condition("Protected", "NoneMissed", "PodsMissed", missed),
            condition("UpToDate", "NoneStale", "PodsStale", stale),
        ]),
        pods: Some(pods),
        last_drain,
    };
    // A merge without a drain leaves the stored one in place, so the stored one is no difference.
    let stored = GracefulPolicyStatus { last_drain: None, ..policy.status.clone() };
    (status != stored).then_some(status)
}

fn advice_to_replace(count: u32, which: &str) -> Option<String> {
    (count > 0).then(|| format!("Pods {which}: {count}. Replace them, as with kubectl rollout restart."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_is_written_only_to_change_it_and_a_transition_keeps_its_time() {
        let mut policy =
            StoredPolicy { uid: None, generation: Some(1), spec: Ok(Default::default()), status: Default::default() };
        policy.status = change(&policy, Pods::default(), None, "first").unwrap();
        assert_eq!(change(&policy, Pods::default(), None, "later"), None);

        policy.generation = Some(2);
        let status = change(&policy, Pods { protected: 3, stale: 3, ..Pods::default() }, None, "later").unwrap();
        let seen: Vec<String> = (status.conditions.unwrap().iter())
            .map(|it| format!("{} {} {} {:?}", it.kind, it.status, it.last_transition_time, it.observed_generation))
            .collect();
        assert_eq!(seen, ["Ready True first Some(2)", "Protected True first Some(2)", "UpToDate False later Some(2)"]);
    }
}
