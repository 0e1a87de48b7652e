//! Whether a pod is irreplaceable: one of its Services has no other ready endpoint, and its successor can't start
//! until it has gone. The operator asks this of running pods, and `kubectl lull explain` of a workload's next one.

use crate::workload::Succession;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Service};
use lull_plan::Irreplaceable;
use serde::Deserialize;
use std::collections::BTreeMap;

type Labels = BTreeMap<String, String>;

/// What a pod's spec says of things that only one pod can have at a time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exclusives {
    has_host_port: bool,
    /// The names of its PersistentVolumeClaims.
    claims: Vec<String>,
}

/// The parts of a pod's spec that `Exclusives` are read from.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExclusiveFields {
    host_network: bool,
    containers: Vec<ContainerPorts>,
    volumes: Vec<Volume>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ContainerPorts {
    ports: Vec<Port>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    host_port: i64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    persistent_volume_claim: Option<Claim>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Claim {
    claim_name: String,
}

/// How a Service picks its pods. These are fields of its spec.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selection {
    selector: Labels,
    internal_traffic_policy: Option<String>,
}

/// One of the pod's Services, as the pod's clients see it.
#[derive(Clone, Copy, Debug)]
pub struct Alternatives<'a> {
    pub selection: &'a Selection,
    /// Another pod is ready, on the same node if the Service is node-local.
    pub has_ready: bool,
    /// Another such pod has started, and is not terminating.
    pub has_started: bool,
}

/// All that the answer depends on beside the pod's Services.
pub struct Situation<'a> {
    pub succession: Succession,
    /// The labels that all the pods of the workload have.
    pub template_labels: &'a Labels,
    /// The pod has a host port, or a volume that only one node can mount.
    pub has_exclusive: bool,
}

impl Situation<'_> {
    pub fn successor_waits(&self) -> bool {
        self.succession.cannot_surge || self.has_exclusive
    }

    pub fn judge<'a>(&self, services: impl IntoIterator<Item = Alternatives<'a>>) -> Option<Irreplaceable> {
        let (mut is_alone_in_one, mut is_alone_in_all) = (false, true);
        for Alternatives { selection, has_ready, has_started } in services {
            let expects_sibling =
                self.succession.has_siblings && !selection.is_node_local() && selection.selects(self.template_labels);
            // A controller deletes a pod in the moment that another turns ready, which is too soon for a new brief. So
            // a pod that is on its way counts as ready.
            let is_on_its_way =
                (expects_sibling && self.succession.is_rolling) || (has_started && !self.succession.cannot_surge);
            is_alone_in_one |= !has_ready && !is_on_its_way;
            is_alone_in_all &= !has_ready && !has_started && !expects_sibling;
        }
        let extent = if is_alone_in_all { Irreplaceable::ForAllServices } else { Irreplaceable::ForSomeServices };
        (is_alone_in_one && self.successor_waits()).then_some(extent)
    }
}

impl Exclusives {
    pub fn of(spec: &ExclusiveFields) -> Self {
        let mut ports = spec.containers.iter().flat_map(|container| &container.ports);
        let claims = spec.volumes.iter().filter_map(|volume| volume.persistent_volume_claim.as_ref());
        Self {
            has_host_port: ports.any(|port| spec.host_network || port.host_port > 0),
            claims: claims.map(|claim| claim.claim_name.clone()).collect(),
        }
    }

    /// `is_for_one_node` takes the name of a claim.
    pub fn any(&self, is_for_one_node: impl Fn(&str) -> bool) -> bool {
        self.has_host_port || self.claims.iter().any(|claim| is_for_one_node(claim))
    }
}

pub fn is_for_one_node(claim: &PersistentVolumeClaim) -> bool {
    let modes = claim.spec.as_ref().and_then(|spec| spec.access_modes.as_deref()).unwrap_or_default();
    !modes.is_empty() && modes.iter().all(|mode| mode.starts_with("ReadWriteOnce"))
}

impl Selection {
    pub fn of(service: &Service) -> Self {
        let spec = service.spec.as_ref();
        Self {
            selector: spec.and_then(|spec| spec.selector.clone()).unwrap_or_default(),
            internal_traffic_policy: spec.and_then(|spec| spec.internal_traffic_policy.clone()),
        }
    }

    /// Whether a client reaches only the pods on its own node.
    pub fn is_node_local(&self) -> bool {
        self.internal_traffic_policy.as_deref() == Some("Local")
    }

    /// Whether it selects the pods with these labels, or one of them by its name or by a role that it is given later.
    pub fn may_select_one_with(&self, labels: &Labels) -> bool {
        let singles_out = |key: &str| {
            ["pod-name", "role", "master", "primary", "leader", "active"].iter().any(|word| key.contains(word))
        };
        let may_match =
            |(key, value): (&String, &String)| labels.get(key).map_or_else(|| singles_out(key), |own| own == value);
        self.selector.keys().any(|key| labels.contains_key(key)) && self.selector.iter().all(may_match)
    }

    /// A Service with no selector has its endpoints written for it, and selects nothing.
    pub fn selects(&self, labels: &Labels) -> bool {
        !self.selector.is_empty() && self.selector.iter().all(|(key, value)| labels.get(key) == Some(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Irreplaceable::*;

    fn labels(key: &str) -> Labels {
        [(key.into(), "yes".into())].into()
    }

    #[test]
    fn a_pod_is_irreplaceable_if_a_service_has_no_other_and_its_successor_must_wait() {
        let all = Selection { selector: labels("app"), ..Selection::default() };
        let local = Selection { internal_traffic_policy: Some("Local".into()), ..all.clone() };
        let primary = Selection { selector: labels("primary"), ..Selection::default() };
        let empty = |selection| Alternatives { selection, has_ready: false, has_started: false };
        let starting = |selection| Alternatives { has_started: true, ..empty(selection) };
        let ready = |selection| Alternatives { has_ready: true, ..starting(selection) };
        let lone = Succession { cannot_surge: true, ..Succession::default() };
        let several = Succession { has_siblings: true, ..lone };
        let rolling = Succession { is_rolling: true, ..several };
        let surging = Succession::default();
        for (case, succession, has_exclusive, services, expected) in [
            ("a lone store", lone, false, vec![empty(&all)], Some(ForAllServices)),
            ("no Service", lone, false, vec![], None),
            ("a primary", several, false, vec![empty(&primary), ready(&all)], Some(ForSomeServices)),
            ("a primary in a rollout", rolling, false, vec![empty(&primary), ready(&all)], Some(ForSomeServices)),
            ("a replica", several, false, vec![ready(&all)], None),
            ("a sibling that is down", several, false, vec![starting(&all)], Some(ForSomeServices)),
            ("a sibling that is being replaced", rolling, false, vec![empty(&all)], None),
            ("a node's collector", rolling, false, vec![empty(&local)], Some(ForAllServices)),
            ("one replica that surges", surging, false, vec![empty(&all)], None),
            ("a host port", surging, true, vec![empty(&all)], Some(ForAllServices)),
            ("a host port whose successor found a node", surging, true, vec![starting(&all)], None),
        ] {
            let situation = Situation { succession, template_labels: &labels("app"), has_exclusive };
            assert_eq!(situation.judge(services), expected, "{case}");
        }
    }
}
