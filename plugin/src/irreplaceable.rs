//! Whether a workload's pod is irreplaceable once all its replicas are ready, and so which reasons would not hold it.

use crate::{objects::Objects, workload::text};
use lull_admission::{
    irreplaceable::{Alternatives, ExclusiveFields, Exclusives, Selection, Situation, is_for_one_node},
    workload::Succession,
};
use lull_plan::{Dropped, Harm, Irreplaceable, Plan};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

pub fn dropped(workload: &Value, template: &Value, plan: &Plan, objects: &Objects) -> Vec<Dropped> {
    let irreplaceable = find(workload, template, objects).filter(|_| !plan.shutdown.waits_if_irreplaceable);
    let harm = irreplaceable.map(Irreplaceable::harm).or(plan.has_urgent_own_hook().then_some(Harm::OwnHook));
    harm.into_iter().flat_map(Harm::dropped).collect()
}

pub fn find(workload: &Value, template: &Value, objects: &Objects) -> Option<Irreplaceable> {
    let namespace = text(&workload["metadata"]["namespace"]);
    let labels: BTreeMap<String, String> = Deserialize::deserialize(&template["metadata"]["labels"]).ok()?;
    let is_exclusive = |name: &str| {
        let claim = objects.get("PersistentVolumeClaim", namespace, name);
        claim.and_then(|claim| Deserialize::deserialize(claim).ok()).is_some_and(|claim| is_for_one_node(&claim))
    };
    let has_exclusive = Exclusives::of(&ExclusiveFields::deserialize(&template["spec"]).ok()?).any(is_exclusive);
    let succession = Succession { is_rolling: false, ..Succession::of(workload) };

    let services = objects.all("Service", namespace).map(|service| Selection::deserialize(&service["spec"]));
    let selections: Vec<Selection> =
        services.flatten().filter(|selection| selection.may_select_one_with(&labels)).collect();
    let alternatives = selections.iter().map(|selection| {
        let has_ready = succession.has_siblings && !selection.is_node_local() && selection.selects(&labels);
        Alternatives { selection, has_ready, has_started: has_ready }
    });
    Situation { succession, template_labels: &labels, has_exclusive }.judge(alternatives)
}
