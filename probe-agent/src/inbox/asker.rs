//! Who asks the agent whether it is ready, and the answer.

use std::net::IpAddr;

/// The error says what keeps the pod unready.
pub type Answer = Result<(), String>;

/// What tells one client from another. The address alone can't: masqueraded clients and the node's
/// own processes have the kubelet's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Asker {
    pub address: IpAddr,
    /// The asker sent the kubelet's `User-Agent`, which a mesh's prober passes on.
    pub is_prober: bool,
}

impl Asker {
    pub fn new(address: IpAddr, user_agent: &[u8]) -> Self {
        // The kubelet puts its version after the slash. Lull's own probes put a word there.
        let version = user_agent.strip_prefix(b"kube-probe/");
        Self { address, is_prober: version.is_some_and(|version| !version.starts_with(b"lull")) }
    }
}
