//! The proxy as a part of a pod and of its Services.

use crate::assert_nothing_lost;
use anyhow::Result;
use lull_e2e::{App, Load, Namespace, merged, operator::plugin, rows, stream};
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
    assert!(namespace.event("ProxyBypassed").await?.contains("Write targetPort: http"));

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
