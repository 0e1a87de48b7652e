//! What Lull knows of service meshes: a proxy's ports and probes are not the app's.

use crate::pod::{Container, Spec};

const PROXIES: [(&str, &[u16]); 2] = [
    ("istio-proxy", &[15000, 15001, 15004, 15006, 15008, 15020, 15021, 15053, 15090]),
    ("linkerd-proxy", &[4140, 4143, 4190, 4191]),
];

pub fn is_proxy(container: &Container) -> bool {
    PROXIES.iter().any(|(name, _)| container.name == *name)
}

pub fn ports(spec: &Spec) -> impl Iterator<Item = u16> {
    let present = PROXIES.iter().filter(|(name, _)| spec.running().any(|(container, _)| container.name == *name));
    present.flat_map(|(_, ports)| ports.iter().copied())
}
