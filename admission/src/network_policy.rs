//! Finds the NetworkPolicies that let traffic through to an app's port, and not to the proxy that takes its place.

use k8s_openapi::{
    api::networking::v1::{NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec},
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};
use kube::core::{Selector, SelectorExt};
use lull_plan::ProxiedPort;
use std::{collections::BTreeMap, fmt};

type Labels = BTreeMap<String, String>;

/// Kubernetes gives every namespace this label.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

#[derive(Debug, PartialEq)]
pub struct ShutOut {
    /// The NetworkPolicy's name.
    pub policy: String,
    direction: Direction,
    is_by_name: bool,
    port: ProxiedPort,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Direction {
    Ingress,
    Egress,
}

/// A rule that bears on traffic to the pod.
struct Rule<'a> {
    policy: &'a str,
    callers: Callers<'a>,
    ports: &'a [NetworkPolicyPort],
}

#[derive(PartialEq)]
enum Callers<'a> {
    /// The peers of an ingress rule.
    Admitted(&'a [NetworkPolicyPeer]),
    /// The pods that an egress rule confines.
    Confined(Option<&'a LabelSelector>),
}

/// `policies` are the names and specs of those in the pod's namespace. Each is named once for a port and a direction.
pub fn shut_out<'a>(
    policies: impl IntoIterator<Item = (&'a str, &'a NetworkPolicySpec)>,
    namespace: &str,
    labels: &Labels,
    proxied: &[ProxiedPort],
) -> Vec<ShutOut> {
    let rules: Vec<Rule> =
        policies.into_iter().flat_map(|(name, spec)| rules_for(name, spec, namespace, labels)).collect();
    let mut found = Vec::new();
    for port in proxied {
        // Policies add up, so another rule may let the same callers through.
        let open: Vec<&Rule> = rules.iter().filter(|rule| rule.has_number(port.listen_port)).collect();
        for rule in rules.iter().filter(|rule| !open.iter().any(|other| other.callers.include(&rule.callers))) {
            let is_by_name = rule.has_name(&port.name);
            if is_by_name || rule.has_number(port.app_port) {
                let direction = rule.callers.direction();
                found.push(ShutOut { policy: rule.policy.into(), direction, is_by_name, port: port.clone() });
            }
        }
    }
    found.sort_by(|one, other| one.policy.cmp(&other.policy));
    found.dedup_by(|one, other| {
        (&one.policy, &one.port, one.direction) == (&other.policy, &other.port, other.direction)
    });
    found
}

fn rules_for<'a>(policy: &'a str, spec: &'a NetworkPolicySpec, namespace: &str, labels: &Labels) -> Vec<Rule<'a>> {
    let types = listed(&spec.policy_types);
    let has_type = |wanted: &str| types.is_empty() || types.iter().any(|it| it == wanted);
    let mut rules = Vec::new();
    if has_type("Ingress") && selects(spec.pod_selector.as_ref(), labels) {
        for rule in listed(&spec.ingress) {
            rules.push(Rule { policy, callers: Callers::Admitted(listed(&rule.from)), ports: listed(&rule.ports) });
        }
    }
    // The pod's address is not known here, nor its namespace's other labels.
    let namespace_labels = Labels::from([(NAMESPACE_NAME.into(), namespace.into())]);
    let is_the_pod = |peer: &NetworkPolicyPeer| {
        let is_here = peer.ip_block.is_none() && selects(peer.namespace_selector.as_ref(), &namespace_labels);
        is_here && selects(peer.pod_selector.as_ref(), labels)
    };
    let egress = if has_type("Egress") { listed(&spec.egress) } else { &[] };
    for rule in egress {
        if listed(&rule.to).is_empty() || listed(&rule.to).iter().any(is_the_pod) {
            rules.push(Rule {
                policy,
                callers: Callers::Confined(spec.pod_selector.as_ref()),
                ports: listed(&rule.ports),
            });
        }
    }
    rules
}

fn listed<T>(list: &Option<Vec<T>>) -> &[T] {
    list.as_deref().unwrap_or_default()
}

fn selects(selector: Option<&LabelSelector>, labels: &Labels) -> bool {
    selector.is_none_or(|selector| Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels)))
}

fn selects_all(selector: &LabelSelector) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|selector| selector.selects_all())
}

/// Whether all that `other` stands for is sure to be among what `peer` does.
fn takes_in(peer: &NetworkPolicyPeer, other: &NetworkPolicyPeer) -> bool {
    if peer.ip_block.is_some() || other.ip_block.is_some() {
        return peer == other;
    }
    let has_namespaces = peer.namespace_selector == other.namespace_selector
        || peer.namespace_selector.as_ref().is_some_and(selects_all);
    has_namespaces && (peer.pod_selector == other.pod_selector || peer.pod_selector.as_ref().is_none_or(selects_all))
}

impl Rule<'_> {
    fn tcp_ports(&self) -> impl Iterator<Item = &NetworkPolicyPort> {
        self.ports.iter().filter(|port| matches!(port.protocol.as_deref(), None | Some("TCP")))
    }

    fn has_number(&self, number: u16) -> bool {
        let covers = |entry: &NetworkPolicyPort| match &entry.port {
            None => true,
            &Some(IntOrString::Int(first)) => (first..=entry.end_port.unwrap_or(first)).contains(&number.into()),
            Some(IntOrString::String(quoted)) => quoted.parse() == Ok(number),
        };
        self.ports.is_empty() || self.tcp_ports().any(covers)
    }

    fn has_name(&self, name: &str) -> bool {
        self.tcp_ports().any(|entry| matches!(&entry.port, Some(IntOrString::String(listed)) if listed == name))
    }
}

impl Callers<'_> {
    fn include(&self, others: &Self) -> bool {
        match (self, others) {
            (Self::Admitted([]), Self::Admitted(_)) => true,
            (Self::Admitted(peers), Self::Admitted(others)) => {
                !others.is_empty() && others.iter().all(|other| peers.iter().any(|peer| takes_in(peer, other)))
            }
            (Self::Confined(pods), Self::Confined(_)) => pods.is_none_or(selects_all) || self == others,
            (Self::Admitted(_), Self::Confined(_)) | (Self::Confined(_), Self::Admitted(_)) => false,
        }
    }

    fn direction(&self) -> Direction {
        match self {
            Self::Admitted(_) => Direction::Ingress,
            Self::Confined(_) => Direction::Egress,
        }
    }
}

impl fmt::Display for ShutOut {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ProxiedPort { name, app_port, listen_port, .. } = &self.port;
        let rule = if self.direction == Direction::Ingress { "an ingress rule" } else { "an egress rule" };
        write!(out, "networkpolicy/{} ", self.policy)?;
        if self.is_by_name {
            write!(out, "names the port {name} in {rule}. Cilium doesn't find that name on Lull's proxy, and drops")?;
        } else {
            write!(out, "allows port {app_port} in {rule} and not that of Lull's proxy, and so drops")?;
        }
        write!(out, " its traffic while the pod is Ready. Add port {listen_port} to that rule.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn found(specs: &Value) -> Vec<String> {
        let specs: Vec<NetworkPolicySpec> = serde_json::from_value(specs.clone()).unwrap();
        let port = ProxiedPort { name: "http".into(), app_port: 8080, listen_port: 5856, ..ProxiedPort::default() };
        let labels = [("app".into(), "web".into())].into();
        shut_out(["a", "b"].into_iter().zip(&specs), "shop", &labels, &[port]).iter().map(ToString::to_string).collect()
    }

    fn pods(app: &str) -> Value {
        json!({"podSelector": {"matchExpressions": [{"key": "app", "operator": "In", "values": [app]}]}})
    }

    fn ingress(from: &str, ports: Value) -> Value {
        json!({"podSelector": {"matchLabels": {"app": "web"}}, "ingress": [{"from": [pods(from)], "ports": ports}]})
    }

    fn egress(to: &str, ports: Value) -> Value {
        json!({"podSelector": {}, "egress": [{"to": [pods(to)], "ports": ports}]})
    }

    #[test]
    fn a_rule_that_has_the_apps_port_by_name_or_number_and_not_the_proxys_is_named_with_the_fix() {
        for (spec, words) in [
            (ingress("edge", json!([{"port": "http"}])), "names the port http in an ingress rule. Cilium"),
            (ingress("edge", json!([{"port": 8080}])), "allows port 8080 in an ingress rule"),
            (ingress("edge", json!([{"port": 8000, "endPort": 9000}, {"port": 5856, "protocol": "UDP"}])), "allows"),
            (egress("web", json!([{"port": 8080}])), "allows port 8080 in an egress rule"),
            (ingress("edge", json!([{"port": "8080"}])), "allows"),
            (json!({"policyTypes": [], "ingress": [{"ports": [{"port": 8080}]}]}), "allows"),
        ] {
            let warnings = found(&json!([spec]));
            assert!(
                warnings[0].contains(words) && warnings[0].ends_with("Add port 5856 to that rule."),
                "{warnings:?}"
            );
        }
    }

    #[test]
    fn a_policy_that_lets_the_proxy_in_or_never_let_the_app_in_is_not() {
        let mut of_others = ingress("edge", json!([{"port": 8080}]));
        of_others["podSelector"]["matchLabels"]["app"] = json!("db");
        let mut not_in_force = ingress("edge", json!([{"port": 8080}]));
        not_in_force["policyTypes"] = json!(["Egress"]);
        for spec in [
            ingress("edge", json!([{"port": "http"}, {"port": 5856}])),
            ingress("edge", json!([{"port": 1024, "endPort": 65535}])),
            ingress("edge", json!([{"protocol": "TCP"}])),
            ingress("edge", json!(null)),
            ingress("edge", json!([{"port": 9090}, {"port": 8080, "protocol": "UDP"}])),
            egress("db", json!([{"port": 8080}])),
            json!({"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}),
            of_others,
            not_in_force,
        ] {
            assert_eq!(found(&json!([spec])), [""; 0], "{spec}");
        }
    }

    #[test]
    fn another_policy_helps_only_if_it_lets_the_same_callers_in() {
        let closed = ingress("edge", json!([{"port": 8080}]));
        for (other, count) in [
            (ingress("edge", json!([{"port": 5856}])), 0),
            (json!({"podSelector": {}, "ingress": [{"ports": [{"port": 5856}]}]}), 0),
            (json!({"ingress": [{"from": [{"podSelector": {}}], "ports": [{"port": 5856}]}]}), 0),
            (json!({"ingress": [{"from": [{"namespaceSelector": {}}], "ports": [{"port": 5856}]}]}), 0),
            (json!({"ingress": [{"from": [{"ipBlock": {"cidr": "10.0.0.0/8"}}], "ports": [{"port": 5856}]}]}), 1),
            (ingress("monitor", json!(null)), 1),
            (egress("web", json!(null)), 1),
        ] {
            assert_eq!(found(&json!([closed, other])).len(), count, "{other}");
        }
    }

    #[test]
    fn each_port_and_direction_is_named() {
        let rules = json!([{"ports": [{"port": 8080}, {"port": 9090}]}]);
        let spec = serde_json::from_value(json!({"ingress": rules, "egress": rules})).unwrap();
        let ports = [(8080, 5856), (9090, 5857)].map(|(app_port, listen_port)| ProxiedPort {
            app_port,
            listen_port,
            ..ProxiedPort::default()
        });
        assert_eq!(shut_out([("a", &spec)], "shop", &Labels::new(), &ports).len(), 4);
    }

    #[test]
    fn an_egress_rule_counts_if_it_picks_the_pods_namespace_by_name() {
        for (namespace, count) in [("shop", 1), ("other", 0)] {
            let mut spec = egress("web", json!([{"port": 8080}]));
            spec["egress"][0]["to"][0]["namespaceSelector"] = json!({"matchLabels": {NAMESPACE_NAME: namespace}});
            assert_eq!(found(&json!([spec])).len(), count);
        }
    }
}
