//! Writes that the API server fails. The operator's own tests put every kind of write to every kind of failure.

use anyhow::Result;
use futures::future::try_join_all;
use lull_e2e::{
    App, Namespace, has_condition, merged,
    operator::{self, ACCOUNT, install, plugin, sum},
    until,
};
use serde_json::{Value, json};

/// A webhook that can't be reached, so that the API server answers 500 to these writes of the operator's.
fn broken_webhook(namespace: &Namespace, group: &str, resource: &str) -> Value {
    let webhook = json!({
        "name": "broken.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "clientConfig": {"service": {"name": "absent", "namespace": namespace.name}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
        "matchConditions": [{"name": "operator", "expression": format!("request.userInfo.username == '{ACCOUNT}'")}],
        "rules": [{"apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "operations": ["*"]}],
    });
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": namespace.name},
        "webhooks": [webhook],
    })
}

async fn metric(name: &str) -> Result<f64> {
    Ok(sum(&operator::metrics().await?, &[name]))
}

#[tokio::test]
async fn events_that_fail_in_one_namespace_hold_up_no_gate_and_no_status_and_are_sent_in_the_end() -> Result<()> {
    const PODS: usize = 40;
    install(&[]).await?;
    let (broken, other) = tokio::try_join!(Namespace::new("no-events"), Namespace::new("other"))?;
    let webhook = broken.apply(&broken_webhook(&broken, "events.k8s.io", "events")).await?;
    let errors = metric("lull_api_errors_total").await?;

    // Each of these pods gets an Event, since it lacks the port. None of them runs a container.
    broken.set_policy("unfit", &json!({"ports": ["absent"]})).await?;
    let held = App::plain(&[]).policy("unfit").with_pod(&json!({"schedulingGates": [{"name": "test"}]}));
    let create = async |index: usize| {
        broken.apply(&merged(held.pod(&format!("held-{index}")), &json!({"metadata": {"labels": null}}))).await
    };
    try_join_all((0..PODS).map(create)).await?;
    let have_failed = async || Ok((metric("lull_api_errors_total").await? >= errors + PODS as f64).then_some(()));
    until("the Events to fail", have_failed).await?;

    for namespace in [&broken, &other] {
        namespace.set_policy("default", &json!({})).await?;
        let pod = namespace.deploy(&App::protected(&[])).await?;
        let exit = namespace.end(&pod).await?;
        namespace.policy_when("default", |status| status["lastDrain"]["pod"] == exit.name).await?;
    }
    other.event("Drained").await?;
    assert!(broken.events("Drained").await?.is_empty());

    broken.delete(&webhook).await?;
    broken.event("Drained").await?;
    until("every Event", async || Ok((broken.events("PolicyLeftOut").await?.len() == PODS).then_some(()))).await
}

#[tokio::test]
async fn a_gate_that_cannot_be_set_shows_in_a_metric_and_in_the_plugin_and_holds_up_no_other() -> Result<()> {
    install(&[]).await?;
    let (broken, other) = tokio::try_join!(Namespace::new("no-gates"), Namespace::new("other"))?;
    let webhook = broken.apply(&broken_webhook(&broken, "", "pods/status")).await?;
    let pod = broken.apply(&App::protected(&[]).pod("stuck")).await?;
    broken.event("GateNotSet").await?;
    until("a stuck gate", async || Ok((metric("lull_stuck_gates").await? == 1.0).then_some(()))).await?;
    let (_, status, _) = plugin(&["status", "-n", &broken.name], "").await?;
    assert!(status.contains("can't set the readiness gate") && status.contains("broken.example.com"), "{status}");
    other.deploy(&App::protected(&[])).await?;
    assert!(!has_condition(&broken.get("v1", "Pod", "stuck").await?, "Ready"));

    broken.delete(&webhook).await?;
    broken.ready(&pod).await?;
    until("no stuck gate", async || Ok((metric("lull_stuck_gates").await? == 0.0).then_some(()))).await
}

#[tokio::test]
async fn a_leader_that_may_not_watch_pods_says_that_gates_are_stuck() -> Result<()> {
    install(&[]).await?;
    let role: Value =
        serde_json::from_str(&operator::kubectl(&["get", "clusterrole", "lull-operator", "-o=json"]).await?)?;
    let set_rules = async |rules: &Value| {
        let patch = json!({"rules": rules}).to_string();
        operator::kubectl(&["patch", "clusterrole", "lull-operator", "--type=merge", "-p", &patch]).await
    };
    let mut rules = role["rules"].clone();
    rules.as_array_mut().unwrap().retain(|rule| rule["resources"] != json!(["pods"]));
    set_rules(&rules).await?;
    // A watch that is open goes on, so the Lease is handed to a replica that has yet to begin one.
    let old = operator::leader().await?;
    operator::kubectl(&["delete", "pod", operator::name(&old)]).await?;
    let is_stuck = async || {
        Ok((sum(&operator::page(&operator::leader().await?).await?, &["lull_stuck_gates"]) == 1.0).then_some(()))
    };
    until("stuck gates", is_stuck).await?;

    set_rules(&role["rules"]).await?;
    operator::scale(2).await?;
    until("no stuck gate", async || Ok((metric("lull_stuck_gates").await? == 0.0).then_some(()))).await
}
