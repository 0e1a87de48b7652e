//! The container and the ports of each mesh's proxy, which are not the app's.

pub const ISTIO_PROXY: &str = "istio-proxy";
pub const LINKERD_PROXY: &str = "linkerd-proxy";

/// The container name of each mesh's proxy, with the ports that it listens on.
const PROXIES: [(&str, &[u16]); 2] = [
    (ISTIO_PROXY, &[15000, 15001, 15004, 15006, 15008, 15020, 15021, 15053, 15090]),
    (LINKERD_PROXY, &[4140, 4143, 4190, 4191]),
];

pub fn is_proxy(container: &str) -> bool {
    PROXIES.iter().any(|(name, _)| container == *name)
}

/// The ports that this container listens on if it is a mesh's proxy, and else none.
pub fn ports(container: &str) -> &'static [u16] {
    PROXIES.iter().find(|(name, _)| container == *name).map_or(&[], |(_, ports)| ports)
}
