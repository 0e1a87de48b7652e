//! The limits of a pod that has no successor, where all the time that it is held is an outage.

use crate::facts::{Facts, LonePod, OptIn};
use lull_crds::{EffectivePolicy, Shutdown, Source, WithoutSuccessor};
use std::time::Duration;

const SHORT_WAIT: Duration = Duration::from_secs(3);
const SHORT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Succession {
    /// The pod has a successor, or the policy says to wait as if it had.
    Ordinary,
    /// Nobody chose Lull for this workload in particular, so its unset limits are short.
    Hurried(LonePod),
    /// The limits stay, as someone chose Lull for this workload or has set them all.
    Unhurried(LonePod),
}

impl Succession {
    pub fn of(policy: &EffectivePolicy, facts: &Facts) -> Self {
        match facts.lone_pod {
            None => Self::Ordinary,
            Some(_) if policy.spec.shutdown().without_successor == Some(WithoutSuccessor::Wait) => Self::Ordinary,
            Some(lone) if facts.opt_in == OptIn::Namespace && has_unset_limit(policy) => Self::Hurried(lone),
            Some(lone) => Self::Unhurried(lone),
        }
    }

    /// The policy's settings for a stop, with the unset limits shortened for a hurried pod.
    pub fn limits(self, policy: &EffectivePolicy) -> Shutdown {
        let mut shutdown = policy.spec.shutdown();
        if !matches!(self, Self::Hurried(_)) {
            return shutdown;
        }
        if max_wait_is_unset(policy) {
            shutdown.max_wait = Some(SHORT_WAIT.max(shutdown.min_wait()).into());
        }
        if timeout_is_unset(policy) {
            shutdown.timeout = Some(SHORT_TIMEOUT.into());
        }
        shutdown
    }

    pub fn warning(self, policy: &EffectivePolicy, hold: Duration) -> Option<String> {
        let Self::Unhurried(lone) = self else { return None };
        has_unset_limit(policy).then(|| {
            format!(
                "{lone}, so a drain of up to {hold:?} is an outage: \
                 lower shutdown.maxWait and shutdown.timeout, or accept it with shutdown.withoutSuccessor: Wait"
            )
        })
    }
}

fn has_unset_limit(policy: &EffectivePolicy) -> bool {
    max_wait_is_unset(policy) || timeout_is_unset(policy)
}

fn max_wait_is_unset(policy: &EffectivePolicy) -> bool {
    policy.source(|spec| spec.shutdown.as_ref()?.max_wait.as_ref()) == Source::BuiltIn
}

fn timeout_is_unset(policy: &EffectivePolicy) -> bool {
    policy.source(|spec| spec.shutdown.as_ref()?.timeout.as_ref()) == Source::BuiltIn
}
