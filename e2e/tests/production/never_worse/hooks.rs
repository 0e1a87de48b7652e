//! Pods with preStop hooks of their own.

use crate::stop::{beside, ensure_control_loses};
use anyhow::{Context, Result, ensure};
use lull_e2e::{
    App, Exit, Namespace,
    cluster::container_status,
    container, merged,
    never_worse::{blocked, compare, pooled, settled_load},
    rows::{self, Method, Row},
};
use serde_json::{Value, json};
use std::time::Duration;

/// Leaves the time at which it began as the container's last words, and returns once the other pod is the primary.
const FAILOVER_HOOK: &str = r#"
    /redis-cli time >/dev/termination-log
    primary() { /redis-cli -h sentinel -p 26379 sentinel get-master-addr-by-name main; }
    before=$(primary)
    /redis-cli -h sentinel -p 26379 sentinel failover main
    for _ in 1 2 3 4 5 6 7 8 9 10; do [ "$(primary)" = "$before" ] && sleep 1; done
    true"#;
const SENTINEL: &str = r#"
    echo "sentinel monitor main $0 6379 1" >/dev/shm/sentinel.conf
    exec /redis-server /dev/shm/sentinel.conf --sentinel --protected-mode no"#;
const WRITER_AND_BLPOP: &str =
    r#"/redis-cli -h "$0" -r 3000 -i 0.1 incr calls >/dev/null & /redis-cli -h "$0" blpop jobs 0; sleep 600"#;

fn exec_hook(command: &[&str]) -> Value {
    json!({"lifecycle": {"preStop": {"exec": {"command": command}}}})
}

async fn redis_says(namespace: &Namespace, pod: &str, command: &[&str], words: &str) -> Result<()> {
    let ask = async || {
        let said = namespace.kubectl(&[&["exec", pod, "--", "/redis-cli"], command].concat(), "").await?.stdout;
        ensure!(said.contains(words), "{said}");
        Ok(Some(()))
    };
    namespace.wait(words, ask).await
}

/// Deletes the primary, and returns how long after that its hook began.
async fn fail_over(namespace: &Namespace) -> Result<Duration> {
    let redis = json!({
        "image": "localhost/redis:test",
        "args": null,
        "ports": [{"name": "http", "containerPort": 6379}],
        "readinessProbe": {"httpGet": null, "exec": {"command": ["/redis-cli", "ping"]}, "periodSeconds": 5},
    });
    let hook = exec_hook(&["sh", "-c", FAILOVER_HOOK]);
    namespace.deploy(&App::plain(&[]).with_container(&redis).with_container(&hook).stateful().with_replicas(2)).await?;
    let primary = namespace.get("v1", "Pod", "app-0").await?;
    let address = primary["status"]["podIP"].as_str().context("no address")?;
    redis_says(namespace, "app-1", &["replicaof", address, "6379"], "OK").await?;
    redis_says(namespace, "app-1", &["info", "replication"], "master_link_status:up").await?;
    namespace.serve("sentinel", "redis", &json!({"command": ["sh", "-c", SENTINEL, address]}), &[26379]).await?;
    let clients = json!({"command": ["sh", "-c", WRITER_AND_BLPOP, address], "readinessProbe": null});
    namespace.serve("clients", "redis", &clients, &[1]).await?;
    redis_says(namespace, "sentinel", &["-p", "26379", "sentinel", "replicas", "main"], "master-link-status\nok")
        .await?;
    redis_says(namespace, "app-0", &["info", "clients"], "blocked_clients:1").await?;
    tokio::time::sleep(Duration::from_secs(15)).await;

    let exit = namespace.end(&primary).await?;
    redis_says(namespace, "app-1", &["role"], "master").await?;
    println!("{}: gone after {:.1?}: {:?}", namespace.name, exit.took(), exit.report().ok());
    let message =
        container_status(&exit.pod, "app")["state"]["terminated"]["message"].as_str().context("no hook ran")?;
    let (seconds, micros) = message.trim().split_once('\n').context("no time")?;
    Ok((Duration::from_secs(seconds.parse()?) + Duration::from_micros(micros.parse()?)).saturating_sub(exit.deleted))
}

#[tokio::test]
async fn redis_asks_sentinel_for_a_failover_in_time_under_a_pooled_writer_and_a_blpop() -> Result<()> {
    compare("sentinel", fail_over).await?.ensure_at_most_more(6, "Redis asked for a failover after", |delay| *delay)
}

#[tokio::test]
async fn a_hook_is_not_kept_waiting_by_a_pool_and_a_blocked_request() -> Result<()> {
    let app = App::plain(&[]).with_container(&exec_hook(&["/lull-fixture", "get", "8080", "/note/hook"]));
    let delays = compare("hand-over", async |namespace| {
        let pod = namespace.deploy(&app).await?;
        let _load = settled_load(namespace, &[pooled("app"), blocked("app")]).await?;
        let exit = namespace.end(&pod).await?;
        let notes = exit.farewell("app")?.notes;
        ensure!(notes.len() == 1, "{notes:?}");
        Ok(notes[0].1.saturating_sub(exit.deleted))
    });
    delays.await?.ensure_at_most_more(6, "a hook ran after", |delay| *delay)
}

#[tokio::test]
async fn nginx_that_quits_in_its_hook_loses_nothing_behind_a_lag() -> Result<()> {
    let nginx = json!({"image": "localhost/nginx:test", "args": null});
    let app = App::plain(&[]).with_container(&nginx).with_container(&exec_hook(&[
        "/nginx",
        "-e",
        "stderr",
        "-c",
        "/nginx.conf",
        "-s",
        "quit",
    ]));
    for row in [rows::lagging(), rows::lagging_pool()] {
        let row = Row { app: app.clone(), ..row };
        beside(async { row.run(Method::Lull).await?.ensure_clean() }, ensure_control_loses(&row, Method::NoHook))
            .await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_apps_hook_that_waits_for_a_helpers_hook_does_not_wait_through_lull() -> Result<()> {
    let sets_it_going = exec_hook(&["/lull-fixture", "get", "8080", "/note/go"]);
    let app = App::plain(&[])
        .with_container(&json!({"lifecycle": {"preStop": {"httpGet": {"port": 8080, "path": "/await/go"}}}}))
        .beside(merged(container("helper", &["serve", "--port=9000"]), &sets_it_going));
    let exits = compare("gateway", async |namespace| namespace.end(&namespace.deploy(&app).await?).await).await?;
    exits.ensure_at_most_more(7, "a pod whose hooks wait for each other was gone after", Exit::took)
}
