//! A policy as it is stored, and what it means once its presets and the fleet's defaults are filled in.

use crate::settings::Settings;
use lull_crds::{GracefulPolicySpec, InvalidPolicy, Shutdown, WithoutSuccessor};

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub name: String,
    /// The spec as its author wrote it. Decisions read the expanded one.
    pub spec: GracefulPolicySpec,
}

impl Policy {
    pub(crate) fn expanded(&self, settings: &Settings) -> Result<GracefulPolicySpec, InvalidPolicy> {
        self.spec.expanded(&settings.policy_defaults)
    }

    /// The stop's settings that the policy, a preset or the fleet's defaults set. The rest are unset.
    pub(crate) fn written_shutdown(&self, settings: &Settings) -> Result<Shutdown, InvalidPolicy> {
        Ok(self.spec.layered(&settings.policy_defaults)?.shutdown())
    }

    /// Whether every pod that names this policy is skipped.
    pub fn is_disabled(&self, settings: &Settings) -> bool {
        self.expanded(settings).is_ok_and(|spec| !spec.enabled())
    }

    /// Whether a decision under this policy depends on `Facts::lone_pod`.
    pub fn needs_lone_pod(&self, settings: &Settings) -> bool {
        self.expanded(settings)
            .is_ok_and(|spec| spec.enabled() && spec.shutdown().without_successor != Some(WithoutSuccessor::Wait))
    }

    /// Whether a decision under this policy depends on `Facts::minor_version`.
    pub fn needs_minor_version(&self, settings: &Settings) -> bool {
        self.expanded(settings).is_ok_and(|spec| spec.proxy.is_some_and(|ports| !ports.is_empty()))
    }
}
