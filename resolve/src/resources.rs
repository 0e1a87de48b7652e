//! The agent's requests and limits when the policy sets none. They keep the pod's QoS class and
//! get it past the same quotas and LimitRanges as before.

use crate::pod::{Container, Spec};
use k8s_openapi::{api::core::v1::LimitRangeItem, apimachinery::pkg::api::resource::Quantity};
use lull_crds::Resources;
use std::collections::BTreeMap;

type Amounts = Option<BTreeMap<String, Quantity>>;

const MIB: f64 = 1024.0 * 1024.0;

struct Kind {
    name: &'static str,
    request: f64,
    limit: f64,
    /// A CPU limit only slows a drain, so there is none unless the pod's containers have them.
    always_limited: bool,
    format: fn(f64) -> String,
}

const KINDS: [Kind; 2] = [
    Kind { name: "cpu", request: 0.01, limit: 0.1, always_limited: false, format: millicores },
    Kind { name: "memory", request: 16.0 * MIB, limit: 64.0 * MIB, always_limited: true, format: bytes },
];

/// In the data path, it must be neither throttled nor killed.
const KINDS_WITH_PROXY: [Kind; 2] =
    [Kind { request: 0.05, limit: 0.5, ..KINDS[0] }, Kind { request: 32.0 * MIB, limit: 256.0 * MIB, ..KINDS[1] }];

pub fn fit(spec: &Spec, limit_ranges: &[LimitRangeItem], proxies: bool) -> Resources {
    let mut resources = Resources::default();
    let each = |holds: fn(Option<f64>, Option<f64>) -> bool| {
        spec.own_containers()
            .all(|container| KINDS.iter().all(|kind| holds(request(container, kind), limit(container, kind))))
    };
    let best_effort = each(|request, limit| request.is_none() && limit.is_none());
    let guaranteed = each(|request, limit| limit.is_some() && request.is_none_or(|_| request == limit));
    // With resources of its own, the pod shares them among all its containers.
    if best_effort || spec.resources.as_ref().is_some_and(|own| own.requests.is_some() || own.limits.is_some()) {
        return resources;
    }

    for kind in if proxies { &KINDS_WITH_PROXY } else { &KINDS } {
        let bounds = |bound: fn(&LimitRangeItem) -> &Amounts| {
            limit_ranges
                .iter()
                .filter(|item| item.type_ == "Container")
                .filter_map(move |item| amount(bound(item), kind))
        };
        let least = bounds(|item| &item.min).fold(0.0, f64::max);
        let most = bounds(|item| &item.max).fold(f64::INFINITY, f64::min);
        let ratio = bounds(|item| &item.max_limit_request_ratio).fold(f64::INFINITY, f64::min);
        let agent_limit = kind.limit.max(least).min(most);
        // A little above the ratio's bound, which rounding must not cross.
        let for_ratio = agent_limit / ratio + kind.request / 10.0;
        let agent_request =
            if guaranteed { agent_limit } else { kind.request.max(least).max(for_ratio).min(agent_limit) };

        resources.requests.insert(kind.name.into(), Quantity((kind.format)(agent_request)));
        if kind.always_limited || spec.own_containers().all(|container| limit(container, kind).is_some()) {
            resources.limits.insert(kind.name.into(), Quantity((kind.format)(agent_limit)));
        }
    }
    resources
}

fn request(container: &Container, kind: &Kind) -> Option<f64> {
    amount(&container.resources.requests, kind)
}

fn limit(container: &Container, kind: &Kind) -> Option<f64> {
    amount(&container.resources.limits, kind)
}

/// Kubernetes treats an amount of zero as none.
fn amount(amounts: &Amounts, kind: &Kind) -> Option<f64> {
    lull_crds::amount(amounts.as_ref()?.get(kind.name)?).filter(|&amount| amount > 0.0)
}

fn millicores(cores: f64) -> String {
    format!("{}m", (cores * 1000.0).round())
}

fn bytes(bytes: f64) -> String {
    if bytes % MIB == 0.0 { format!("{}Mi", bytes / MIB) } else { bytes.round().to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_an_amount_is_none_or_above_zero() {
        lull_fuzz::fuzz_text(&["100m", "1.5Gi", "1e9", "12E", ".5k"], |text| {
            let read = amount(&Some([("cpu".into(), Quantity(text.into()))].into()), &KINDS[0]);
            assert!(read.is_none_or(|amount| amount > 0.0));
        });
    }
}
