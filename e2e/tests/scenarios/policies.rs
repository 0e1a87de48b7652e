//! The CRD, as the API server enforces and explains it.

use anyhow::Result;
use lull_e2e::{App, Namespace, cluster};
use serde_json::{Value, json};

#[tokio::test]
async fn the_api_server_refuses_a_bad_policy_with_what_to_write_and_the_operator_reads_the_rest() -> Result<()> {
    let namespace = Namespace::new("validation").await?;
    for case in serde_json::from_str::<Vec<Value>>(include_str!("../../../crds/tests/policies.json"))? {
        let policy = json!({"apiVersion": "lull.dev/v1alpha1", "kind": "GracefulPolicy", "metadata": {"name": "p"}, "spec": case["spec"]});
        match (namespace.admit(&policy).await, case["refused"].as_str()) {
            (Ok(stored), None) => drop(lull_crds::GracefulPolicySpec::parse(&stored["spec"])?),
            (Err(error), Some(advice))
                if error.to_string().contains(advice) && !error.to_string().contains("evaluating") => {}
            (result, _) => panic!("{case}: {result:?}"),
        }
    }
    assert!(namespace.set_policy("none", &json!({})).await.unwrap_err().to_string().contains("choose another name"));
    Ok(())
}

#[tokio::test]
async fn the_api_server_refuses_a_step_or_a_registry_that_could_not_work() -> Result<()> {
    let namespace = Namespace::new("steps").await?;
    let secret = json!({"name": "s", "key": "k"});
    let registry = |kind: &str, changes: Value| json!({"registry": {kind: lull_e2e::merged(json!({"address": "http://r:1", "service": "s"}), &changes)}});
    for (spec, advice) in [
        (json!({"registry": {}}), "write exactly one of: consul"),
        (json!({"registry": {"dubbo": {}, "actuator": {}}}), "write exactly one of: consul"),
        (
            registry("eureka", json!({"address": "http://user:pass@r/eureka"})),
            "put credentials in username and password",
        ),
        (registry("consul", json!({"address": "r:8500"})), "such as http://consul:8500"),
        (registry("zookeeper", json!({})), "such as zookeeper:2181"),
        (registry("consul", json!({"username": secret})), "write both username and password"),
        (registry("consul", json!({"tls": {"ca": secret}})), "must begin with https://"),
        (registry("consul", json!({"token": {"name": "s", "key": "../k"}})), "key"),
        (
            json!({"shutdown": {"onStop": [{"http": {}, "exec": {"command": ["x"]}}]}}),
            "write exactly one of: http, exec, signal",
        ),
        (json!({"shutdown": {"until": [{"metric": {"name": "jobs"}}]}}), "write atLeast, atMost or both"),
        (json!({"startup": {"stages": [{"name": "s", "checks": [{"httpGet": {}, "timeout": 5}]}]}}), "write 5s"),
        (json!({"presets": ["spring"]}), "spring-boot"),
    ] {
        let refusal = namespace.set_policy("p", &spec).await.unwrap_err().to_string();
        assert!(refusal.contains(advice), "{spec}: {refusal}");
    }
    Ok(())
}

#[tokio::test]
async fn kubectl_explain_gives_a_fields_meaning_default_and_unit() -> Result<()> {
    let text = cluster::run(&["kubectl", "explain", "gracefulpolicy.spec.shutdown.maxWait"], "").await?.stdout;
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        ["longest to wait for traffic", "(ms, s, m or h)", "Default: 30s"].iter().all(|words| text.contains(words)),
        "{text}"
    );
    Ok(())
}

#[tokio::test]
async fn every_example_applies_without_a_warning_and_its_policy_injects() -> Result<()> {
    for file in std::fs::read_dir(format!("{}/examples", cluster::REPOSITORY))? {
        let (namespace, path) = (Namespace::new("example").await?, file?.path());
        assert_eq!(namespace.kubectl(&["apply", "-f", path.to_str().unwrap()], "").await?.stderr, "", "{path:?}");
        let name = namespace.kubectl(&["get", "gp", "-o", "jsonpath={.items[0].metadata.name}"], "").await?.stdout;
        let ports = json!([{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}]);
        let pod =
            namespace.admit(&App::plain(&[]).with_container(&json!({"ports": ports})).policy(&name).pod("p")).await?;
        assert_eq!(pod["metadata"]["labels"]["lull.dev/injected"], "true", "{path:?}");
    }
    Ok(())
}
