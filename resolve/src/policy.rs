//! A policy as it is stored.

use crate::settings::Settings;
use lull_crds::{EffectivePolicy, GracefulPolicySpec, HistoryUse, InvalidPolicy, Port, Scope};

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub name: String,
    pub scope: Scope,
    /// The spec as its author wrote it. Decisions read the effective one.
    pub spec: GracefulPolicySpec,
}

impl Policy {
    pub(crate) fn effective(&self, settings: &Settings) -> Result<EffectivePolicy, InvalidPolicy> {
        EffectivePolicy::new(&self.spec, &settings.policy_defaults)
    }

    /// Whether every pod that names this policy is skipped.
    pub fn is_disabled(&self, settings: &Settings) -> bool {
        settings.is_switched_off() || !self.spec.enabled()
    }

    /// Whether the running pods that have this policy must not be held.
    pub fn is_off(&self, settings: &Settings) -> bool {
        self.is_disabled(settings) || self.effective(settings).is_ok_and(|effective| effective.spec.observes())
    }

    pub fn ignores_history(&self, settings: &Settings) -> bool {
        self.effective(settings).is_ok_and(|effective| effective.spec.history == Some(HistoryUse::Ignore))
    }

    /// A decision under a policy with a proxy depends on the cluster's version, which may cost a call.
    pub fn has_proxy(&self, settings: &Settings) -> bool {
        !self.proxied_ports(settings).is_empty()
    }

    pub fn proxied_ports(&self, settings: &Settings) -> Vec<Port> {
        let entries = self.effective(settings).ok().and_then(|effective| effective.spec.proxy);
        entries.into_iter().flatten().map(|entry| entry.port).collect()
    }
}
