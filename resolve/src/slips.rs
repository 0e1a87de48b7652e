//! Settings that are valid, but can't be what their author meant.

use crate::{
    facts::{Facts, OptIn},
    model::PodModel,
    planning,
};
use lull_crds::{EffectivePolicy, GracefulPolicySpec, Port, Scope, Source};

/// One slip of a finger: a letter added, dropped, changed, or swapped with its neighbour.
const MOST_EDITS: usize = 1;
/// Shorter names, such as `h2` and `h3`, differ by a letter on purpose.
const SHORTEST_MISSPELT: usize = 6;

/// Warnings of what is wrong with a spec whatever the pod.
pub fn slips_of(spec: &GracefulPolicySpec) -> Vec<String> {
    let gates = spec.readiness_gates.iter().flatten();
    let mut slips: Vec<String> =
        gates.filter_map(|gate| planning::check_gate(gate).err()).map(|refusal| refusal.to_string()).collect();
    let proxied = spec.proxy.iter().flatten().map(|entry| &entry.port);
    let traffic: Vec<&Port> = spec.ports.iter().flatten().chain(proxied).collect();
    for port in spec.ignore_ports.iter().flatten().filter(|port| traffic.contains(port)) {
        slips.push(format!("port {port} is in both spec.ignorePorts and spec.ports or spec.proxy: remove it from one"));
    }
    slips
}

/// Warnings of the names in `ignorePorts` that the pod lacks. A policy that many workloads share may well name a port
/// that only some have, so there only a near miss counts.
pub fn of_ignored_ports(policy: &EffectivePolicy, scope: Scope, pod: &PodModel, facts: &Facts) -> Vec<String> {
    let is_chosen_for_pod = policy.source(|spec| spec.ignore_ports.as_ref()) == Source::Policy
        && scope == Scope::Namespace
        && facts.opt_in == OptIn::Annotation;
    let ignored = policy.spec.ignore_ports.as_deref().unwrap_or_default();
    let mut warnings = Vec::new();
    for port in ignored.iter().filter(|port| !crate::ports::exists(port, pod)) {
        let name = port.to_string();
        let is_near = |declared: &&str| {
            declared.len() >= SHORTEST_MISSPELT
                && strsim::osa_distance(declared, &name) <= MOST_EDITS
                && !ignored.contains(&Port::Name((*declared).into()))
        };
        let lack = format!("spec.ignorePorts names {name:?}, but the pod has no port of that name");
        match pod.declared_ports().filter_map(|declared| declared.name).find(is_near) {
            Some(meant) => warnings.push(format!("{lack}: did you mean {meant:?}?")),
            None if is_chosen_for_pod => warnings.push(format!("{lack}, so it is passed over")),
            None => {}
        }
    }
    warnings
}
