//! What the chart allows of a policy. It is apart from `Settings`, since a change to it makes no pod stale.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Allowances {
    pub unfit_policy: UnfitPolicy,
    /// The images that `spec.agent.image` may name. A final `*` matches any rest.
    pub agent_images: Vec<String>,
}

/// What becomes of a pod that its policy doesn't fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum UnfitPolicy {
    Refuse,
    /// The pod gets the parts that fit.
    #[default]
    Trim,
}

impl Allowances {
    pub fn allows_agent_image(&self, image: &str) -> bool {
        self.agent_images.iter().any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => image.starts_with(start),
            None => image == pattern,
        })
    }
}
