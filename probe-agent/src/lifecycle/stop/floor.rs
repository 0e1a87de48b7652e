//! The least time that a wait lasts, however quiet the traffic is.

use super::{data::Stop, standing::Standing};
use lull_plan::{Container, Limits, ThinEvidence};
use std::time::Duration;

#[derive(Clone, Copy)]
pub(super) struct Floor {
    /// It counts from the start of the wait.
    pub length: Duration,
    /// Why it is longer than `minWait`, if it is.
    pub thin_evidence: Option<ThinEvidence>,
}

impl Stop {
    pub(super) fn floor(&self) -> Floor {
        let Limits { min_wait, max_wait, .. } = self.budget().limits;
        if self.standing == Standing::NeverServed {
            // A container's own sleep may be there for callers that don't wait for readiness.
            let own_sleep = self.plan.containers.iter().map(Container::sleep).max().unwrap_or_default();
            return Floor { length: own_sleep.min(min_wait), thin_evidence: None };
        }
        let thin_wait = self.plan.shutdown.thin_wait.min(max_wait);
        if self.thin_evidence.is_some() && thin_wait > min_wait {
            return Floor { length: thin_wait, thin_evidence: self.thin_evidence };
        }
        Floor { length: min_wait, thin_evidence: None }
    }
}
