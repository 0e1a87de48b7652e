//! The mark that tells whether a pod has the latest policy and settings.

use crate::{policy::Policy, settings::Settings};
use lull_crds::{GracefulPolicySpec, manifest::drop_nulls};
use serde::Serialize;
use serde_json::json;
use std::{fmt, hash::Hasher};

/// What a pod was injected from: a policy's name, and fingerprints of its spec and of the chart's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    pub policy: String,
    pub spec: u64,
    pub settings: u64,
}

impl Revision {
    pub fn new(policy: &Policy, settings: &Settings) -> Self {
        // A pod with no proxy is the same either way.
        let agent_redirect = settings.agent_redirect && policy.has_proxy(settings);
        // Switching Lull off and on again leaves `enabled: true` behind, which makes no pod stale.
        let without_switch = |spec: &GracefulPolicySpec| GracefulPolicySpec { enabled: None, ..spec.clone() };
        let policy_defaults = without_switch(&settings.policy_defaults);
        let settings = fingerprint(&Settings { agent_redirect, policy_defaults, ..settings.clone() });
        Self { policy: policy.name.clone(), spec: fingerprint(&without_switch(&policy.spec)), settings }
    }

    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        let [policy, spec, settings] = text.split('/').collect::<Vec<_>>()[..] else { return None };
        let number = |hex: &str| u64::from_str_radix(hex, 16).ok();
        Some(Self { policy: policy.into(), spec: number(spec)?, settings: number(settings)? })
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{:x}/{:x}", self.policy, self.spec, self.settings)
    }
}

/// A fingerprint is the same in every release: a field that is added and left unset doesn't change it.
fn fingerprint(value: &impl Serialize) -> u64 {
    let mut value = json!(value);
    drop_nulls(&mut value);
    value.sort_all_objects();
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(value.to_string().as_bytes());
    hasher.finish()
}
