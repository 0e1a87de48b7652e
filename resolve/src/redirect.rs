//! Whether a pod's ports can be redirected to the proxy, which takes an init container with `NET_ADMIN`.

use crate::{facts::Facts, mesh, original::OriginalPod, pod::Container};
use std::collections::BTreeMap;

const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";
/// Istio's label for its ambient mode, on a namespace or on a pod.
pub(crate) const DATAPLANE_MODE: &str = "istio.io/dataplane-mode";
const AMBIENT: &str = "ambient";

/// Why a pod's proxy takes its ports by name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NoRedirect {
    #[error("the chart's agent.redirect is off")]
    Off,
    #[error("the pod shares its node's network")]
    HostNetwork,
    #[error("a mesh, or another container with NET_ADMIN, may redirect the pod's traffic already")]
    Mesh,
    #[error("its namespace enforces the Pod Security level {0}")]
    PodSecurity(String),
    #[error("the API server refuses the pod with the redirect's container: {0}")]
    Refused(String),
}

/// What a namespace's labels say against a redirect. The default says nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamespaceRules {
    /// The level of Pod Security, if that forbids `NET_ADMIN`.
    pod_security: Option<String>,
    is_ambient: bool,
}

impl NamespaceRules {
    pub fn of(labels: &BTreeMap<String, String>) -> Self {
        Self {
            pod_security: labels.get(POD_SECURITY).filter(|level| *level != "privileged").cloned(),
            is_ambient: labels.get(DATAPLANE_MODE).is_some_and(|mode| mode == AMBIENT),
        }
    }
}

/// `None` if the pod's proxied ports are redirected.
pub(crate) fn obstacle(pod: &OriginalPod, facts: &Facts) -> Option<NoRedirect> {
    let own_mode = pod.metadata.labels.get(DATAPLANE_MODE);
    let is_ambient = own_mode.map_or(facts.namespace.is_ambient, |mode| mode == AMBIENT);
    let may_redirect = |container: &Container| mesh::is_proxy(&container.name) || container.has_net_admin();
    if !facts.chart.settings.agent_redirect {
        Some(NoRedirect::Off)
    } else if pod.spec.host_network {
        Some(NoRedirect::HostNetwork)
    } else if is_ambient || pod.spec.own_containers().any(may_redirect) {
        Some(NoRedirect::Mesh)
    } else if let Some(level) = &facts.namespace.pod_security {
        Some(NoRedirect::PodSecurity(level.clone()))
    } else {
        facts.redirect_refusal.clone().map(NoRedirect::Refused)
    }
}
