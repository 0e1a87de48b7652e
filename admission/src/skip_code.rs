//! The reason for a skip as it is stored on the pod, for programs to read.

use serde::{Deserialize, Serialize};
use serde_json::json;

/// The values of the annotation `lull.dev/skip-reason`. Pods outlive the operator, so none may be renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SkipCode {
    PolicyNameInvalid,
    PolicyMissing,
    PolicyUnreadable,
    PolicyDisabled,
    NotLinux,
    StaticPod,
    UnsupportedStopHook,
    HostNetworkWithoutPorts,
    UnreadableMeshProbes,
    NothingFits,
    RunsToCompletion,
    ShortGracePeriod,
    NoRoomForAgent,
}

impl SkipCode {
    /// `None` for a code that only a later release knows.
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_value(json!(text)).ok()
    }

    /// Whether the cause was the state of the policy, so that the same pod may be injected later.
    pub fn is_due_to_policy(self) -> bool {
        match self {
            Self::PolicyNameInvalid | Self::PolicyMissing | Self::PolicyUnreadable | Self::PolicyDisabled => true,
            Self::NotLinux
            | Self::StaticPod
            | Self::UnsupportedStopHook
            | Self::HostNetworkWithoutPorts
            | Self::UnreadableMeshProbes
            | Self::NothingFits
            | Self::RunsToCompletion
            | Self::ShortGracePeriod
            | Self::NoRoomForAgent => false,
        }
    }
}
