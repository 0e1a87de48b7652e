//! The chart's values that bear on admission.

use crate::{allowances::Allowances, settings::Settings};
use std::str::FromStr;

/// The default is a chart whose values are all the default ones.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    pub settings: Settings,
    pub missing_policy: MissingPolicy,
    pub allowances: Allowances,
    /// The public key of the operator's briefs, in Base64. Only the webhook knows it.
    pub brief_key: Option<String>,
}

/// What becomes of a pod whose policy is missing or unreadable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissingPolicy {
    #[default]
    Refuse,
    Admit,
}

#[derive(Debug, thiserror::Error)]
#[error("write Refuse or Admit")]
pub struct UnknownMissingPolicy;

impl FromStr for MissingPolicy {
    type Err = UnknownMissingPolicy;

    fn from_str(name: &str) -> Result<Self, UnknownMissingPolicy> {
        match name {
            "Refuse" => Ok(Self::Refuse),
            "Admit" => Ok(Self::Admit),
            _ => Err(UnknownMissingPolicy),
        }
    }
}
