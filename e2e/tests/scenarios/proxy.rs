//! The proxy as a part of a pod and of its Services.

use crate::assert_nothing_lost;
use anyhow::Result;
use lull_e2e::{
    App, Load, Namespace, merged,
    operator::{self, plugin},
    rows, stream,
};
use serde_json::json;

#[tokio::test]
async fn turning_the_proxy_on_and_off_in_a_rollout_loses_nothing() -> Result<()> {
    let namespace = Namespace::new("on-off").await?;
    let live = json!({"livenessProbe": {"httpGet": {"path": "/live", "port": "http"}, "periodSeconds": 1, "timeoutSeconds": 10}});
    namespace.deploy(&App::protected(&[]).with_container(&live).with(&json!({"spec": {"replicas": 2}}))).await?;
    let load = Load::start(&namespace, &[stream(50.0, 20)]).await?;
    for (policy, proxied) in [(json!({"proxy": [{"port": "http"}]}), true), (json!({}), false)] {
        load.answered(100).await?;
        namespace.set_policy("default", &policy).await?;
        namespace.roll().await?;
        for pod in namespace.app_pods() {
            let arrivals =
                |status: &serde_json::Value| status["proxy"]["arrivals"].as_u64().is_some_and(|count| count > 0);
            namespace.agent_when(&pod, "traffic", |status| arrivals(status) == proxied).await?;
        }
    }
    assert!(namespace.events("ProxyBypassed").await?.is_empty());
    assert_nothing_lost(load).await
}

#[tokio::test]
async fn a_service_that_goes_round_the_proxy_is_told_the_fix_and_its_requests_still_drain() -> Result<()> {
    let namespace = Namespace::new("bypass").await?;
    namespace.set_policy("default", &json!({"proxy": [{"port": "http"}]})).await?;
    let app = App::protected(&[]);
    namespace.deploy(&app).await?;
    let numeric = json!({"metadata": {"name": "numeric"}, "spec": {"ports": [{"port": 8080}]}});
    namespace.apply(&merged(app.objects()[1].clone(), &numeric)).await?;
    assert!(namespace.event("ProxyBypassed").await?.contains("write targetPort: http"));

    // The test cluster enforces no NetworkPolicy, so the requests below still pass.
    let spec = json!({"podSelector": {}, "ingress": [{"ports": [{"port": "http"}]}]});
    let metadata = json!({"name": "by-name"});
    namespace
        .apply(
            &json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}),
        )
        .await?;
    assert!(namespace.event("ProxyShutOut").await?.contains("Add port 5856"));
    assert!(plugin(&["explain", "-n", &namespace.name], "").await?.1.contains("networkpolicy/by-name names the port"));

    let load =
        Load::start(&namespace, &[lull_fixture::Stream { host: "numeric".into(), ..stream(10.0, 4000) }]).await?;
    load.answered(20).await?;
    namespace.roll().await?;
    assert_eq!(namespace.events("ProxyBypassed").await?.len(), 1);
    assert_nothing_lost(load).await
}

#[tokio::test]
async fn a_pod_that_is_taken_out_of_service_sheds_its_busy_connections() -> Result<()> {
    let namespace = Namespace::new("shed").await?;
    let row = rows::pooled();
    namespace.set_policy("default", &row.policy.unwrap()).await?;
    let first = namespace.deploy(&App::protected(&[])).await?;
    let load = Load::start(&namespace, &row.streams).await?;
    load.answered(50).await?;
    namespace.deploy(&App::protected(&[]).with(&json!({"spec": {"replicas": 2}}))).await?;

    let name = first["metadata"]["name"].as_str().unwrap();
    namespace.kubectl(&["annotate", "pod", name, "lull.dev/out-of-service=true"], "").await?;
    let is_shed = |status: &serde_json::Value| status["outOfService"] == true && status["proxy"]["connections"] == 0;
    namespace.agent_when(&first, "its connections to go", is_shed).await?;
    load.answered(50).await?;
    assert_nothing_lost(load).await
}

/// Waits until the policy's condition, the operator's metric and `status` all tell of this fault.
async fn is_told_everywhere(namespace: &Namespace, reason: &str, words: &str) -> Result<()> {
    let routed = |status: &serde_json::Value| status["conditions"][4]["reason"] == reason;
    let policy = namespace.policy_when("proxied", routed).await?;
    assert!(policy["status"]["conditions"][4]["message"].as_str().unwrap().contains(words), "{policy}");
    assert_eq!(operator::sum(&operator::metrics().await?, &["lull_workload_misrouted", &namespace.name, reason]), 1.0);
    let status = plugin(&["status", "-n", &namespace.name], "").await?.1;
    assert!(status.contains(words), "{status}");
    Ok(())
}

#[tokio::test]
async fn a_service_or_a_rollback_that_parts_from_the_proxys_port_is_warned_of_at_once_and_from_then_on() -> Result<()> {
    let namespace = Namespace::new("rollback").await?;
    let no_name = json!({"ports": [{"containerPort": 8080}], "readinessProbe": null});
    let first = App::plain(&[]).with_container(&no_name).with_replicas(0);
    namespace.apply(&first.deployment).await?;
    namespace.kubectl(&["rollout", "status", "deployment/app"], "").await?;
    namespace.set_policy("proxied", &json!({"proxy": [{"port": 8080}], "shutdown": {"minWait": "30s"}})).await?;
    let pod = namespace.deploy(&App::plain(&[]).policy("proxied")).await?;

    let point_at = async |target: serde_json::Value| {
        let patch = json!([{"op": "replace", "path": "/spec/ports/0/targetPort", "value": target}]).to_string();
        anyhow::Ok(namespace.kubectl(&["patch", "service/app", "--type=json", "-p", &patch], "").await?.stderr)
    };
    assert!(point_at(json!(8080)).await?.contains("service/app goes round the proxy"));
    is_told_everywhere(&namespace, "ProxyBypassed", "write targetPort: http").await?;
    assert_eq!(point_at(json!("http")).await?, "");
    namespace.policy_when("proxied", |status| status["conditions"][4]["status"] == "True").await?;

    let undone = namespace.kubectl(&["rollout", "undo", "deployment/app"], "").await?;
    assert!(undone.stderr.contains("service/app has targetPort: http, and new pods have no port"), "{}", undone.stderr);
    // The rollback has taken Lull's annotation away too, so only the old pod is left to go by, and then its record.
    let is_terminating = |pod: &serde_json::Value| pod["metadata"]["deletionTimestamp"].is_string();
    namespace.pod_when(&pod, "terminating", is_terminating).await?;
    is_told_everywhere(&namespace, "ServiceHasNoPod", "every call will fail").await?;
    assert_eq!(namespace.agent_status(&pod).await?["phase"], "Waiting");
    lull_e2e::history::record_of(&namespace, &namespace.exit_of(&pod).await?).await?;
    is_told_everywhere(&namespace, "ServiceHasNoPod", "every call will fail").await?;
    let explained = plugin(&["explain", "deploy/app", "-n", &namespace.name], "").await?.1;
    assert!(explained.contains("every call will fail"), "{explained}");
    namespace.event("ServiceHasNoPod").await.map(drop)
}
