//! What a policy's status should say.

use crate::catalog::StoredPolicy;
use lull_admission::{
    routes::RouteFault,
    trouble::{self, Trouble, TroubleKind},
};
use lull_crds::{Condition, GracefulPolicyStatus, LastDrain, Pods};

/// How much of the condition `Fits` may go to naming workloads, in bytes.
const ROOM_FOR_WORKLOADS: usize = 2000;
const MISROUTED_NAMED: usize = 5;

/// What a census has found of the pods and workloads that name a policy.
#[derive(Default)]
pub struct Usage<'a> {
    pub pods: Pods,
    pub last_drain: Option<LastDrain>,
    /// Each with its workload's title.
    pub troubled: Vec<(String, &'a Trouble)>,
    pub misrouted: Vec<(&'a RouteFault, String)>,
}

/// The status to merge in, or `None` if the stored one says the same.
pub fn change(
    policy: &StoredPolicy,
    Usage { pods, last_drain, troubled, mut misrouted }: Usage,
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
    let worst = troubled.iter().map(|(_, trouble)| trouble.kind).max();
    let unfit = worst.map(|_| trouble::summarise(troubled, ROOM_FOR_WORKLOADS).join(". ") + ".");
    let (why_not_ready, not_ready) = match &policy.spec {
        Err(problem) => ("Unreadable", Some(problem.to_string())),
        Ok(_) if worst == Some(TroubleKind::Refused) => ("PodsRefused", unfit.clone()),
        Ok(_) => ("PodsRefused", None),
    };
    let why_unfit = match worst {
        Some(TroubleKind::Refused) => "PodsRefused",
        Some(TroubleKind::Unprotected) => "PodsUnprotected",
        Some(TroubleKind::Trimmed) | None => "PartsLeftOut",
        Some(TroubleKind::Unproxied) => "ProxyLeftOut",
    };
    let advice = match worst {
        None if not_ready.is_none() => "Replace them, as with kubectl rollout restart.",
        Some(TroubleKind::Unproxied) => "kubectl lull status says which of them would gain from a rollout.",
        Some(_) | None => "See the conditions Ready and Fits first.",
    };
    let tell_of = |count: u32, which: &str| (count > 0).then(|| format!("Pods {which}: {count}. {advice}"));
    let missed = tell_of(pods.missed, "that opted in and were not injected");
    let stale = tell_of(pods.stale, "with an older policy or agent");
    misrouted.sort();
    let why_misrouted = misrouted.first().map_or("", |(fault, _)| fault.reason());
    let status = GracefulPolicyStatus {
        observed_generation: policy.generation,
        conditions: Some(vec![
            condition("Ready", "Accepted", why_not_ready, not_ready),
            condition("Protected", "NoneMissed", "PodsMissed", missed),
            condition("UpToDate", "NoneStale", "PodsStale", stale),
            condition("Fits", "AllFit", why_unfit, unfit),
            condition("Routed", "AllRouted", why_misrouted, describe_misrouted(&misrouted)),
        ]),
        pods: Some(pods),
        last_drain,
    };
    // A merge without a drain leaves the stored one in place, so the stored one is no difference.
    let stored = GracefulPolicyStatus { last_drain: None, ..policy.status.clone() };
    (status != stored).then_some(status)
}

fn describe_misrouted(misrouted: &[(&RouteFault, String)]) -> Option<String> {
    let named = misrouted.iter().take(MISROUTED_NAMED).map(|(fault, workload)| format!("{workload}: {fault}."));
    let unnamed = misrouted.len().saturating_sub(MISROUTED_NAMED);
    let rest = (unnamed > 0).then(|| format!("kubectl lull status -A names {unnamed} more."));
    named.chain(rest).reduce(|before, next| format!("{before} {next}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_is_written_only_to_change_it_and_a_transition_keeps_its_time() {
        let mut policy =
            StoredPolicy { uid: None, generation: Some(1), spec: Ok(Default::default()), status: Default::default() };
        policy.status = change(&policy, Usage::default(), "first").unwrap();
        assert_eq!(change(&policy, Usage::default(), "later"), None);

        policy.generation = Some(2);
        let status = change(
            &policy,
            Usage { pods: Pods { protected: 3, stale: 3, ..Pods::default() }, ..Usage::default() },
            "later",
        )
        .unwrap();
        let seen: Vec<String> = (status.conditions.unwrap().iter())
            .map(|it| format!("{} {} {} {:?}", it.kind, it.status, it.last_transition_time, it.observed_generation))
            .collect();
        assert_eq!(
            seen,
            [
                "Ready True first Some(2)",
                "Protected True first Some(2)",
                "UpToDate False later Some(2)",
                "Fits True first Some(2)",
                "Routed True first Some(2)"
            ]
        );
    }
}
