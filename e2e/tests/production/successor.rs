//! StatefulSets. Holding one's only pod is an outage, and holding one of several is not.

use crate::stop::{beside, event_of};
use anyhow::{Result, ensure};
use futures::future::try_join_all;
use lull_e2e::{
    App, Load, Namespace, container, merged,
    operator::plugin,
    rows::{self, Method},
    stream,
};
use lull_fixture::Tally;
use lull_plan::{Report, WaitEnd};
use serde_json::json;
use std::time::Duration;

/// Three connections that each send a command 5 times a second, and one that blocks for good.
const REDIS_CLIENTS: &str = r#"
    until /redis-cli -h "$0" ping; do sleep 1; done
    for _ in 1 2 3; do /redis-cli -h "$0" -r 1500 -i 0.2 incr calls >/dev/null & done
    /redis-cli -h "$0" blpop jobs 0
    wait"#;

async fn create_opted_in_namespace(purpose: &str) -> Result<Namespace> {
    Namespace::labelled(purpose, &json!({"lull.dev/policy": "default"})).await
}

/// Deletes the only Redis under its clients, and returns its report and its Event.
async fn restart_redis(namespace: &Namespace) -> Result<(Report, String)> {
    let redis = json!({
        "image": "localhost/redis:test",
        "args": null,
        "ports": [{"name": "http", "containerPort": 6379}],
        "readinessProbe": {"httpGet": null, "exec": {"command": ["/redis-cli", "ping"]}, "periodSeconds": 5},
    });
    let pod = namespace.deploy(&App::protected(&[]).with_container(&redis).stateful()).await?;
    let script =
        json!({"image": "localhost/redis:test", "command": ["sh", "-c", REDIS_CLIENTS, pod["status"]["podIP"]]});
    let clients = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "clients", "annotations": {"lull.dev/policy": "none"}},
        "spec": {"containers": [merged(container("clients", &[]), &script)], "terminationGracePeriodSeconds": 1},
    });
    namespace.ready(&namespace.apply(&clients).await?).await?;
    tokio::time::sleep(Duration::from_secs(20)).await;
    let info =
        namespace.kubectl(&["exec", "app-0", "-c", "app", "--", "/redis-cli", "info", "clients"], "").await?.stdout;
    let connected = info.lines().find_map(|line| line.strip_prefix("connected_clients:")?.trim().parse::<u32>().ok());
    ensure!(connected >= Some(5) && info.contains("blocked_clients:1"), "{info}");

    let exit = namespace.end(&pod).await?;
    Ok((exit.report()?, event_of(namespace, &exit).await?))
}

#[tokio::test]
async fn a_lone_redis_is_not_held_for_clients_that_have_nowhere_else_to_go() -> Result<()> {
    let hurried = async {
        let namespace = Namespace::new("redis").await?;
        let (report, event) = restart_redis(&namespace).await?;
        ensure!(report.no_successor && report.held() < Duration::from_secs(10), "{report:?}");
        ensure!(!event.to_lowercase().contains("raise"), "{event}");
        let (_, explained, errors) = plugin(&["explain", "statefulset/app", "-n", &namespace.name], "").await?;
        ensure!(explained.contains("because its Services have no other pod"), "{explained}{errors}");
        Ok(())
    };
    let waited_for = async {
        let namespace = Namespace::new("redis").await?;
        namespace.set_policy("default", &json!({"shutdown": {"withoutSuccessor": "Wait"}})).await?;
        let (report, _) = restart_redis(&namespace).await?;
        ensure!(report.wait_ended == Some(WaitEnd::MaxWait) && !report.cut_off.is_empty(), "{report:?}");
        ensure!(report.held() > Duration::from_secs(60), "{report:?}");
        Ok(())
    };
    beside(hurried, waited_for).await
}

/// Rolls three replicas behind a balancer that lags.
async fn roll_replicas(namespace: &Namespace, app: App) -> Result<Tally> {
    namespace.deploy(&app.stateful().with(&json!({"spec": {"replicas": 3}}))).await?;
    let load = Load::start(namespace, &[rows::lagged(stream(50.0, 20))]).await?;
    load.answered(750).await?;
    let old = namespace.app_pods();
    namespace.kubectl(&["rollout", "restart", "statefulset/app"], "").await?;
    try_join_all(old.iter().map(|pod| namespace.exit_of(pod))).await?;
    load.answered(500).await?;
    load.stop().await
}

#[tokio::test]
async fn three_web_replicas_behind_a_lagging_balancer_lose_nothing() -> Result<()> {
    let with_lull = async {
        let tally = roll_replicas(&create_opted_in_namespace("replicas").await?, App::plain(&[])).await?;
        ensure!(tally.failed == 0, "{:?}", tally.failures);
        Ok(())
    };
    let with_a_sleep = async {
        let tally =
            roll_replicas(&Namespace::new("replicas").await?, Method::Sleep(5).apply_to(App::plain(&[]))).await?;
        ensure!(tally.failed > 0, "it lost nothing, so the scenario proves nothing");
        Ok(())
    };
    beside(with_lull, with_a_sleep).await
}
