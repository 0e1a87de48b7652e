//! Admits a change to a policy, and warns its author of what that would do to the next pod of each workload.

use super::{lookup::Webhook, review::Verdict};
use crate::catalog::{Catalog, StoredPolicy, scope_of};
use kube::api::DynamicObject;
use lull_admission::{
    routes::ProxyNeeds,
    trouble::{self, Trouble},
};
use lull_crds::{GracefulPolicySpec, Port};
use lull_resolve::{Chart, Policy, slips_of};
use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

/// The warnings must not take so long that the API server gives up on the answer.
const PREVIEW_LIMIT: Duration = Duration::from_secs(2);
/// Past 4,096 characters of warnings, the API server cuts each short.
const ROOM_FOR_WORKLOADS: usize = 3000;
const BYPASSES_NAMED: usize = 3;
const UNCHECKED: &str =
    "not every workload could be checked in time: see the condition Fits, or kubectl lull status -A";

pub struct Change {
    /// The policy's namespace, which is empty for a cluster's.
    pub home: String,
    pub name: String,
    /// `None` for a deletion.
    pub new: Option<DynamicObject>,
}

pub async fn admit(webhook: &Webhook, change: Change) -> anyhow::Result<Verdict> {
    if let Some(Err(error)) = change.new.as_ref().map(|new| GracefulPolicySpec::check_past_schema(&new.data["spec"])) {
        return Ok(Verdict::Refuse(error.to_string()));
    }
    let deadline = Instant::now() + PREVIEW_LIMIT;
    let version = tokio::time::timeout(PREVIEW_LIMIT / 2, webhook.minor_version()).await;
    let minor_version = version.ok().and_then(Result::ok).flatten();
    let catalog = webhook.catalog.clone();
    let chart = webhook.chart.clone();
    // A cluster's policy may have thousands of workloads, and pods must not wait behind those.
    let preview = tokio::task::spawn_blocking(move || warnings(&change, &catalog, &chart, minor_version, deadline));
    Ok(Verdict::Admit { patch: Default::default(), warnings: preview.await? })
}

fn warnings(
    Change { home, name, new }: &Change,
    catalog: &Catalog,
    chart: &Chart,
    minor_version: Option<u32>,
    deadline: Instant,
) -> Vec<String> {
    let new = new.as_ref().map(StoredPolicy::new);
    let written = new.as_ref().and_then(|policy| policy.spec.clone().ok());
    let mut policies = catalog.policies();
    policies.set(home, name, new);
    let labels = catalog.namespace_labels();

    let mut workloads = catalog.workloads.all();
    workloads.retain(|workload| {
        let namespace = &workload.id.namespace;
        let is_reached = namespace == home || (home.is_empty() && policies.get(namespace, name).is_none());
        is_reached && workload.policy_name(labels.get(namespace)) == Some(name)
    });
    let mut troubled = Vec::new();
    let mut bypasses = Vec::new();
    let mut port_names = BTreeSet::new();
    let mut checked = 0;
    for workload in workloads.iter().take_while(|_| Instant::now() < deadline) {
        checked += 1;
        let admission = catalog.admit_next_pod(workload, name, &policies, chart, minor_version);
        if let Some(trouble) = Trouble::of(&admission) {
            troubled.push((workload.id.title_from(home), trouble));
        }
        let needs = ProxyNeeds::of_next_pod(None, &admission, &chart.settings);
        if needs != ProxyNeeds::default() {
            let faults = needs.bypasses(&workload.backend.labels, &catalog.services_in(&workload.id.namespace));
            bypasses.extend(faults.iter().map(|fault| format!("{}: {fault}", workload.id.title_from(home))));
        }
        for container in workload.template().spec.own_containers() {
            port_names.extend(container.tcp_ports().filter_map(|(name, _)| name.map(str::to_owned)));
        }
    }

    let mut warnings =
        trouble::summarise(troubled.iter().map(|(title, trouble)| (title.clone(), trouble)), ROOM_FOR_WORKLOADS);
    if bypasses.len() > BYPASSES_NAMED {
        let rest = format!("kubectl lull status -A names {} more such Services", bypasses.len() - BYPASSES_NAMED);
        bypasses.splice(BYPASSES_NAMED.., [rest]);
    }
    warnings.extend(bypasses);
    let has_checked_all = checked == workloads.len() && catalog.workloads.revision() > 0;
    if !has_checked_all {
        warnings.push(UNCHECKED.into());
    }
    if let Some(spec) = written {
        warnings.extend(slips_of(&spec));
        let policy = Policy { name: name.clone(), scope: scope_of(home), spec };
        if has_checked_all && checked > 0 && !policy.is_disabled(&chart.settings) {
            warnings.extend(undeclared_ports(&policy.spec, &port_names));
        }
    }
    warnings
}

/// `declared` has the port names of all the policy's workloads.
fn undeclared_ports(spec: &GracefulPolicySpec, declared: &BTreeSet<String>) -> Vec<String> {
    let is_undeclared = |port: &&Port| matches!(port, Port::Name(name) if !declared.contains(name));
    let warning =
        |port| format!("spec.ignorePorts names \"{port}\", but none of its workloads has a TCP port of that name");
    spec.ignore_ports.iter().flatten().filter(is_undeclared).map(warning).collect()
}
