//! What the chart sets for the whole fleet, and the mark that tells whether a pod has the latest.

use crate::Policy;
use lull_crds::{GracefulPolicySpec, Resources, manifest::drop_nulls};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::{fmt, hash::Hasher};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub agent_image: String,
    pub agent_pull_policy: String,
    pub agent_pull_secrets: Vec<String>,
    /// Empty means fitted to each pod.
    pub agent_resources: Resources,
    /// Fills in what a policy and its presets leave unset.
    pub policy_defaults: GracefulPolicySpec,
}

/// What a pod was injected from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    pub policy: String,
    pub spec: u64,
    pub settings: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            agent_image: concat!("localhost/lull-agent:", env!("CARGO_PKG_VERSION")).into(),
            agent_pull_policy: "IfNotPresent".into(),
            agent_pull_secrets: Vec::new(),
            agent_resources: Resources::default(),
            policy_defaults: GracefulPolicySpec::default(),
        }
    }
}

impl Revision {
    pub fn new(policy: &Policy, settings: &Settings) -> Self {
        Self { policy: policy.name.clone(), spec: fingerprint(&policy.spec), settings: fingerprint(settings) }
    }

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

/// The same in every release: a field that is added and unset doesn't change it.
fn fingerprint(value: &impl Serialize) -> u64 {
    let (mut value, mut hasher) = (json!(value), fnv::FnvHasher::default());
    drop_nulls(&mut value);
    value.sort_all_objects();
    hasher.write(value.to_string().as_bytes());
    hasher.finish()
}
