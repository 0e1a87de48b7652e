//! What the chart sets for the whole fleet.

use lull_crds::{GracefulPolicySpec, Resources};
use serde::{Deserialize, Serialize};

/// Every field goes into a pod's `Revision`, so a setting that doesn't shape a pod belongs elsewhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub agent_image: String,
    pub agent_pull_policy: String,
    pub agent_pull_secrets: Vec<String>,
    /// If this is empty, the agent's resources are fitted to each pod.
    pub agent_resources: Resources,
    /// The proxy takes its ports by redirecting them, wherever a pod may.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub agent_redirect: bool,
    /// Fills in what a policy and its presets leave unset.
    pub policy_defaults: GracefulPolicySpec,
}

impl Settings {
    /// This default alone wins over every policy, since it is the switch for the whole fleet.
    pub fn is_switched_off(&self) -> bool {
        !self.policy_defaults.enabled()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            agent_image: concat!("localhost/lull-agent:", env!("CARGO_PKG_VERSION")).into(),
            agent_pull_policy: "IfNotPresent".into(),
            agent_pull_secrets: Vec::new(),
            agent_resources: Resources::default(),
            agent_redirect: false,
            policy_defaults: GracefulPolicySpec::default(),
        }
    }
}
