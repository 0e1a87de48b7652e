//! Istio's ambient mode, in which the node's proxy listens inside the pod's network and is no container of the pod.
//!
//! The pod's outbound calls are redirected to one of those listeners, where they would look like arrivals. A pod can
//! be enrolled while it runs, so only the agent can tell.

use lull_plan::Plan;
use std::collections::BTreeSet;

/// The node proxy's ports for outbound calls, plain inbound ones, and tunnels. An app may have one of these,
/// but hardly all.
const MESH_PORTS: [u16; 3] = [15001, 15006, 15008];
const DNS: u16 = 15053;

#[derive(Debug)]
pub struct Ambient {
    /// The ports that the pod declares, or that its policy lists.
    declared_ports: BTreeSet<u16>,
    is_recognised: bool,
    /// The pod has been seen in the mesh. This stays set, as the listeners go and come one by one when the
    /// node's proxy restarts.
    is_enrolled: bool,
}

impl Ambient {
    pub fn new(plan: &Plan) -> Self {
        let declared = plan.containers.iter().flat_map(|container| &container.ports);
        Self {
            declared_ports: declared.chain(&plan.ports.required).copied().collect(),
            is_recognised: !plan.callers.ignores_mesh,
            is_enrolled: false,
        }
    }

    /// The ports that are the node's proxy's, given those that listen now.
    pub fn foreign_ports(&mut self, listens: impl Fn(u16) -> bool) -> Vec<u16> {
        self.is_enrolled |= self.is_recognised && MESH_PORTS.into_iter().all(listens);
        if !self.is_enrolled {
            return Vec::new();
        }
        MESH_PORTS.into_iter().chain([DNS]).filter(|port| !self.declared_ports.contains(port)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use lull_plan::Container;

    fn foreign(ambient: &mut Ambient, listening: &[u16]) -> Vec<u16> {
        ambient.foreign_ports(|port| listening.contains(&port))
    }

    #[test]
    fn the_ports_are_foreign_from_when_all_three_have_listened() {
        let mut ambient = Ambient::new(&Plan::default());
        assert!(foreign(&mut ambient, &[8080, 15001, 15006]).is_empty());
        assert_eq!(foreign(&mut ambient, &[8080, 15001, 15006, 15008]), [15001, 15006, 15008, 15053]);
        assert_eq!(foreign(&mut ambient, &[15001]), [15001, 15006, 15008, 15053]);
    }

    #[test]
    fn a_policy_can_have_the_mesh_ignored() {
        let mut plan = Plan::default();
        plan.callers.ignores_mesh = true;
        assert!(foreign(&mut Ambient::new(&plan), &MESH_PORTS).is_empty());
    }

    #[test]
    fn a_port_that_the_pod_declares_stays_its_own() {
        let containers = vec![Container { ports: [15001, 15008].into(), ..Container::default() }];
        assert_eq!(foreign(&mut Ambient::new(&Plan { containers, ..Plan::default() }), &MESH_PORTS), [15006, 15053]);
    }
}
