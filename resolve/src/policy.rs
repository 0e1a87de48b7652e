//! A policy as it is stored.

use crate::settings::Settings;
use lull_crds::{EffectivePolicy, GracefulPolicySpec, InvalidPolicy, Scope, WithoutSuccessor};

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub name: String,
    pub scope: Scope,
    /// The spec as its author wrote it. Decisions read the effective one.
    pub spec: GracefulPolicySpec,
}

/// The facts that may cost a call to the API server, and whether a decision under a policy depends on each.
#[derive(Clone, Copy, Debug, Default)]
pub struct CostlyFacts {
    pub lone_pod: bool,
    pub minor_version: bool,
}

impl Policy {
    pub(crate) fn effective(&self, settings: &Settings) -> Result<EffectivePolicy, InvalidPolicy> {
        EffectivePolicy::new(&self.spec, &settings.policy_defaults)
    }

    /// Whether every pod that names this policy is skipped.
    pub fn is_disabled(&self, settings: &Settings) -> bool {
        self.effective(settings).is_ok_and(|effective| !effective.spec.enabled())
    }

    pub fn costly_facts(&self, settings: &Settings) -> CostlyFacts {
        let Ok(EffectivePolicy { spec, .. }) = self.effective(settings) else { return CostlyFacts::default() };
        CostlyFacts {
            lone_pod: spec.enabled() && spec.shutdown().without_successor != Some(WithoutSuccessor::Wait),
            minor_version: spec.proxy.is_some_and(|ports| !ports.is_empty()),
        }
    }
}
