//! Registries that ask for TLS, a client certificate and a login.

use anyhow::Result;
use lull_e2e::{
    App, Namespace, merged,
    registries::{Kind, PASSWORD, USER, access, java},
};
use serde_json::{Value, json};

/// Starts a pod under the policy, and then one under each change to its entry, which must block it with those words.
async fn assert_only_valid_policy_registers(
    namespace: &Namespace,
    kind: Kind,
    policy: &Value,
    refused: &[(Value, &str)],
) -> Result<Value> {
    let policy = merged(policy.clone(), &json!({"registry": {"callerLag": "0s"}}));
    let start = async |name: &str, changes: &Value| {
        namespace.set_policy(name, &kind.with_entry(policy.clone(), changes)).await?;
        namespace.apply(&App::plain(&[]).policy(name).pod(name)).await
    };
    let good = namespace.ready(&start("good", &json!({})).await?).await?;
    for (index, (changes, words)) in refused.iter().enumerate() {
        let name = format!("refused-{index}");
        let pod = start(&name, changes).await?;
        namespace.blocked_by(&pod, words).await?;
        namespace.end(&pod).await?;
    }
    let log = namespace.kubectl(&["logs", "good", "-c", "lull-agent"], "").await?.stdout;
    assert!(!format!("{good} {log} {}", namespace.agent_status(&good).await?).contains("s3cret"));
    Ok(good)
}

fn untrusted_ca() -> Value {
    json!({"tls": {"ca": access("other-ca")}})
}

fn wrong_password() -> Value {
    json!({"password": access("wrong")})
}

async fn caller_sees(namespace: &Namespace, caller: &Value, pod: &Value, wanted: bool) -> Result<()> {
    let only_the_pod = json!([format!("{}:8080", pod["status"]["podIP"].as_str().unwrap())]).to_string();
    let expected = if wanted { &only_the_pod } else { "[]" };
    namespace.page_when(caller, 8080, "/instances", |_, page| page == expected).await.map(drop)
}

#[tokio::test]
async fn eureka() -> Result<()> {
    let namespace = Namespace::new("guarded").await?;
    let (_, policy) = Kind::Eureka.start_guarded(&namespace).await?;
    let refused = [(untrusted_ca(), "UnknownIssuer"), (wrong_password(), "HTTP status 401")];
    let pod = assert_only_valid_policy_registers(&namespace, Kind::Eureka, &policy, &refused).await?;
    assert!(namespace.end(&pod).await?.report()?.failed_steps.is_empty());
    let log = namespace.kubectl(&["logs", "registry"], "").await?.stdout;
    assert!(log.contains("Registered instance APP/good") && log.contains("Cancelled instance APP/good"), "{log}");
    assert!(!log.contains("Registered instance APP/refused"), "{log}");
    Ok(())
}

#[tokio::test]
async fn zookeeper() -> Result<()> {
    let namespace = Namespace::new("guarded").await?;
    let (_, policy) = Kind::Zookeeper.start_guarded(&namespace).await?;
    // ZooKeeper takes a client certificate for a login too, so the password decides only without one.
    let impostor = json!({"address": "registry:2181", "tls": null, "password": access("wrong")});
    let refused = [(untrusted_ca(), "connecting to registry:2281"), (impostor, "not authorized")];
    let pod = assert_only_valid_policy_registers(&namespace, Kind::Zookeeper, &policy, &refused).await?;
    let caller = java(&namespace, "caller", "caller-zookeeper", &[], 8080).await?;
    caller_sees(&namespace, &caller, &pod, true).await?;
    assert!(namespace.end(&pod).await?.report()?.failed_steps.is_empty());
    caller_sees(&namespace, &caller, &pod, false).await
}

#[tokio::test]
async fn nacos_with_a_namespace_a_group_and_a_cluster_and_after_it_restarts() -> Result<()> {
    let namespace = Namespace::new("guarded").await?;
    let (nacos, policy) = Kind::Nacos.start_guarded(&namespace).await?;
    let scope = json!({"namespace": "prod", "group": "shop", "cluster": "east", "metadata": {"zone": "a \"b\"&c=d"}});
    let policy = merged(Kind::Nacos.with_entry(policy, &scope), &json!({"registry": {"ramp": "2s"}}));
    let refused = [(untrusted_ca(), "UnknownIssuer"), (wrong_password(), "logging in: check username")];
    let pod = assert_only_valid_policy_registers(&namespace, Kind::Nacos, &policy, &refused).await?;

    let settings = [("namespace", "prod"), ("group", "shop"), ("username", USER), ("password", PASSWORD)];
    let options = settings.map(|(name, value)| format!("--spring.cloud.nacos.discovery.{name}={value}"));
    let caller = java(&namespace, "caller", "caller-nacos", &options.each_ref().map(String::as_str), 8080).await?;
    let has_every_detail = |_, page: &str| {
        let metadata = &serde_json::from_str::<Value>(page).unwrap_or_default()[0];
        let weight = metadata["nacos.weight"].as_str().and_then(|weight| weight.parse::<f64>().ok());
        metadata["zone"] == scope["metadata"]["zone"] && metadata["nacos.cluster"] == "east" && weight > Some(0.999)
    };
    namespace.page_when(&caller, 8080, "/metadata", has_every_detail).await?;

    // A restarted Nacos keeps no ephemeral instance, so only the agent can bring this one back.
    namespace.end(&caller).await?;
    namespace.crash(&nacos, "registry").await?;
    let caller = java(&namespace, "caller", "caller-nacos", &options.each_ref().map(String::as_str), 8080).await?;
    namespace.page_when(&caller, 8080, "/metadata", has_every_detail).await?;
    assert!(namespace.end(&pod).await?.report()?.failed_steps.is_empty());
    caller_sees(&namespace, &caller, &pod, false).await
}
