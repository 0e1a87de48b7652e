//! The kinds of workload beyond Kubernetes' own. Users add to them by granting the operator the right to read them.

use crate::api::{self, mirror::Mirror};
use futures::StreamExt;
use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use kube::{Api, Client, api::ApiResource, discovery, error::DiscoveryError};
use std::{collections::BTreeSet, pin::pin, time::Duration};
use tokio::{sync::watch, time::timeout};

/// The chart's ClusterRole into which Kubernetes gathers the grants.
const READER_ROLE: &str = "lull-workload-reader";
/// A kind's CRD may be installed or removed at any time.
const DISCOVERY_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    pub group: String,
    /// The kind's plural, such as `rollouts`.
    pub resource: String,
}

/// The value is `None` until the role has been read.
pub type Grants = watch::Receiver<Option<BTreeSet<Grant>>>;

#[derive(Default)]
pub struct CustomKinds(watch::Sender<Option<BTreeSet<Grant>>>);

impl CustomKinds {
    pub fn grants(&self) -> Grants {
        self.0.subscribe()
    }

    /// Never returns.
    pub async fn follow_grants(&self, client: &Client) {
        let role = Mirror::default();
        let mut changes = pin!(api::watch(Api::<ClusterRole>::all(client.clone()), api::named(READER_ROLE)));
        while let Some(change) = changes.next().await {
            let revision = role.revision();
            role.apply(&change, |role| Some(role.rules.iter().flatten().flat_map(grants_in).collect::<BTreeSet<_>>()));
            if role.revision() != revision {
                let mut grants = role.read().get("", READER_ROLE).cloned().unwrap_or_default();
                // The operator's own role grants these.
                grants.insert(Grant { group: "argoproj.io".into(), resource: "rollouts".into() });
                self.0.send_replace(Some(grants));
            }
        }
    }

    /// Returns the granted kinds that the cluster has, once they differ from `known`.
    pub async fn next_change(&self, client: &Client, known: &[ApiResource]) -> Vec<ApiResource> {
        let mut grants = self.grants();
        loop {
            let granted = grants.borrow_and_update().clone().unwrap_or_default();
            match api::call(discover(client, &granted)).await {
                Ok(kinds) if kinds != known => return kinds,
                Ok(_) => {}
                Err(error) => api::note_failure("discovery", &error),
            }
            drop(timeout(DISCOVERY_PAUSE, grants.changed()).await);
        }
    }
}

async fn discover(client: &Client, grants: &BTreeSet<Grant>) -> kube::Result<Vec<ApiResource>> {
    let mut kinds = Vec::new();
    for grant in grants {
        let served = match discovery::group(client, &grant.group).await {
            Err(kube::Error::Discovery(DiscoveryError::MissingApiGroup(_))) => continue,
            group => group?.resources_by_stability(),
        };
        kinds.extend(served.into_iter().map(|(kind, _)| kind).find(|kind| kind.plural == grant.resource));
    }
    Ok(kinds)
}

/// Wildcards and subresources name no kind, and the group of a custom kind has a dot.
fn grants_in(rule: &PolicyRule) -> Vec<Grant> {
    let allows = |wanted: &str| rule.verbs.iter().any(|verb| verb == wanted || verb == "*");
    if !allows("list") || !allows("watch") || rule.resource_names.iter().flatten().next().is_some() {
        return Vec::new();
    }
    let is_plain = |name: &&String| lull_admission::opt_in::check_name(name).is_ok();
    let mut grants = Vec::new();
    for group in rule.api_groups.iter().flatten().filter(is_plain).filter(|group| group.contains('.')) {
        let resources = rule.resources.iter().flatten().filter(is_plain);
        grants.extend(resources.map(|resource| Grant { group: group.clone(), resource: resource.clone() }));
    }
    grants
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_grant_is_a_custom_kind_by_name_whose_objects_may_all_be_listed_and_watched() {
        for (change, expected) in [
            (json!({}), 1),
            (json!({"verbs": ["*"], "resources": ["rollouts", "rollouts/status", "experiments"]}), 2),
            (json!({"verbs": ["get", "list"]}), 0),
            (json!({"resources": ["*"]}), 0),
            (json!({"apiGroups": ["*", "", "apps"]}), 0),
            (json!({"resourceNames": ["web"]}), 0),
        ] {
            let mut rule = json!({"apiGroups": ["argoproj.io"], "resources": ["rollouts"], "verbs": ["list", "watch"]});
            json_patch::merge(&mut rule, &change);
            assert_eq!(grants_in(&serde_json::from_value(rule).unwrap()).len(), expected, "{change}");
        }
    }
}
