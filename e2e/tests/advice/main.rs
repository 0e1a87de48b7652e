//! `kubectl lull advise` on each kind of workload: its forecast matches a real rollout, and its advice loses nothing.
//! The rollouts that are forecast to lose requests are the controls.

#![cfg(test)]

use anyhow::Result;
use lull_e2e::{
    App, Namespace,
    advice::Trial,
    monitors::{self, Monitor},
    operator::plugin,
    protocols::{self, Manner, Protocol, Server},
    rows::{Method, lagged, real_server},
    stream, subscribers,
};
use lull_fixture::{Connections, Stream};
use serde_json::{Value, json};

/// Requests of 3 s to an app that exits at once and has no hook.
fn slow(name: &'static str) -> Trial {
    Trial {
        name,
        app: App::plain(&[]),
        manner: "blunt",
        streams: vec![stream(10.0, 3000)],
        target_port: json!("http"),
        watch_seconds: 20,
        cause: Some("InFlight"),
        spec: json!({}),
    }
}

fn with_sleep_hook(app: App) -> App {
    app.with_container(&json!({"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}))
}

/// A Service deals out connections at random. With 24 of them, the watched pod has some even if it is one of two.
fn keep_alive_trial(name: &'static str) -> Trial {
    Trial {
        app: with_sleep_hook(App::plain(&[])),
        streams: vec![Stream { connections: Connections::Pooled, post: true, ..stream(40.0, 600) }],
        target_port: json!(8080),
        cause: Some("KeptConnections"),
        spec: json!({"mode": "Protect", "proxy": [{"port": "http"}]}),
        ..slow(name)
    }
}

#[tokio::test]
async fn slow_requests_to_a_blunt_app() -> Result<()> {
    slow("slow").run().await
}

#[tokio::test]
async fn quick_requests_behind_a_sleep() -> Result<()> {
    Trial { app: with_sleep_hook(App::plain(&[])), streams: vec![stream(30.0, 20)], cause: None, ..slow("quick") }
        .run()
        .await
}

#[tokio::test]
async fn requests_that_outlast_a_sleep() -> Result<()> {
    Trial { app: with_sleep_hook(App::plain(&[])), streams: vec![stream(5.0, 10_000)], ..slow("past-sleep") }
        .run()
        .await
}

#[tokio::test]
async fn requests_that_outlast_a_sleep_to_a_graceful_app() -> Result<()> {
    let app = with_sleep_hook(App::plain(&["--drains"]));
    Trial { app, manner: "graceful", streams: vec![stream(5.0, 10_000)], cause: None, ..slow("graceful") }.run().await
}

#[tokio::test]
async fn requests_that_outlast_the_grace_period_and_the_default_timeout() -> Result<()> {
    Trial {
        app: App::plain(&["--drains"]),
        manner: "graceful",
        streams: vec![stream(2.0, 68_000)],
        watch_seconds: 80,
        spec: json!({"shutdown": {"timeout": "140s"}}),
        ..slow("very-long")
    }
    .run()
    .await
}

#[tokio::test]
async fn busy_keep_alives_to_a_blunt_app() -> Result<()> {
    keep_alive_trial("keep-alive").run_after_an_observed_stop().await
}

#[tokio::test]
async fn busy_keep_alives_to_node_on_a_port_with_no_name() -> Result<()> {
    let unnamed = json!({"ports": [{"containerPort": 8080}], "readinessProbe": {"httpGet": {"port": 8080}}});
    let app = with_sleep_hook(real_server("node").app).with_container(&unnamed);
    let spec = json!({"mode": "Protect", "proxy": [{"port": "port-8080"}]});
    Trial { app, spec, ..keep_alive_trial("node-unnamed") }.run_after_an_observed_stop().await
}

#[tokio::test]
async fn a_stateful_set() -> Result<()> {
    Trial { app: App::plain(&[]).stateful().with_replicas(2), ..slow("stateful") }.run().await
}

#[tokio::test]
async fn an_injected_pod_whose_last_stop_showed_a_balancer_that_lags_past_its_wait() -> Result<()> {
    let trial = Trial {
        app: App::plain(&[]).policy("app"),
        streams: vec![lagged(stream(30.0, 20))],
        cause: Some("LateArrivals"),
        spec: json!({"shutdown": {"maxWait": "30s"}}),
        ..slow("lagging")
    };
    let namespace = Namespace::new(trial.name).await?;
    namespace.set_policy("app", &json!({"shutdown": {"maxWait": "3s"}})).await?;
    let load = trial.start(&namespace).await?;
    load.answered(200).await?;
    trial.roll(&namespace).await?;
    load.stop().await?;
    let record = async || namespace.get("lull.dev/v1alpha1", "LagRecord", "deployment.app").await.map(Some);
    namespace.wait("the lag's record", record).await?;
    let load = lull_e2e::Load::start(&namespace, &trial.streams).await?;
    load.answered(300).await?;
    trial.judge(&namespace, load).await
}

async fn advice_for(namespace: &Namespace, workload: &str) -> Result<Value> {
    let (_, output, errors) =
        plugin(&["advise", workload, "-n", &namespace.name, "--duration=20s", "-y", "-o=json"], "").await?;
    Ok(serde_json::from_str::<Value>(&output).expect(&errors)["items"][0].take())
}

fn is_nothing(advice: &Value) -> bool {
    advice["needsPolicy"] == false && advice["optIn"].is_null() && advice["changes"] == json!([])
}

#[tokio::test]
async fn grpc_go_that_stops_gracefully_behind_a_sleep_needs_nothing_and_its_probes_are_no_clients() -> Result<()> {
    let mut row = protocols::row("grpc-go", Server::Go, Protocol::Grpc, Manner::Graceful);
    let live = json!({"livenessProbe": {"grpc": {"port": 8080}, "periodSeconds": 5, "timeoutSeconds": 5}});
    row.app = row.app.with_container(&live);
    let namespace = Namespace::new(row.name).await?;
    let underway = row.start(&namespace, Method::Sleep(5), |_| {}).await?;
    let advice = advice_for(&namespace, "deploy/app").await?;
    let names = Vec::from_iter(advice["names"].as_object().unwrap().values());
    assert!(is_nothing(&advice) && names == [&format!("pod {}/load", namespace.name)], "{advice}");
    assert_eq!(underway.stop(|_| {}).await?.tally.failed, 0);
    Ok(())
}

#[tokio::test]
async fn a_lone_redis_under_a_pool_and_a_blocked_read_needs_nothing() -> Result<()> {
    let namespace = Namespace::new("lone-redis").await?;
    let redis = json!({
        "image": "localhost/redis:test",
        "command": ["/redis-server", "--port", "8080", "--save", "", "--protected-mode", "no"],
        "args": null,
        "readinessProbe": {"httpGet": null, "tcpSocket": {"port": 8080}},
    });
    namespace.deploy(&App::plain(&[]).with_container(&redis).stateful()).await?;
    let calls =
        "/redis-cli -h app -p 8080 -r 3000 -i 0.1 incr calls >/dev/null & /redis-cli -h app -p 8080 blpop jobs 0";
    let client = json!({"command": ["/bin/sh", "-c", calls], "readinessProbe": null});
    namespace.serve("client", "redis", &client, &[8080]).await?;
    let advice = advice_for(&namespace, "statefulset/app").await?;
    assert!(is_nothing(&advice) && advice["seen"]["keptAlive"] == json!([8080]), "{advice}");
    Ok(())
}

#[tokio::test]
async fn callers_get_their_classes_and_names_and_the_kubelet_is_none_of_them() -> Result<()> {
    let live =
        json!({"livenessProbe": {"httpGet": {"path": "/live", "port": 8080}, "periodSeconds": 1, "timeoutSeconds": 9}});
    let streams = vec![stream(10.0, 20), Stream { per_second: 1.0, ..subscribers() }];
    let trial = Trial { app: App::plain(&[]).with_container(&live), streams, ..slow("callers") };
    let namespace = Namespace::new(trial.name).await?;
    let _load = trial.start(&namespace).await?;
    monitors::start(&namespace, &[Monitor::Prometheus(5)], &namespace.app_pods()[0]).await?;

    let (_, output, errors) = plugin(&["advise", "deploy/app", "-n", &namespace.name, "-y", "-o=json"], "").await?;
    let advice = serde_json::from_str::<Value>(&output).expect(&errors)["items"][0].take();
    let callers = advice["seen"]["callers"].as_array().unwrap().iter();
    let callers: Vec<Value> =
        callers.map(|caller| json!([caller["class"], advice["names"][caller["address"].as_str().unwrap()]])).collect();
    let name = |pod: &str| format!("pod {}/{pod}", namespace.name);
    assert_eq!(callers, [json!(["Client", name("load")]), json!(["Monitor", name("monitor-0")])], "{advice}");
    assert!(advice["seen"]["subscriptions"].as_u64() > Some(30) && advice["needsPolicy"] == false, "{advice}");
    Ok(())
}
