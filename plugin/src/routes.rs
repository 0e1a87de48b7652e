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
use std::collections::HashMap;

/// What the workload's next pod asks of its Services, under the policy of this name.
pub fn needs_of_next_pod(namespace: &str, policy: &str, admission: &Admission, objects: &Objects) -> ProxyNeeds {
    ProxyNeeds::of_next_pod(objects.policy(namespace, policy).ok().as_ref(), admission, &objects.chart().settings)
}

/// The Services and the workloads of each namespace, read once for all its workloads.
pub struct AllRoutes<'a> {
    objects: &'a Objects,
    namespaces: HashMap<&'a str, Neighbourhood>,
}

struct Neighbourhood {
    services: Vec<Routes>,
    /// The workloads that have pods.
    backends: Vec<(WorkloadId, Backend)>,
}

impl<'a> AllRoutes<'a> {
    pub fn new(workloads: &'a [Value], objects: &'a Objects) -> Self {
        let mut namespaces = HashMap::new();
        for workload in workloads {
            let neighbourhood =
                namespaces.entry(text(&workload["metadata"]["namespace"])).or_insert_with_key(|namespace| {
                    let services =
                        objects.all("Service", namespace).filter_map(|it| Routes::of(&Service::deserialize(it).ok()?));
                    Neighbourhood { services: services.collect(), backends: Vec::new() }
                });
            if !is_scaled_to_zero(workload) {
                neighbourhood.backends.push((WorkloadId::of_object(workload), backend_of(workload)));
            }
        }
        Self { objects, namespaces }
    }

    /// A line for each fault of one of those workloads.
    pub fn faults(&self, workload: &Value, mut needs: ProxyNeeds) -> Vec<String> {
        let id = WorkloadId::of_object(workload);
        let stops = self.objects.stops(&id);
        needs.add_names(stops.last_proxied_by_name().into_iter().flat_map(|stop| stop.proxied_names.clone()));
        let Some(around) = self.namespaces.get(id.namespace.as_str()).filter(|_| needs != ProxyNeeds::default()) else {
            return Vec::new();
        };
        let others =
            Vec::from_iter(around.backends.iter().filter(|(other, _)| *other != id).map(|(_, backend)| backend));
        needs.faults(&backend_of(workload), &around.services, &others).iter().map(ToString::to_string).collect()
    }
}

fn backend_of(workload: &Value) -> Backend {
    let template = template(workload).unwrap_or_default();
    Backend::new(labels_of(&template), &Pod::deserialize(&template).unwrap_or_default())
}
