//! The limits of a pod that has no successor, where all the time that it is held is an outage.

use crate::facts::{Facts, LonePod, OptIn};
use lull_crds::{Shutdown, WithoutSuccessor};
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
    /// `written` holds only those of the stop's settings that someone has set.
    pub fn of(written: &Shutdown, facts: &Facts) -> Self {
        match facts.lone_pod {
            None => Self::Ordinary,
            Some(_) if written.without_successor == Some(WithoutSuccessor::Wait) => Self::Ordinary,
            Some(lone) if facts.opt_in == OptIn::Namespace && has_unset_limit(written) => Self::Hurried(lone),
            Some(lone) => Self::Unhurried(lone),
        }
    }

    pub fn shorten(self, mut policy: Shutdown, written: &Shutdown) -> Shutdown {
        if !matches!(self, Self::Hurried(_)) {
            return policy;
        }
        if written.max_wait.is_none() {
            policy.max_wait = Some(SHORT_WAIT.max(policy.min_wait()).into());
        }
        if written.timeout.is_none() {
            policy.timeout = Some(SHORT_TIMEOUT.into());
        }
        policy
    }

    pub fn warning(self, written: &Shutdown, hold: Duration) -> Option<String> {
        let Self::Unhurried(lone) = self else { return None };
        has_unset_limit(written).then(|| {
            format!(
                "{lone}, so a drain of up to {hold:?} is an outage: \
                 lower shutdown.maxWait and shutdown.timeout, or accept it with shutdown.withoutSuccessor: Wait"
            )
        })
    }
}

fn has_unset_limit(written: &Shutdown) -> bool {
    written.max_wait.is_none() || written.timeout.is_none()
}
