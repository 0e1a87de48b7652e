//! What a policy's status should say.

use crate::catalog::StoredPolicy;
use lull_crds::{Condition, GracefulPolicyStatus, LastDrain, Pods};

/// The status to merge in, if the stored one differs.
pub fn change(
    policy: &StoredPolicy,
    pods: Pods,
    last_drain: Option<LastDrain>,
    now: &str,
) -> Option<GracefulPolicyStatus> {
    let replace = |count: u32, what: &str| {
        (count > 0).then(|| format!("Pods {what}: {count}. Replace them, as with kubectl rollout restart."))
    };
    let conditions = [
        ("Ready", "Accepted", "Unreadable", policy.spec.as_ref().err().map(ToString::to_string)),
        ("Protected", "NoneMissed", "PodsMissed", replace(pods.missed, "that opted in and were not injected")),
        ("UpToDate", "NoneStale", "PodsStale", replace(pods.stale, "with an older policy or agent")),
    ];
    let conditions = conditions.map(|(kind, good, bad, problem)| {
        let (status, reason) = if problem.is_none() { ("True", good) } else { ("False", bad) };
        let same = policy.status.conditions.iter().flatten().find(|old| old.kind == kind && old.status == status);
        Condition {
            kind: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: problem.unwrap_or_default(),
            observed_generation: policy.generation,
            last_transition_time: same.map_or(now, |old| &old.last_transition_time).into(),
        }
    });
    let status = GracefulPolicyStatus {
        observed_generation: policy.generation,
        conditions: Some(conditions.into()),
        pods: Some(pods),
        last_drain,
    };
    (status != GracefulPolicyStatus { last_drain: None, ..policy.status.clone() }).then_some(status)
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
