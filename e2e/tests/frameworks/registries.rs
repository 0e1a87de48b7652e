//! Real callers that find the app through a registry, with their stock caches and no retries.

use anyhow::Result;
use lull_e2e::{App, Load, Namespace, cluster, has_condition, merged, stream};
use lull_fixture::Stream;
use serde_json::{Value, json};

async fn java(namespace: &Namespace, name: &str, app: &str, port: u16) -> Result<Value> {
    namespace.serve(name, "java", &json!({"args": [format!("@/apps/{app}")]}), &[port]).await
}

fn entry(kind: &str, address: &str) -> Value {
    json!({"registry": {kind: {"address": address, "service": "app"}}})
}

/// Rolls twice under load through the caller. First a pod of `control` goes, whose policy doesn't
/// wait, and requests must be lost. Then a pod of `app` goes, and none may be. Returns the last pod.
async fn roll_twice(
    namespace: &Namespace,
    caller: &str,
    (control, app): (App, App),
    policy: &Value,
    millis: u64,
) -> Result<Value> {
    namespace
        .set_policy("hasty", &merged(policy.clone(), &json!({"shutdown": {"maxWait": "0s", "timeout": "0s"}})))
        .await?;
    namespace.set_policy("default", policy).await?;
    let (first, caller) = tokio::try_join!(namespace.deploy(&control), java(namespace, "caller", caller, 8080))?;
    let streams = [Stream { host: "caller".into(), ..stream(5.0, millis) }];
    // Callers may hold a new pod's address beside a dead one's, so one answer shows nothing.
    let settled = async || {
        let ten_answers = async || {
            for _ in 0..10 {
                anyhow::ensure!(namespace.call(&caller, 8080, "/work", None).await?.0 == 200, "a call failed");
            }
            Ok(Some(()))
        };
        namespace.wait("the caller to know only pods that live", ten_answers).await
    };

    settled().await?;
    let load = Load::start(namespace, &streams).await?;
    load.answered(5).await?;
    namespace.apply(&app.deployment).await?;
    namespace.exit_of(&first).await?;
    settled().await?;
    let tally = load.stop().await?;
    assert!(tally.failed > 0, "the control lost nothing");

    let load = Load::start(namespace, &streams).await?;
    load.answered(5).await?;
    let report = namespace.roll().await?[0].report()?;
    load.answered(25).await?;
    let tally = load.stop().await?;
    assert!(
        tally.failed == 0 && tally.last_response.len() == 2,
        "{:?} {:?} {report:?}",
        tally.failures,
        tally.last_response
    );
    assert!(report.failed_steps.is_empty() && report.cut_off.is_empty(), "{report:?}");
    Ok(namespace.app_pods().remove(0))
}

fn not_java() -> (App, App) {
    (App::plain(&[]).policy("hasty"), App::protected(&[]))
}

#[tokio::test]
async fn a_spring_cloud_caller_finds_the_pod_through_consul() -> Result<()> {
    let namespace = Namespace::new("consul").await?;
    namespace
        .serve("registry", "consul", &json!({"args": ["agent", "-dev", "-client=0.0.0.0", "-bind=127.0.0.1"]}), &[8500])
        .await?;
    roll_twice(&namespace, "caller-consul", not_java(), &entry("consul", "http://registry:8500"), 20).await.map(drop)
}

#[tokio::test]
async fn a_spring_cloud_caller_finds_the_pod_through_zookeeper() -> Result<()> {
    let namespace = Namespace::new("zookeeper").await?;
    java(&namespace, "registry", "zookeeper", 2181).await?;
    roll_twice(&namespace, "caller-zookeeper", not_java(), &entry("zookeeper", "registry:2181"), 20).await.map(drop)
}

#[tokio::test]
async fn a_spring_cloud_caller_finds_the_pod_through_eureka() -> Result<()> {
    let namespace = Namespace::new("eureka").await?;
    java(&namespace, "registry", "eureka", 8761).await?;
    roll_twice(&namespace, "caller-eureka", not_java(), &entry("eureka", "http://registry:8761/eureka"), 20)
        .await
        .map(drop)
}

#[tokio::test]
async fn a_self_registered_app_is_told_through_actuator() -> Result<()> {
    let namespace = Namespace::new("actuator").await?;
    java(&namespace, "registry", "eureka", 8761).await?;
    let app = App::java("self-registered", &[]);
    let policy = json!({"presets": ["spring-boot"], "registry": {"actuator": {}}});
    roll_twice(&namespace, "caller-eureka", (app.clone(), app.policy("default")), &policy, 20).await.map(drop)
}

/// With Dubbo's own shutdown wait cut short, as Spring's is for the servers.
#[tokio::test]
async fn a_dubbo_provider_goes_offline_and_finishes_its_calls() -> Result<()> {
    let namespace = Namespace::new("dubbo").await?;
    java(&namespace, "registry", "zookeeper", 2181).await?;
    let rpc = json!({"env": [{"name": "JAVA_TOOL_OPTIONS", "value": "-Ddubbo.service.shutdown.wait=100"}], "ports": [{"name": "http", "containerPort": 20880}], "readinessProbe": {"httpGet": null, "tcpSocket": {"port": 20880}}});
    let app = App::java("dubbo-provider", &[]).with_container(&rpc);
    roll_twice(
        &namespace,
        "dubbo-consumer",
        (app.clone(), app.policy("default")),
        &json!({"registry": {"dubbo": {}}}),
        5000,
    )
    .await
    .map(drop)
}

#[tokio::test]
async fn a_zookeeper_node_comes_back_after_its_session_expires_and_after_all_data_is_lost() -> Result<()> {
    let namespace = Namespace::new("session").await?;
    let zookeeper = java(&namespace, "registry", "zookeeper", 2181).await?;
    let caller = java(&namespace, "caller", "caller-zookeeper", 8080).await?;
    namespace.set_secret("login", &json!({"user": "lull", "password": "s3cret"})).await?;
    let login = json!({"username": {"name": "login", "key": "user"}, "password": {"name": "login", "key": "password"}});
    namespace
        .set_policy("default", &merged(entry("zookeeper", "registry:2181"), &json!({"registry": {"zookeeper": login}})))
        .await?;
    let pod = namespace.deploy(&App::protected(&[])).await?;
    let address = format!("{}:8080", pod["status"]["podIP"].as_str().unwrap());
    let listed = async |caller: &Value, wanted: bool| {
        namespace
            .page_when(caller, 8080, "/instances", |status, page| status == 200 && page.contains(&address) == wanted)
            .await
    };
    listed(&caller, true).await?;

    for (signal, wanted) in [("STOP", false), ("CONT", true)] {
        cluster::signal_container(&pod, "lull-agent", signal).await?;
        listed(&caller, wanted).await?;
    }
    tokio::try_join!(namespace.end(&zookeeper), namespace.end(&caller))?;
    java(&namespace, "registry", "zookeeper", 2181).await?;
    listed(&java(&namespace, "caller", "caller-zookeeper", 8080).await?, true).await.map(drop)
}

#[tokio::test]
async fn a_eureka_entry_reaches_up_past_an_override_and_comes_back_after_the_server_restarts() -> Result<()> {
    let namespace = Namespace::new("override").await?;
    let eureka = java(&namespace, "registry", "eureka", 8761).await?;
    namespace
        .set_policy("default", &entry("eureka", "http://absent:8761/eureka, http://registry:8761/eureka/"))
        .await?;
    let pod = namespace.ready(&namespace.apply(&App::protected(&[]).pod("same")).await?).await?;
    let path = format!("/eureka/apps/APP/same.{}", namespace.name);
    let is = async |status: &str| {
        namespace.page_when(&eureka, 8761, &path, |_, page| page.contains(&format!("<status>{status}<"))).await
    };
    is("UP").await?;

    let take_out =
        format!("/api/v1/namespaces/{}/pods/registry:8761/proxy{path}/status?value=OUT_OF_SERVICE", namespace.name);
    namespace.kubectl(&["replace", "--raw", &take_out, "-f", "-"], "").await?;
    namespace.page_when(&eureka, 8761, &path, |_, page| page.contains("<overriddenstatus>OUT_OF_SERVICE<")).await?;
    cluster::signal_container(&pod, "app", "KILL").await?;
    is("UP").await?;

    cluster::signal_container(&eureka, "registry", "KILL").await?;
    namespace
        .pod_when(&eureka, "restarted", |eureka| cluster::container_status(eureka, "registry")["restartCount"] == 1)
        .await?;
    is("UP").await.map(drop)
}

#[tokio::test]
async fn a_self_registered_app_is_not_up_before_its_warm_up_and_a_missing_endpoint_blocks_its_start() -> Result<()> {
    let namespace = Namespace::new("exposure").await?;
    let eureka = java(&namespace, "registry", "eureka", 8761).await?;
    let warmup = json!({"requests": [{"host": "gate", "port": 8080, "path": "/work"}], "required": true});
    namespace.set_policy("warming", &json!({"registry": {"actuator": {}}, "startup": {"warmup": warmup}})).await?;
    namespace.set_policy("default", &json!({"registry": {"actuator": {}}})).await?;

    let pod = namespace
        .apply(&App::java("self-registered", &["--eureka.instance.instance-id=one"]).policy("warming").pod("warming"))
        .await?;
    let first = namespace.page_when(&eureka, 8761, "/eureka/apps/APP/one", |status, _| status == 200).await?;
    assert!(!first.contains("<status>UP<"), "{first}");
    namespace.agent_when(&pod, "the warm-up", |status| status["phase"] == "Warming").await?;
    let log = namespace.kubectl(&["logs", "registry"], "").await?.stdout;
    assert!(log.contains("APP/one with status") && !log.contains("APP/one with status UP"), "{log}");
    namespace.serve("gate", "fixture", &json!({"args": ["serve"]}), &[8080]).await?;
    namespace.ready(&pod).await?;
    assert!(namespace.call(&eureka, 8761, "/eureka/apps/APP/one", None).await?.1.contains("<status>UP<"));

    let hidden =
        App::java("self-registered", &["--management.endpoints.web.exposure.include=health"]).policy("default");
    let pod = namespace.apply(&hidden.pod("hidden")).await?;
    namespace
        .agent_when(&pod, "the endpoint to be missed", |status| {
            status["blockers"].to_string().contains("add serviceregistry to")
        })
        .await?;
    assert!(!has_condition(&namespace.get("v1", "Pod", "hidden").await?, "Ready"));
    Ok(())
}
