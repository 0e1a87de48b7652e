//! Real callers that find the app through a registry, with their stock caches and no retries.

use anyhow::Result;
use lull_e2e::{
    App, Load, Namespace, cluster, has_condition, merged,
    registries::{Kind, java},
    stream,
};
use lull_fixture::Stream;
use serde_json::{Value, json};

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
    let (first, caller) = tokio::try_join!(namespace.deploy(&control), java(namespace, "caller", caller, &[], 8080))?;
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

async fn a_spring_cloud_caller_finds_the_pod(kind: Kind) -> Result<()> {
    let namespace = Namespace::new(&kind.name()).await?;
    kind.start(&namespace).await?;
    let apps = (App::plain(&[]).policy("hasty"), App::protected(&[]));
    roll_twice(&namespace, &format!("caller-{}", kind.name()), apps, &kind.policy(), 20).await.map(drop)
}

#[tokio::test]
async fn a_spring_cloud_caller_finds_the_pod_through_consul() -> Result<()> {
    a_spring_cloud_caller_finds_the_pod(Kind::Consul).await
}

#[tokio::test]
async fn a_spring_cloud_caller_finds_the_pod_through_zookeeper() -> Result<()> {
    a_spring_cloud_caller_finds_the_pod(Kind::Zookeeper).await
}

#[tokio::test]
async fn a_spring_cloud_caller_finds_the_pod_through_eureka() -> Result<()> {
    a_spring_cloud_caller_finds_the_pod(Kind::Eureka).await
}

#[tokio::test]
async fn a_spring_cloud_caller_finds_the_pod_through_nacos() -> Result<()> {
    a_spring_cloud_caller_finds_the_pod(Kind::Nacos).await
}

async fn roll_self_registered(namespace: &Namespace, kind: Kind, app: &str, registry: &Value) -> Result<()> {
    let policy = json!({"presets": ["spring-boot"], "registry": registry});
    let apps = (App::java(app, &[]), App::java(app, &[]).policy("default"));
    roll_twice(namespace, &format!("caller-{}", kind.name()), apps, &policy, 20).await.map(drop)
}

#[tokio::test]
async fn a_self_registered_app_is_told_through_actuator_on_eureka() -> Result<()> {
    let namespace = Namespace::new("actuator").await?;
    Kind::Eureka.start(&namespace).await?;
    roll_self_registered(&namespace, Kind::Eureka, "self-registered", &json!({"actuator": {}})).await
}

/// In Nacos a registration replaces the instance. r-nacos keeps one disabled, so the test removes it once the agent
/// has said UP, and the app's next registration stands.
#[tokio::test]
async fn a_self_registered_app_is_told_through_actuator_on_nacos() -> Result<()> {
    let namespace = Namespace::new("actuator").await?;
    let nacos = Kind::Nacos.start(&namespace).await?;
    let remove_disabled_instances = async {
        for _ in 0..2 {
            let is_starting = |pod: &Value| has_condition(pod, "Initialized") && !has_condition(pod, "Ready");
            let is_new = |pod: &Value| is_starting(pod) && pod["metadata"]["deletionTimestamp"].is_null();
            let has_agent = |pod: &Value| pod["spec"]["initContainers"].is_array();
            let find = async || Ok(namespace.app_pods().into_iter().find(|pod| has_agent(pod) && is_new(pod)));
            let pod = namespace.wait("a new pod", find).await?;
            namespace.blocked_by(&pod, "reads back as before").await?;
            let ip = pod["status"]["podIP"].as_str().unwrap();
            let instance = format!("/nacos/v1/ns/instance?serviceName=app&ip={ip}&port=8080");
            assert_eq!(namespace.call_by("DELETE", &nacos, 8848, &instance, None).await?.0, 200);
            namespace.ready(&pod).await?;
        }
        Ok(())
    };
    let registry = json!({"actuator": {}, "callerLag": "40s"});
    let rolls = roll_self_registered(&namespace, Kind::Nacos, "self-registered-nacos", &registry);
    tokio::try_join!(rolls, remove_disabled_instances).map(drop)
}

/// The control has only the endpoint, and waits as long.
#[tokio::test]
async fn a_self_registered_app_is_hidden_from_consuls_callers_which_its_endpoint_cannot_do() -> Result<()> {
    let namespace = Namespace::new("actuator-consul").await?;
    Kind::Consul.start(&namespace).await?;
    let endpoint = json!({"registry": {"actuator": {}, "callerLag": "35s"}, "shutdown": {"maxWait": "40s"}});
    namespace.set_policy("endpoint", &endpoint).await?;
    let app = App::java("self-registered-consul", &["--spring.cloud.consul.discovery.prefer-ip-address=true"]);
    let apps = (app.policy("endpoint"), App::java("self-registered-consul", &[]).policy("default"));
    roll_twice(
        &namespace,
        "caller-consul",
        apps,
        &json!({"registry": {"actuator": Kind::Consul.policy()["registry"]}}),
        20,
    )
    .await
    .map(drop)
}

#[tokio::test]
async fn an_apps_own_entry_in_consul_waits_for_the_steps_and_keeps_its_details_past_an_agents_restart() -> Result<()> {
    let namespace = Namespace::new("standby").await?;
    let consul = Kind::Consul.start(&namespace).await?;
    let stage = json!({"name": "gate", "checks": [{"tcpSocket": {"host": "gate", "port": 8080}}]});
    let policy = json!({"registry": {"actuator": Kind::Consul.policy()["registry"]}, "startup": {"stages": [stage]}});
    namespace.set_policy("default", &policy).await?;
    let pod = namespace.apply(&App::java("self-registered-consul", &[]).policy("default").pod("own")).await?;
    let found_as = async |name: &str| {
        let path = format!("/v1/health/service/{name}?passing");
        let page = namespace.page_when(&consul, 8500, &path, |_, page| page.contains("pod-own")).await?;
        anyhow::Ok(serde_json::from_str::<Value>(&page)?[0].take())
    };
    let first = found_as("app-standby").await?;
    assert_eq!(namespace.call(&consul, 8500, "/v1/health/service/app", None).await?.1.trim(), "[]");
    namespace.serve("gate", "fixture", &json!({"args": ["serve"]}), &[8080]).await?;
    found_as("app").await?;

    namespace.kubectl(&["annotate", "pod", "own", "lull.dev/out-of-service=true"], "").await?;
    found_as("app-standby").await?;
    namespace.crash(&pod, "lull-agent").await?;
    namespace.kubectl(&["annotate", "pod", "own", "lull.dev/out-of-service-"], "").await?;
    let last = found_as("app").await?;
    assert_eq!(json!([last["Service"]["Tags"], last["Service"]["Meta"]["zone"]]), json!([["own"], "a"]));
    assert!([first, last].iter().all(|entry| entry["Checks"].to_string().contains("service:pod-own")));
    Ok(())
}

/// Dubbo's own shutdown wait is cut short, as Spring's is for the servers.
#[tokio::test]
async fn a_dubbo_provider_goes_offline_and_finishes_its_calls() -> Result<()> {
    let namespace = Namespace::new("dubbo").await?;
    Kind::Zookeeper.start(&namespace).await?;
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
    let zookeeper = Kind::Zookeeper.start(&namespace).await?;
    let caller = java(&namespace, "caller", "caller-zookeeper", &[], 8080).await?;
    namespace.set_secret("login", &json!({"user": "lull", "password": "s3cret"})).await?;
    let login = json!({"username": {"name": "login", "key": "user"}, "password": {"name": "login", "key": "password"}});
    namespace
        .set_policy("default", &merged(Kind::Zookeeper.policy(), &json!({"registry": {"zookeeper": login}})))
        .await?;
    let pod = namespace.deploy(&App::protected(&[])).await?;
    let address = format!("{}:8080", pod["status"]["podIP"].as_str().unwrap());
    let wait_for_listing = async |caller: &Value, wanted: bool| {
        namespace
            .page_when(caller, 8080, "/instances", |status, page| status == 200 && page.contains(&address) == wanted)
            .await
    };
    wait_for_listing(&caller, true).await?;

    for (signal, wanted) in [("STOP", false), ("CONT", true)] {
        cluster::signal_container(&pod, "lull-agent", signal).await?;
        wait_for_listing(&caller, wanted).await?;
    }
    tokio::try_join!(namespace.end(&zookeeper), namespace.end(&caller))?;
    Kind::Zookeeper.start(&namespace).await?;
    wait_for_listing(&java(&namespace, "caller", "caller-zookeeper", &[], 8080).await?, true).await.map(drop)
}

#[tokio::test]
async fn a_eureka_entry_reaches_up_past_an_override_and_comes_back_after_the_server_restarts() -> Result<()> {
    let namespace = Namespace::new("override").await?;
    let eureka = Kind::Eureka.start(&namespace).await?;
    let servers = "http://absent:8761/eureka, http://registry:8761/eureka/";
    namespace
        .set_policy("default", &Kind::Eureka.with_entry(Kind::Eureka.policy(), &json!({"address": servers})))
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
    let eureka = Kind::Eureka.start(&namespace).await?;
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
