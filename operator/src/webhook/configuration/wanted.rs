//! Decides what the operator writes into a webhook of its configurations: its path, and the rules for custom workloads.

use crate::{catalog::Grant, webhook::route::Route};
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, RuleWithOperations};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const CUSTOM_WORKLOADS: &str = "custom-workload.lull.dev";

pub struct Situation {
    /// A replica of a release that knows no secret path is still serving, or is again after a rollback.
    pub has_old_replicas: bool,
    /// This replica has begun to serve, which may have ended an outage.
    pub follows_start: bool,
    /// `None` until they are known.
    pub grants: Option<BTreeSet<Grant>>,
}

impl Situation {
    /// The strategic merge patch that this webhook needs, if any. `secret` must be new.
    pub fn change(&self, webhook: &MutatingWebhook, is_early: bool, secret: &str) -> Option<Value> {
        let route = route_of(&webhook.name, is_early)?;
        let path = self.new_path(webhook, route, secret);
        let rules = self.new_rules(webhook);
        if path.is_none() && rules.is_none() {
            return None;
        }
        let mut change = json!({"name": webhook.name});
        if let Some(path) = path {
            change["clientConfig"] = json!({"service": {"path": path}});
        }
        if let Some(rules) = rules {
            change["rules"] = json!(rules);
        }
        Some(change)
    }

    fn new_path(&self, webhook: &MutatingWebhook, route: Route, secret: &str) -> Option<String> {
        let path = path_of(webhook);
        if self.has_old_replicas {
            return (path != route.path()).then(|| route.path().into());
        }
        let has_secret =
            path.rsplit_once('/').is_some_and(|(start, end)| start == route.path() && end.len() == secret.len());
        // When a webhook that fails closed can't be reached, the API server quotes its URL to whoever it turned away.
        let may_have_leaked = self.follows_start && webhook.failure_policy.as_deref() == Some("Fail");
        (!has_secret || may_have_leaked).then(|| format!("{}/{secret}", route.path()))
    }

    fn new_rules(&self, webhook: &MutatingWebhook) -> Option<Vec<RuleWithOperations>> {
        if webhook.name != CUSTOM_WORKLOADS {
            return None;
        }
        let rules: Vec<_> = self.grants.as_ref()?.iter().map(rule_for).collect();
        (webhook.rules.as_deref().unwrap_or_default() != rules).then_some(rules)
    }
}

/// The path that the API server calls.
pub fn path_of(webhook: &MutatingWebhook) -> &str {
    let path = webhook.client_config.service.as_ref().and_then(|service| service.path.as_deref());
    path.filter(|path| !path.is_empty()).unwrap_or("/")
}

/// `None` for the ping, which tells nothing and so needs no secret.
fn route_of(webhook: &str, is_early: bool) -> Option<Route> {
    match webhook {
        "pod.lull.dev" | "namespace.lull.dev" => Some(if is_early { Route::EarlyPods } else { Route::Pods }),
        "workload.lull.dev" | CUSTOM_WORKLOADS => Some(Route::Workloads),
        "policy.lull.dev" => Some(Route::Policies),
        "ports.lull.dev" => Some(Route::Ports),
        _ => None,
    }
}

fn rule_for(grant: &Grant) -> RuleWithOperations {
    RuleWithOperations {
        api_groups: Some(vec![grant.group.clone()]),
        api_versions: Some(vec!["*".into()]),
        operations: Some(vec!["CREATE".into(), "UPDATE".into()]),
        resources: Some(vec![grant.resource.clone()]),
        scope: Some("Namespaced".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn webhook(name: &str, path: Option<&str>, failure_policy: &str) -> MutatingWebhook {
        let client = json!({"service": {"name": "lull", "namespace": "lull", "path": path}});
        serde_json::from_value(json!({"name": name, "clientConfig": client, "failurePolicy": failure_policy})).unwrap()
    }

    #[test]
    fn a_path_is_secret_as_soon_as_every_replica_can_answer_at_one_and_is_changed_if_it_may_have_leaked() {
        for (path, failure_policy, has_old_replicas, follows_start, expected) in [
            (None, "Ignore", false, false, Some("/pods/new")),
            (Some("/pods"), "Ignore", false, false, Some("/pods/new")),
            (Some("/pods/x"), "Ignore", false, false, Some("/pods/new")),
            (Some("/pods/old"), "Ignore", false, true, None),
            (Some("/pods/old"), "Fail", false, false, None),
            (Some("/pods/old"), "Fail", false, true, Some("/pods/new")),
            (Some("/pods"), "Fail", true, true, None),
            (None, "Ignore", true, false, Some("/pods")),
            (Some("/pods/old"), "Ignore", true, false, Some("/pods")),
        ] {
            let situation = Situation { has_old_replicas, follows_start, grants: None };
            let change = situation.change(&webhook("pod.lull.dev", path, failure_policy), false, "new");
            let new_path = change.as_ref().and_then(|change| change["clientConfig"]["service"]["path"].as_str());
            assert_eq!(new_path, expected, "{path:?} {failure_policy} {has_old_replicas} {follows_start}");
            assert_eq!(situation.change(&webhook("ping.lull.dev", Some("/ping"), "Fail"), false, "new"), None);
        }
    }

    #[test]
    fn the_rules_for_custom_workloads_follow_the_grants_once_those_are_known() {
        let rollouts = Grant { group: "argoproj.io".into(), resource: "rollouts".into() };
        let mut custom = webhook(CUSTOM_WORKLOADS, Some("/workloads/old"), "Ignore");
        custom.rules = Some(vec![rule_for(&rollouts)]);
        for (grants, expected) in [(None, None), (Some([rollouts].into()), None), (Some([].into()), Some(json!([])))] {
            let change =
                Situation { has_old_replicas: false, follows_start: false, grants }.change(&custom, false, "new");
            assert_eq!(change.map(|change| change["rules"].clone()), expected);
        }
    }
}
