//! The agent's requests and limits. Unless they are set, they are fitted to the pod, so that it
//! keeps its QoS class and gets past the same quotas and LimitRanges as before.

use crate::{
    facts::Facts,
    pod::{Container, Spec},
};
use k8s_openapi::{api::core::v1::LimitRangeItem, apimachinery::pkg::api::resource::Quantity};
use lull_crds::{GracefulPolicySpec, Resources};
use lull_plan::Plan;
use std::collections::BTreeMap;

type Amounts = Option<BTreeMap<String, Quantity>>;

const MIB: f64 = 1024.0 * 1024.0;

/// An autoscaler counts the agent's request with the app's, so a large one keeps a busy app from reading as busy.
const SHARE_OF_CPU: f64 = 0.05;
/// As a limit, this lets the proxy keep up with any app that spends ten times as much on a request.
const PROXYS_SHARE_OF_CPU: f64 = 0.1;
/// The least CPU, in cores, to which the agent can be held and still drain in time. `make bench ONLY=cpu-floor` measures it.
const LEAST_CPU: f64 = 0.025;

/// What the agent needs of one resource, in cores or bytes.
struct Need {
    resource: &'static str,
    request: f64,
    limit: f64,
    /// Whether the limit is set even if the pod's own containers have none. A CPU limit would only slow a drain.
    always_limited: bool,
    format: fn(f64) -> String,
}

const CPU: Need = Need { resource: "cpu", request: 0.01, limit: 0.1, always_limited: false, format: millicores };
const MEMORY: Need =
    Need { resource: "memory", request: 16.0 * MIB, limit: 64.0 * MIB, always_limited: true, format: bytes };

const NEEDS: [Need; 2] = [CPU, MEMORY];
/// With the proxy, traffic passes through the agent. These amounts of CPU are the most, for a large pod.
const NEEDS_WITH_PROXY: [Need; 2] =
    [Need { request: 0.05, limit: 0.5, ..CPU }, Need { request: 32.0 * MIB, limit: 256.0 * MIB, ..MEMORY }];

/// The policy's resources, else the chart's, else ones that are fitted to the pod.
pub fn of_agent(policy: &GracefulPolicySpec, spec: &Spec, facts: &Facts, plan: &Plan) -> Resources {
    if let Some(resources) = policy.agent().resources {
        return resources;
    }
    if !facts.chart.settings.agent_resources.is_empty() {
        return facts.chart.settings.agent_resources.clone();
    }
    fit(spec, &facts.limit_ranges, &needs(spec, plan))
}

fn needs(spec: &Spec, plan: &Plan) -> [Need; 2] {
    let has_proxy = !plan.proxy.is_empty();
    let [cpu, memory] = if has_proxy { NEEDS_WITH_PROXY } else { NEEDS };
    let of_pod: f64 = spec.running().filter_map(|(it, _)| request(it, &CPU).or(limit(it, &CPU))).sum();
    let share = |share: f64| ((of_pod * 1000.0).round() * share).floor() / 1000.0;
    // Only in a Guaranteed pod is the limit the request too. A warm-up times its requests, and must not be throttled.
    let limit = match (Qos::of(spec), &plan.startup.warmup) {
        (Qos::Guaranteed, warmup) => {
            let least = if warmup.is_some() { CPU.limit } else { LEAST_CPU };
            share(if has_proxy { PROXYS_SHARE_OF_CPU } else { SHARE_OF_CPU }).clamp(least, cpu.limit)
        }
        (Qos::Burstable | Qos::BestEffort, _) => cpu.limit,
    };
    [Need { request: share(SHARE_OF_CPU).clamp(CPU.request, cpu.request), limit, ..cpu }, memory]
}

fn fit(spec: &Spec, limit_ranges: &[LimitRangeItem], needs: &[Need]) -> Resources {
    let mut resources = Resources::default();
    let qos = Qos::of(spec);
    // A pod with resources of its own shares them among all its containers.
    let has_pod_resources = spec.resources.as_ref().is_some_and(|own| own.requests.is_some() || own.limits.is_some());
    if qos == Qos::BestEffort || has_pod_resources {
        return resources;
    }

    for need in needs {
        let bounds = Bounds::of(limit_ranges, need);
        let agent_limit = need.limit.max(bounds.least).min(bounds.most);
        let agent_request = if qos == Qos::Guaranteed {
            agent_limit
        } else {
            // The small addition keeps rounding from crossing the bound on the ratio.
            let least_for_ratio = agent_limit / bounds.most_limit_to_request + need.request / 10.0;
            need.request.max(bounds.least).max(least_for_ratio).min(agent_limit)
        };

        resources.requests.insert(need.resource.into(), Quantity((need.format)(agent_request)));
        if need.always_limited || spec.own_containers().all(|container| limit(container, need).is_some()) {
            resources.limits.insert(need.resource.into(), Quantity((need.format)(agent_limit)));
        }
    }
    resources
}

/// Kubernetes' quality-of-service class of a pod.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Qos {
    BestEffort,
    Burstable,
    Guaranteed,
}

impl Qos {
    fn of(spec: &Spec) -> Self {
        let mut is_best_effort = true;
        let mut is_guaranteed = true;
        for container in spec.own_containers() {
            for need in &NEEDS {
                let limit = limit(container, need);
                // Kubernetes takes the limit for a request that is left out.
                let request = request(container, need).or(limit);
                is_best_effort &= request.is_none();
                is_guaranteed &= limit.is_some() && request == limit;
            }
        }
        if is_best_effort {
            Self::BestEffort
        } else if is_guaranteed {
            Self::Guaranteed
        } else {
            Self::Burstable
        }
    }
}

/// The tightest bounds that a namespace's LimitRanges set on one resource of a container.
struct Bounds {
    least: f64,
    most: f64,
    most_limit_to_request: f64,
}

impl Bounds {
    fn of(limit_ranges: &[LimitRangeItem], need: &Need) -> Self {
        let values = |field: fn(&LimitRangeItem) -> &Amounts| {
            let for_containers = limit_ranges.iter().filter(|item| item.type_ == "Container");
            for_containers.filter_map(move |item| amount(field(item), need))
        };
        Self {
            least: values(|item| &item.min).fold(0.0, f64::max),
            most: values(|item| &item.max).fold(f64::INFINITY, f64::min),
            most_limit_to_request: values(|item| &item.max_limit_request_ratio).fold(f64::INFINITY, f64::min),
        }
    }
}

fn request(container: &Container, need: &Need) -> Option<f64> {
    amount(&container.resources.requests, need)
}

fn limit(container: &Container, need: &Need) -> Option<f64> {
    amount(&container.resources.limits, need)
}

/// Kubernetes treats an amount of zero as none.
fn amount(amounts: &Amounts, need: &Need) -> Option<f64> {
    lull_crds::amount(amounts.as_ref()?.get(need.resource)?).filter(|&amount| amount > 0.0)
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
    use serde_json::{Value, json};

    fn spec(containers: Value) -> Spec {
        serde_json::from_value(json!({"containers": containers})).unwrap()
    }

    /// Any text stands in turn for the app's request and for each bound of a LimitRange.
    #[test]
    fn fuzz_the_agents_resources_are_valid_and_keep_the_pods_qos_class() {
        let mut bounded = 0;
        lull_fuzz::fuzz_text(&["100m", "1.5Gi", "1e9", "12E", ".5k", "2", "0"], |text| {
            let memory = json!({"memory": text});
            let requests = json!({"cpu": "1", "memory": text});
            let app = json!({"resources": {"requests": requests, "limits": {"cpu": "1", "memory": "1.5Gi"}}});
            let pod = spec(json!([app]));
            let unbounded = fit(&pod, &[], &NEEDS);
            assert_eq!(Qos::of(&spec(json!([app, {"resources": unbounded}]))), Qos::of(&pod));

            let value = lull_crds::amount(&Quantity(text.into()));
            // No container at all could meet a minimum that overflows.
            if value.is_some_and(f64::is_infinite) {
                return;
            }
            for bound in ["min", "max", "maxLimitRequestRatio"] {
                let range = serde_json::from_value(json!({"type": "Container", bound: memory})).unwrap();
                let fitted = fit(&pod, &[range], &NEEDS);
                // The API server must be able to read what is written, and refuses a request above its limit.
                let request = lull_crds::amount(&fitted.requests["memory"]).unwrap();
                let limit = lull_crds::amount(&fitted.limits["memory"]).unwrap();
                assert!(0.0 <= request && request <= limit, "{bound}: {fitted:?}");

                let Some(value) = value.filter(|&value| value >= 1.0) else {
                    continue;
                };
                // Amounts are written in whole bytes.
                let is_within = match bound {
                    "min" => request >= value.floor(),
                    "max" => limit <= value.ceil(),
                    _ => limit / request <= value,
                };
                assert!(is_within, "{bound}: {fitted:?}");
                bounded += u32::from(fitted != unbounded);
            }
        });
        assert!(bounded > 0, "no input made a LimitRange matter");
    }
}
