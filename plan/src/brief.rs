//! What changes in a pod's life, as the operator tells it to the agent.

use crate::{DecodeError, Harm, Lessons, Version, is_default, millis};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

/// The most bytes that a brief may have.
pub const LARGEST_BRIEF: usize = 4096;

/// The default says nothing, so the agent acts on its plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Brief {
    pub version: Version,
    /// The UID of the pod that it is for.
    pub pod: String,
    /// The pod's policy has been disabled or set to `Observe` since its admission, so Lull must hold nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub off: bool,
    /// The pod has been deleted. Only an observed pod is told, as it has no hook that comes before SIGTERM.
    #[serde(skip_serializing_if = "is_default")]
    pub deleted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub irreplaceable: Option<Irreplaceable>,
    /// The containers that the kubelet finds ready, each with its count of restarts. `None` unless the agent needs that.
    #[serde(skip_serializing_if = "is_default")]
    pub ready: Option<BTreeMap<String, u32>>,
    /// The grace period of the pod's deletion, if that is shorter than the pod's own. It is a length and not a time,
    /// so no two clocks are compared.
    #[serde(with = "millis::optional", rename = "graceMs", skip_serializing_if = "is_default")]
    pub grace: Option<Duration>,
    /// What the earlier stops of the pod's workload have shown.
    #[serde(skip_serializing_if = "is_default")]
    pub history: Lessons,
}

/// For which of its Services a pod has no stand-in, given that its successor starts only once it has gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Irreplaceable {
    ForSomeServices,
    ForAllServices,
}

#[derive(Debug, thiserror::Error)]
pub enum BriefError {
    #[error("it has more than {LARGEST_BRIEF} bytes")]
    TooLarge,
    #[error("it is for another pod")]
    OtherPod,
    #[error(transparent)]
    Unreadable(#[from] DecodeError),
}

impl Brief {
    /// Reads a brief that must be for the pod with this UID.
    pub fn decode(json: &str, pod: &str) -> Result<Self, BriefError> {
        if json.len() > LARGEST_BRIEF {
            return Err(BriefError::TooLarge);
        }
        let brief: Self = <Version>::decode(json)?;
        if brief.pod != pod {
            return Err(BriefError::OtherPod);
        }
        Ok(brief)
    }

    pub fn encode(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// Whether an agent would act just as it does with no brief.
    pub fn says_nothing(&self) -> bool {
        *self == Self { pod: self.pod.clone(), ..Self::default() }
    }
}

impl Irreplaceable {
    pub fn harm(self) -> Harm {
        match self {
            Self::ForSomeServices => Harm::Irreplaceable,
            Self::ForAllServices => Harm::OnlyPod,
        }
    }
}
