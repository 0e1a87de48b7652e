//! Warns of a HorizontalPodAutoscaler whose target the agent's request puts out of reach.
//!
//! Utilisation is what a pod's containers use, divided by what they request. The agent adds to the second and hardly
//! to the first, so an app that is at its limit reads lower than it did.

use crate::workload::{items, text, title};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use lull_crds::amount;
use lull_resolve::{
    Injection,
    pod::{Container, Pod},
};
use serde_json::Value;

/// An autoscaler ignores a reading that is this close to its target, unless it sets a tolerance of its own.
const DEFAULT_TOLERANCE: f64 = 0.1;
/// The target of an autoscaler that names no metric.
const DEFAULT_CPU_PERCENT: f64 = 80.0;

/// `pod` is the workload's template, with its defaults filled in.
pub fn warnings<'a>(
    autoscalers: impl Iterator<Item = &'a Value>,
    workload: &Value,
    pod: &Pod,
    injection: &Injection,
) -> Vec<String> {
    let mut warnings = Vec::new();
    for autoscaler in autoscalers.filter(|autoscaler| scales(autoscaler, workload)) {
        let tolerance = number(&autoscaler["spec"]["behavior"]["scaleUp"]["tolerance"]).unwrap_or(DEFAULT_TOLERANCE);
        for (resource, target) in targets(&autoscaler["spec"]) {
            let Some((without, with)) = highest_percentages(resource, pod, injection) else { continue };
            let needed = target * (1.0 + tolerance);
            if with <= needed && needed < without {
                warnings.push(format!(
                    "{} can't scale up: with the agent's request, a pod at its {resource} limit reads {with:.0}%, and \
                     it acts above {needed:.0}%. Measure the app alone, with the metric {{type: ContainerResource, \
                     containerResource: {{name: {resource}, container: {}, target: {{type: Utilization, \
                     averageUtilization: {target}}}}}}}",
                    title(autoscaler),
                    injection.plan.app,
                ));
            }
        }
    }
    warnings
}

fn scales(autoscaler: &Value, workload: &Value) -> bool {
    let target = &autoscaler["spec"]["scaleTargetRef"];
    target["kind"] == workload["kind"] && target["name"] == workload["metadata"]["name"]
}

/// Each resource whose utilisation over the whole pod is a target, with the percentage.
fn targets(spec: &Value) -> Vec<(&str, f64)> {
    let metrics = items(&spec["metrics"]);
    if metrics.is_empty() {
        // This field is that of autoscaling/v1.
        return vec![("cpu", number(&spec["targetCPUUtilizationPercentage"]).unwrap_or(DEFAULT_CPU_PERCENT))];
    }
    let resources = metrics.iter().map(|metric| &metric["resource"]);
    resources.filter_map(|of| Some((text(&of["name"]), number(&of["target"]["averageUtilization"])?))).collect()
}

/// What a pod at its limits reads, without the agent and with it. `None` if a container has no limit.
fn highest_percentages(resource: &str, pod: &Pod, injection: &Injection) -> Option<(f64, f64)> {
    let limit = |container: &Container| amount(container.resources.limits.as_ref()?.get(resource)?);
    let request = |container: &Container| amount(container.resources.requests.as_ref()?.get(resource)?);
    let mut limits = 0.0;
    let mut requests = 0.0;
    for (container, _) in pod.spec.running() {
        limits += limit(container)?;
        requests += request(container)?;
    }
    let agent = &injection.resources;
    let of_agent = amount(agent.requests.get(resource).or(agent.limits.get(resource))?)?;
    // The autoscaler rounds its reading down to a whole percentage.
    let percent = |requested: f64| (100.0 * limits / requested).floor();
    Some((percent(requests), percent(requests + of_agent)))
}

/// A number or a quantity, with quotes or without.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| amount(&Quantity(value.as_str()?.into())))
}
