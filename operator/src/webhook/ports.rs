//! Warns of an update that parts a Service from a proxied port: a workload that drops a port's name, as a rollback may,
//! or a Service whose `targetPort` changes. It changes nothing, and refuses nothing.

use super::{lookup::Webhook, review::Verdict};
use crate::catalog::{Catalog, Workload};
use k8s_openapi::api::core::v1::Service;
use lull_admission::{
    routes::{Backend, ProxyNeeds, RouteFault, Routes},
    workload::WorkloadId,
};
use lull_resolve::pod::Pod;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeSet;

pub async fn admit(webhook: &Webhook, namespace: String, object: Value) -> anyhow::Result<Verdict> {
    let minor_version = webhook.minor_version().await?;
    let catalog = &webhook.catalog;
    let policies = catalog.policies();
    let needs_of = |workload: &Workload| catalog.proxy_needs(workload, &policies, &webhook.chart, minor_version);
    let faults = if object["kind"] == "Service" {
        let changed = Routes::of(&Service::deserialize(&object)?);
        changed.map(|changed| faults_of_service(catalog, &namespace, changed, needs_of)).unwrap_or_default()
    } else {
        faults_of_workload(catalog, &object, needs_of)?
    };
    Ok(Verdict::Admit { patch: Default::default(), warnings: faults.iter().map(ToString::to_string).collect() })
}

fn faults_of_service(
    catalog: &Catalog,
    namespace: &str,
    changed: Routes,
    needs_of: impl Fn(&Workload) -> ProxyNeeds,
) -> BTreeSet<RouteFault> {
    let mut services = catalog.services_in(namespace);
    services.retain(|routes| routes.service != changed.service);
    services.push(changed.clone());
    let mut workloads = catalog.workloads.in_namespace(namespace);
    workloads.retain(|workload| changed.selects(&workload.backend.labels));
    let faults = workloads.iter().flat_map(|it| catalog.route_faults(&it.id, &needs_of(it), &it.backend, &services));
    faults.filter(|fault| fault.service() == Some(&changed.service)).collect()
}

/// The catalog still has the workload as it was, and so knows its proxy even if this update takes Lull away.
fn faults_of_workload(
    catalog: &Catalog,
    changed: &Value,
    needs_of: impl Fn(&Workload) -> ProxyNeeds,
) -> anyhow::Result<BTreeSet<RouteFault>> {
    let Some(before) = catalog.workloads.find(&WorkloadId::of_object(changed)) else { return Ok(BTreeSet::new()) };
    let template = Pod::deserialize(&changed["spec"]["template"])?;
    let backend = Backend::new(template.metadata.labels.clone(), &template);
    let services = catalog.services_in(&before.id.namespace);
    let mut faults = catalog.route_faults(&before.id, &needs_of(&before), &backend, &services);
    faults.retain(|fault| matches!(fault, RouteFault::NoPod { .. }));
    Ok(faults)
}
