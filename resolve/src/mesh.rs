//! What Lull knows of service meshes. The ports and probes of a mesh's proxy are not the app's.

use crate::{istio::Istio, pod::Pod, skip::Skip};

pub const ISTIO_PROXY: &str = "istio-proxy";
const LINKERD_PROXY: &str = "linkerd-proxy";

/// The container name of each mesh's proxy, with the ports that it listens on.
const PROXIES: [(&str, &[u16]); 2] = [
    (ISTIO_PROXY, &[15000, 15001, 15004, 15006, 15008, 15020, 15021, 15053, 15090]),
    (LINKERD_PROXY, &[4140, 4143, 4190, 4191]),
];

/// A mesh that has injected the pod, and so stands between the kubelet and the agent.
#[derive(Clone, Debug)]
pub enum Mesh {
    Istio(Istio),
    /// Under a default-deny policy, it lets no other probe through than an `httpGet`.
    Linkerd,
}

impl Mesh {
    pub fn of(pod: &Pod) -> Result<Option<Self>, Skip> {
        if pod.spec.running().any(|(container, _)| container.name == LINKERD_PROXY) {
            return Ok(Some(Self::Linkerd));
        }
        Ok(Istio::of(pod)?.map(Self::Istio))
    }
}

pub fn is_proxy(container: &str) -> bool {
    PROXIES.iter().any(|(name, _)| container == *name)
}

/// The ports that this container listens on if it is a mesh's proxy, and else none.
pub fn ports(container: &str) -> &'static [u16] {
    PROXIES.iter().find(|(name, _)| container == *name).map_or(&[], |(_, ports)| ports)
}
