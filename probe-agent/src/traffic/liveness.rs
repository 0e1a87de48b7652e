//! Discounts the kubelet's liveness probes. Real traffic is often masqueraded to the kubelet's
//! address, so the address alone settles nothing: only one connection per period is let off, and
//! since a probe does come once per period, the count is right even if the pick is wrong.

use super::Socket;
use crate::Time;
use lull_plan::Liveness;
use std::net::IpAddr;

#[derive(Debug)]
pub struct LivenessProbes {
    pub kubelet: Option<IpAddr>,
    /// Each with the time at which it is next due.
    probes: Vec<(Liveness, Time)>,
}

impl LivenessProbes {
    pub fn new(probes: impl Iterator<Item = Liveness>) -> Self {
        Self { kubelet: None, probes: probes.map(|probe| (probe, Time::ZERO)).collect() }
    }

    pub fn explains(&mut self, socket: &Socket, opened: Time) -> bool {
        if self.kubelet != Some(socket.peer.ip()) {
            return false;
        }
        let mut on_port = self.probes.iter_mut().filter(|(probe, _)| probe.port == socket.local.port());
        // Half a period early, because the one before may have been late.
        let due = on_port.find(|(probe, due)| opened + probe.period / 2 >= *due);
        due.map(|(probe, due)| *due = opened.max(*due) + probe.period).is_some()
    }
}
