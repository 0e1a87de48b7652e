//! Gives a pod template the requests and limits that a LimitRange would, before the webhook sees its pods.

use k8s_openapi::{api::core::v1::LimitRangeItem, apimachinery::pkg::api::resource::Quantity};
use lull_resolve::pod::Pod;
use std::collections::BTreeMap;

type Amounts = Option<BTreeMap<String, Quantity>>;

pub fn apply(mut pod: Pod, limit_ranges: &[LimitRangeItem]) -> Pod {
    for container in pod.spec.containers.iter_mut().chain(&mut pod.spec.init_containers) {
        let resources = &mut container.resources;
        // A container's own limit stands for a request that it leaves out.
        fill(&mut resources.requests, &resources.limits);
        for range in limit_ranges.iter().filter(|range| range.type_ == "Container") {
            // In a file, the API server has yet to fill each of a LimitRange's defaults in from the next of these.
            for limits in [&range.default, &range.max] {
                fill(&mut resources.limits, limits);
            }
            for requests in [&range.default_request, &range.default, &range.max, &range.min] {
                fill(&mut resources.requests, requests);
            }
        }
    }
    pod
}

fn fill(amounts: &mut Amounts, defaults: &Amounts) {
    for (resource, amount) in defaults.iter().flatten() {
        amounts.get_or_insert_default().entry(resource.clone()).or_insert_with(|| amount.clone());
    }
}
