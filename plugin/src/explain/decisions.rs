//! What the owner of an injected workload should look at before it opts in.

use super::explanation::Subject;
use crate::workload::{is_headless, selects, text, title};
use lull_admission::routes::ProxyNeeds;
use lull_resolve::{
    DEFAULT_CONTAINER, Injection, is_mesh_proxy,
    pod::{Container, Pod},
};
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, Serialize)]
pub struct Decision {
    pub topic: Topic,
    pub text: String,
}

/// The gravest comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Topic {
    App,
    Settings,
    Autoscaler,
    Service,
    NetworkPolicy,
    Policy,
}

impl Decision {
    pub fn each(topic: Topic, texts: impl IntoIterator<Item = String>) -> Vec<Self> {
        texts.into_iter().map(|text| Self { topic, text }).collect()
    }
}

/// `raw` is the pod template, and `pod` the same with its defaults filled in.
pub fn find(
    subject: &Subject,
    policy: &str,
    raw: &Value,
    pod: &Pod,
    injection: &Injection,
    needs: ProxyNeeds,
) -> anyhow::Result<Vec<Decision>> {
    let Subject { workload, routes, objects } = *subject;
    let namespace = text(&workload["metadata"]["namespace"]);
    let unfit = injection.left_out.iter().filter(|part| !part.is_expected).map(ToString::to_string);
    let services = objects.all("Service", namespace).filter(|service| selects(service, raw));
    let services = services.filter_map(publishes_unready_pods).filter(|_| !injection.plan.observes);
    let is_app_named = pod.metadata.annotations.contains_key(DEFAULT_CONTAINER)
        || objects.policy(namespace, policy).is_ok_and(|policy| policy.spec.container.is_some());
    let app = likelier_app(text(&workload["metadata"]["name"]), pod, &injection.plan.app).filter(|_| !is_app_named);
    Ok([
        Decision::each(Topic::Policy, unfit),
        Decision::each(Topic::NetworkPolicy, objects.network_policy_warnings(namespace, raw, &injection.plan)?),
        Decision::each(Topic::Service, routes.faults(workload, needs).into_iter().chain(services)),
        Decision::each(Topic::Autoscaler, objects.autoscaler_warnings(workload, pod, injection)),
        Decision::each(Topic::Settings, injection.warnings.clone()),
        Decision::each(Topic::App, app),
    ]
    .concat())
}

/// A headless Service does that so that a cluster's members find each other, which is as it should be.
fn publishes_unready_pods(service: &Value) -> Option<String> {
    let words = "has publishNotReadyAddresses, so it sends traffic to a pod until that has gone";
    (service["spec"]["publishNotReadyAddresses"] == true && !is_headless(service))
        .then(|| format!("{} {words}", title(service)))
}

/// Lull takes the first container for the app, and some charts put a helper there.
fn likelier_app(workload: &str, pod: &Pod, app: &str) -> Option<String> {
    let signs = |it: &Container| (!it.readiness_probe.is_null(), !it.ports.is_empty(), workload.ends_with(&it.name));
    let taken = pod.spec.containers.iter().find(|container| container.name == app)?;
    let others = pod.spec.containers.iter().filter(|container| !is_mesh_proxy(&container.name));
    let name = &others.filter(|other| signs(other) > signs(taken)).max_by_key(|other| signs(other))?.name;
    Some(format!(
        "{app} is taken for the app as it comes first. If that is {name}, annotate the pod with {DEFAULT_CONTAINER}: {name}"
    ))
}
