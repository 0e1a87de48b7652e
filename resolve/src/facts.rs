//! What a decision needs to know about the cluster.

use crate::settings::Settings;
use k8s_openapi::api::core::v1::LimitRangeItem;

/// The first minor version of Kubernetes on which the proxy works. Before it, an EndpointSlice
/// doesn't find a port's name on a sidecar.
pub const FIRST_MINOR_VERSION: u32 = 33;

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub settings: Settings,
    /// The items of every LimitRange in the pod's namespace.
    pub limit_ranges: Vec<LimitRangeItem>,
    /// The minor version of Kubernetes, if it is known.
    pub minor_version: Option<u32>,
}

/// Reads the `minor` of the API server's `/version`, where some providers write "33+".
pub fn minor_version(minor: &str) -> Option<u32> {
    minor.trim_end_matches('+').parse().ok()
}
