//! What Lull knows of service meshes.

mod istio;
pub mod proxies;

pub use istio::Istio;
pub use proxies::{ISTIO_PROXY, is_proxy, ports};

use crate::{pod::Pod, skip::Skip};
use proxies::LINKERD_PROXY;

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
