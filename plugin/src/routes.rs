//! Holds a workload's Services against its proxy, as the operator does.

use crate::{
    objects::Objects,
    workload::{labels_of, template, text},
};
use k8s_openapi::api::core::v1::Service;
use lull_admission::{
    admit::Admission,
    routes::{Backend, ProxyNeeds, Routes},
    workload::{WorkloadId, is_scaled_to_zero},
};
use lull_resolve::pod::Pod;
use serde::Deserialize;
use serde_json::Value;

/// What the workload's next pod asks of its Services, under the policy of this name.
pub fn needs_of_next_pod(namespace: &str, policy: &str, admission: &Admission, objects: &Objects) -> ProxyNeeds {
    ProxyNeeds::of_next_pod(objects.policy(namespace, policy).ok().as_ref(), admission, &objects.chart().settings)
}

/// A line for each fault. `all` has the other workloads that are known, and may have this one too.
pub fn faults(workload: &Value, mut needs: ProxyNeeds, all: &[Value], objects: &Objects) -> Vec<String> {
    let id = WorkloadId::of_object(workload);
    let stops = objects.stops(&id);
    needs.add_names(stops.last_proxied_by_name().into_iter().flat_map(|stop| stop.proxied_names.clone()));
    if needs == ProxyNeeds::default() {
        return Vec::new();
    }
    let services = objects.all("Service", &id.namespace).filter_map(|it| Routes::of(&Service::deserialize(it).ok()?));
    let is_neighbour = |it: &&Value| text(&it["metadata"]["namespace"]) == id.namespace && *it != workload;
    let others: Vec<Backend> =
        all.iter().filter(is_neighbour).filter(|it| !is_scaled_to_zero(it)).map(backend_of).collect();
    let faults = needs.faults(&backend_of(workload), &Vec::from_iter(services), &Vec::from_iter(&others));
    faults.iter().map(ToString::to_string).collect()
}

fn backend_of(workload: &Value) -> Backend {
    let template = template(workload).unwrap_or_default();
    Backend::new(labels_of(&template), &Pod::deserialize(&template).unwrap_or_default())
}
