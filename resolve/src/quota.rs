//! Whether a namespace's ResourceQuotas and LimitRanges have room for the agent.

use crate::pod::{Container, Spec};
use k8s_openapi::{
    api::core::v1::{LimitRangeItem, ResourceQuota, ResourceQuotaSpec, ScopedResourceSelectorRequirement},
    apimachinery::pkg::api::resource::Quantity,
};
use lull_crds::Resources;
use std::collections::BTreeMap;

type Amounts = Option<BTreeMap<String, Quantity>>;

const RESOURCES: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

/// A namespace's ResourceQuotas, and how many pods they have yet to admit.
#[derive(Clone, Debug, Default)]
pub struct Quotas {
    pub items: Vec<ResourceQuota>,
    /// How many more pods the workload needs room for, this one and a rollout's included. It is 0 if that is not known.
    pub pods_to_come: u32,
}

/// The requests or the limits of one resource.
#[derive(Clone, Copy)]
struct Measure {
    resource: &'static str,
    is_limit: bool,
}

/// What a pod takes of one measure, in thousandths of its unit.
struct Need {
    of_pod: i128,
    of_agent: i128,
}

/// Returns the first quota or LimitRange that the agent would exceed, and the resource as that one names it.
pub fn find_shortage(
    spec: &Spec,
    agent: &Resources,
    quotas: &Quotas,
    limit_ranges: &[LimitRangeItem],
) -> Option<(String, String)> {
    // A pod with resources of its own shares them among all its containers.
    let shares_resources = spec.resources.as_ref().is_some_and(|own| own.requests.is_some() || own.limits.is_some());
    if shares_resources || (quotas.items.is_empty() && limit_ranges.is_empty()) {
        return None;
    }
    for measure in
        RESOURCES.into_iter().flat_map(|resource| [false, true].map(|is_limit| Measure { resource, is_limit }))
    {
        let need = measure.need(spec, agent, limit_ranges);
        for quota in &quotas.items {
            let Some(quota_spec) = quota.spec.as_ref().filter(|quota| applies_to(quota, spec)) else { continue };
            let used = quota.status.as_ref().map_or(&None, |status| &status.used);
            for key in measure.keys_in_a_quota() {
                let room = thousandths(&quota_spec.hard, &key).map(|hard| hard - thousandths(used, &key).unwrap_or(0));
                if room.is_some_and(|room| need.is_short_of(room, quotas.pods_to_come)) {
                    return Some((
                        format!("ResourceQuota {}", quota.metadata.name.as_deref().unwrap_or_default()),
                        key,
                    ));
                }
            }
        }
        let for_pods = limit_ranges.iter().filter(|range| range.type_ == "Pod");
        if for_pods.filter_map(|range| thousandths(&range.max, measure.resource)).any(|max| need.is_short_of(max, 1)) {
            return Some(("the namespace's LimitRange for pods".into(), measure.resource.into()));
        }
    }
    None
}

impl Need {
    /// Whether the pods that fit in `room` leave too little of it for their agents. A quota that has room for no pod
    /// may have been read a moment before the last one went, so that one is judged by what it will have left over.
    fn is_short_of(&self, room: i128, pods_to_come: u32) -> bool {
        let wanted = i128::from(pods_to_come.max(1));
        let fitting = room.max(0).checked_div(self.of_pod).map_or(wanted, |fitting| fitting.min(wanted));
        self.of_agent > 0 && room - fitting * self.of_pod < fitting.max(1) * self.of_agent
    }
}

impl Measure {
    fn keys_in_a_quota(self) -> Vec<String> {
        let resource = self.resource;
        if self.is_limit {
            vec![format!("limits.{resource}")]
        } else {
            vec![format!("requests.{resource}"), resource.into()]
        }
    }

    /// A pod takes what its running containers do together, or what its largest init container does if that is more.
    fn need(self, spec: &Spec, agent: &Resources, limit_ranges: &[LimitRangeItem]) -> Need {
        let of_container =
            |container: &Container| self.of(&container.resources.requests, &container.resources.limits).unwrap_or(0);
        let running: i128 = spec.running().map(|(container, _)| of_container(container)).sum();
        let largest = spec.own_containers().map(of_container).max().unwrap_or(0);

        let mut defaults = limit_ranges.iter().filter(|range| range.type_ == "Container");
        let of_agent = self
            .of(&Some(agent.requests.clone()), &Some(agent.limits.clone()))
            .or_else(|| defaults.find_map(|range| self.of(&range.default_request, &range.default)));
        let of_pod = running.max(largest);
        Need { of_pod, of_agent: (running + of_agent.unwrap_or(0)).max(largest) - of_pod }
    }

    /// Kubernetes takes the limit for a request that is left out.
    fn of(self, requests: &Amounts, limits: &Amounts) -> Option<i128> {
        let limit = thousandths(limits, self.resource);
        if self.is_limit { limit } else { thousandths(requests, self.resource).or(limit) }
    }
}

/// Whole numbers keep a sum that fits exactly from being rounded over its quota.
fn thousandths(amounts: &Amounts, key: &str) -> Option<i128> {
    let amount = lull_crds::amount(amounts.as_ref()?.get(key)?)?;
    // The narrower type saturates, so that no sum or product of these can overflow.
    Some(((amount * 1000.0).round() as i64).into())
}

/// A scope that says nothing of resources or of this kind of pod is taken to apply.
fn applies_to(quota: &ResourceQuotaSpec, spec: &Spec) -> bool {
    let is_in_scope = |scope: &str| match scope {
        "Terminating" => spec.active_deadline_seconds.is_some(),
        "NotTerminating" => spec.active_deadline_seconds.is_none(),
        "PriorityClass" => spec.priority_class_name.is_some(),
        _ => true,
    };
    let is_selected = |rule: &ScopedResourceSelectorRequirement| {
        let is_listed = rule.values.iter().flatten().any(|class| Some(class) == spec.priority_class_name.as_ref());
        match rule.operator.as_str() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "DoesNotExist" => !is_in_scope(&rule.scope_name),
            _ => is_in_scope(&rule.scope_name),
        }
    };
    let mut rules = quota.scope_selector.iter().flat_map(|selector| selector.match_expressions.iter().flatten());
    quota.scopes.iter().flatten().all(|scope| is_in_scope(scope)) && rules.all(is_selected)
}
