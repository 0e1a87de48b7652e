//! The words by which a command line names a workload.

use crate::{connection::Cluster, inventory::Inventory, workload::title};
use anyhow::{Context, ensure};
use kube::{api::ApiResource, core::GroupVersionKind};
use lull_admission::{
    opt_in::check_name,
    workload::{BuiltIn, WorkloadId},
};
use lull_plan::Sample;
use serde_json::Value;
use std::fmt;

pub struct Reference {
    /// In lower case, as it was typed.
    kind: String,
    /// What came after the kind's first dot: a group, or a version and a group.
    qualifier: Option<String>,
    name: String,
}

/// A name must be checked, because it goes into a URL.
pub fn parse_name(name: &str) -> anyhow::Result<String> {
    ensure!(check_name(name).is_ok(), "{name:?} can't be the name of an object");
    Ok(name.into())
}

impl Reference {
    /// Reads `deploy/web` or `deployment web`, in any spelling that kubectl takes but a custom kind's short name.
    pub fn parse(words: &[String]) -> anyhow::Result<Self> {
        let text = words.join("/");
        let (kind, name) =
            text.split_once('/').with_context(|| format!("write a kind and a name, such as deploy/{text}"))?;
        let kind = kind.to_lowercase();
        let (kind, qualifier) = kind.split_once('.').map_or((kind.as_str(), None), |(kind, rest)| (kind, Some(rest)));
        Ok(Self { kind: kind.into(), qualifier: qualifier.map(str::to_owned), name: parse_name(name)? })
    }

    pub fn names(&self, object: &Value) -> bool {
        let id = WorkloadId::of_object(object);
        let is_of_kind = match self.built_in() {
            Some(kind) => id.built_in() == Some(kind),
            None => self.names_kind(&id.kind, &id.group),
        };
        is_of_kind && id.name == self.name
    }

    pub async fn fetch(&self, cluster: &Cluster) -> anyhow::Result<Value> {
        if let Some(kind) = self.built_in() {
            return cluster.get(&kind.resource(), &self.name).await;
        }
        let Inventory { workloads, .. } = Inventory::fetch(cluster, Some(&cluster.namespace), None).await?;
        let known: Sample = workloads.iter().map(title).collect();
        let hint = if known.is_empty() { String::new() } else { format!(", but has {known}") };
        let found = workloads.into_iter().find(|workload| self.names(workload));
        found.with_context(|| format!("the namespace {} has no workload {self}{hint}", cluster.namespace))
    }

    fn built_in(&self) -> Option<BuiltIn> {
        let is_short_name = |kind: BuiltIn| self.kind == kind.short_name() && self.allows_group(kind.group());
        BuiltIn::ALL.into_iter().find(|&kind| is_short_name(kind) || self.names_kind(kind.kind(), kind.group()))
    }

    fn names_kind(&self, kind: &str, group: &str) -> bool {
        let plural = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "", kind)).plural;
        (self.kind == kind.to_lowercase() || self.kind == plural) && self.allows_group(group)
    }

    fn allows_group(&self, group: &str) -> bool {
        let after_version = |qualifier: &str| qualifier.split_once('.').is_some_and(|(_, rest)| rest == group);
        self.qualifier.as_deref().is_none_or(|qualifier| qualifier == group || after_version(qualifier))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let qualifier = self.qualifier.as_ref().map(|qualifier| format!(".{qualifier}")).unwrap_or_default();
        write!(f, "{}{qualifier}/{}", self.kind, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_kind_is_named_as_for_kubectl_and_its_group_tells_it_from_a_built_in_one() {
        for (words, api_version, kind, expected) in [
            ("deploy", "apps/v1", "Deployment", true),
            ("Deployments.v1.apps", "apps/v1", "Deployment", true),
            ("rollout", "argoproj.io/v1alpha1", "Rollout", true),
            ("rollouts.argoproj.io", "argoproj.io/v1alpha1", "Rollout", true),
            ("rollouts.kruise.io", "argoproj.io/v1alpha1", "Rollout", false),
            ("statefulset", "apps.kruise.io/v1beta1", "StatefulSet", false),
            ("statefulset.apps.kruise.io", "apps.kruise.io/v1beta1", "StatefulSet", true),
            ("statefulset.apps.kruise.io", "apps/v1", "StatefulSet", false),
        ] {
            let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}});
            assert_eq!(Reference::parse(&[words.into(), "web".into()]).unwrap().names(&object), expected, "{words}");
        }
    }
}
