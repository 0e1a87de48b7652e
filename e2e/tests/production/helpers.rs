//! Pods with more than one container, or with hooks of their own, keep their order.

use crate::stop::{Stop, beside, ensure_control_loses, event_of, with_policy};
use anyhow::{Result, ensure};
use lull_e2e::{
    App, Exit, Namespace, container, merged,
    operator::plugin,
    rows::{self, Method, Row},
    stream,
};
use lull_fixture::Stream;
use lull_plan::WaitEnd;
use serde_json::{Value, json};
use std::time::Duration;

const JOB: Duration = Duration::from_secs(6);
/// A helper is held for the 30 s of `exitTimeout` only if the app's exit goes unnoticed.
const NEARLY_EXIT_TIMEOUT: Duration = Duration::from_secs(29);
const POOLER_HOOK_SLEEP: Duration = Duration::from_secs(10);
const SHELL_HOOK_SLEEP: Duration = Duration::from_secs(15);

fn exec_hook(command: &[&str]) -> Value {
    json!({"lifecycle": {"preStop": {"exec": {"command": command}}}})
}

fn undeclared_pooler() -> Value {
    container("pooler", &["serve", "--port=9000"])
}

fn pooler() -> Value {
    merged(undeclared_pooler(), &json!({"ports": [{"containerPort": 9000}]}))
}

/// Deletes a worker that has no port, and calls this pooler 5 times a second.
async fn stop_worker(pooler: &Value, policy: Value) -> Result<Exit> {
    let namespace = Namespace::new("worker").await?;
    namespace.set_policy("default", &policy).await?;
    let worker = json!({"args": ["worker", "9000", JOB.as_secs().to_string()], "ports": null, "readinessProbe": null});
    let pod =
        namespace.apply(&App::protected(&[]).with_container(&worker).beside(pooler.clone()).pod("worker")).await?;
    namespace.ready(&pod).await?;
    tokio::time::sleep(Duration::from_secs(15)).await;
    let exit = namespace.end(&pod).await?;
    event_of(&namespace, &exit).await?;
    Ok(exit)
}

async fn finishes_its_job(pooler: &Value) -> Result<Exit> {
    let exit = stop_worker(pooler, json!({})).await?;
    ensure!(exit.exit_code("app") == Some(0), "the job failed: {:?}", exit.report());
    let outlived = exit.farewell("pooler")?.sigterm.saturating_sub(exit.farewell("app")?.sigterm);
    println!("SIGTERM reached the worker after {:.1?}, and the pooler {outlived:.1?} later", exit.sigterm_after()?);
    ensure!(
        (JOB..NEARLY_EXIT_TIMEOUT).contains(&outlived),
        "the pooler's SIGTERM came {outlived:?} after the worker's"
    );
    Ok(exit)
}

async fn fails_its_job(pooler: &Value, policy: Value) -> Result<Exit> {
    let exit = stop_worker(pooler, policy).await?;
    ensure!(exit.exit_code("app") == Some(1), "the job did not fail: {:?}", exit.report());
    Ok(exit)
}

#[tokio::test]
async fn a_worker_finishes_its_job_and_neither_its_calls_nor_its_poolers_sleep_hold_it() -> Result<()> {
    let pooler =
        merged(pooler(), &json!({"lifecycle": {"preStop": {"sleep": {"seconds": POOLER_HOOK_SLEEP.as_secs()}}}}));
    let by_default = async {
        let exit = finishes_its_job(&pooler).await?;
        ensure!(exit.report()?.held() < POOLER_HOOK_SLEEP, "{:?}", exit.report());
        let poolers_sigterm = exit.farewell("pooler")?.sigterm - exit.deleted;
        // The watch hears of the deletion a moment late.
        ensure!(poolers_sigterm > POOLER_HOOK_SLEEP - Duration::from_secs(1), "its sleep took {poolers_sigterm:?}");
        Ok(())
    };
    let inferences_off = async {
        let policy = json!({"inPodCalls": "Traffic", "shutdown": {"helpers": "WithApp"}});
        let report = fails_its_job(&pooler, policy).await?.report()?;
        ensure!(report.wait_ended == Some(WaitEnd::MaxWait), "{report:?}");
        Ok(())
    };
    beside(by_default, inferences_off).await
}

#[tokio::test]
async fn a_worker_finishes_its_job_when_its_pooler_has_no_sleep() -> Result<()> {
    let by_default = async {
        let report = finishes_its_job(&pooler()).await?.report()?;
        ensure!(report.wait_ended != Some(WaitEnd::MaxWait), "{report:?}");
        Ok(())
    };
    beside(by_default, fails_its_job(&pooler(), json!({"shutdown": {"helpers": "WithApp"}}))).await
}

#[tokio::test]
async fn a_worker_finishes_its_job_when_its_poolers_port_is_undeclared() -> Result<()> {
    let pooler = undeclared_pooler();
    beside(finishes_its_job(&pooler), fails_its_job(&pooler, json!({"shutdown": {"helpers": "WithApp"}}))).await
}

/// The time from the pod's last response until its SIGTERM.
async fn quiet_before_sigterm(row: &Row) -> Result<(Duration, Exit)> {
    let (stop, exit) = Stop::of(row).await?;
    ensure!(stop.tally.failed == 0, "{stop:?}");
    Ok((exit.farewell("app")?.sigterm.saturating_sub(stop.tally.last_response[&exit.name]), exit))
}

#[tokio::test]
async fn a_shells_sleep_runs_beside_the_drain() -> Result<()> {
    let in_shell = json!({"image": "localhost/shell:test", "command": ["/lull-fixture"]});
    let hook = exec_hook(&["sh", "-c", &format!("sleep {}", SHELL_HOOK_SLEEP.as_secs())]);
    let row = Row {
        name: "shell-sleep",
        app: App::plain(&[]).with_container(&in_shell).with_container(&hook),
        streams: vec![Stream { lag: Some(Duration::from_secs(10)), ..rows::lagged(stream(20.0, 20)) }],
        ..rows::fresh()
    };
    let by_default = async {
        let (quiet, exit) = quiet_before_sigterm(&row).await?;
        let held = exit.sigterm_after()?;
        // The watch hears of the deletion a moment late.
        ensure!(quiet < SHELL_HOOK_SLEEP && held > SHELL_HOOK_SLEEP - Duration::from_secs(1), "{quiet:?} of {held:?}");
        Ok(())
    };
    let after_the_drain = async {
        let row = with_policy(&row, json!({"shutdown": {"existingHook": "After"}}));
        let (quiet, _) = quiet_before_sigterm(&row).await?;
        ensure!(quiet >= SHELL_HOOK_SLEEP, "{quiet:?}");
        Ok(())
    };
    beside(by_default, after_the_drain).await
}

async fn php_loses_nothing(order: [&str; 2]) -> Result<()> {
    let containers = order.map(|name| {
        let own = match name {
            "nginx" => json!({
                "image": "localhost/nginx:test",
                "command": ["/nginx", "-e", "stderr", "-c", "/nginx-php.conf"],
                "ports": [{"name": "http", "containerPort": 8080}],
                "readinessProbe": {"httpGet": {"port": "http"}, "periodSeconds": 1, "timeoutSeconds": 5},
            }),
            _ => json!({"image": "localhost/php:test", "ports": [{"containerPort": 9000}]}),
        };
        let changes = [own, exec_hook(&["sh", "-c", "sleep 1; kill -QUIT 1"])];
        changes.iter().fold(container(name, &[]), merged)
    });
    let row = Row {
        name: "php",
        app: App::plain(&[]).with_pod(&json!({"containers": containers})),
        streams: vec![rows::lagged(stream(20.0, 20)), rows::lagged(stream(2.0, 3000))],
        ..rows::fresh()
    };
    let with_lull = async {
        let (stop, exit) = Stop::of(&row).await?;
        ensure!(stop.tally.failed == 0 && stop.report.failed_hooks.is_empty(), "{stop:?}");
        ensure!(stop.report.wait_ended == Some(WaitEnd::Lull), "{stop:?}");
        ensure!(order.map(|name| exit.exit_code(name)) == [Some(0); 2], "{}", exit.pod["status"]);
        Ok(())
    };
    // The control keeps the containers' own hooks.
    beside(with_lull, ensure_control_loses(&row, Method::NoHook)).await
}

#[tokio::test]
async fn nginx_before_php_fpm_loses_nothing() -> Result<()> {
    php_loses_nothing(["nginx", "php-fpm"]).await
}

#[tokio::test]
async fn php_fpm_before_nginx_loses_nothing() -> Result<()> {
    php_loses_nothing(["php-fpm", "nginx"]).await
}

#[tokio::test]
async fn a_sidecar_whose_hook_makes_it_quit_is_warned_of_and_can_be_held() -> Result<()> {
    let listens = json!({"tcpSocket": {"port": 9000}, "periodSeconds": 1, "failureThreshold": 60});
    let native = json!({"restartPolicy": "Always", "startupProbe": listens});
    let changes = [native, exec_hook(&["/lull-fixture", "get", "9000", "/quit"])];
    let sidecar = changes.iter().fold(container("db-proxy", &["serve", "--port=9000"]), merged);
    let row = Row {
        name: "sidecar",
        app: App::plain(&[]).with_pod(&json!({"initContainers": [sidecar]})),
        streams: vec![Stream { path: "/work?ms=4000&then=9000".into(), ..stream(10.0, 0) }],
        ..rows::fresh()
    };
    let by_default = async {
        let (stop, _) = Stop::of(&row).await?;
        ensure!(stop.tally.failures.keys().any(|failure| failure.contains("503")), "{stop:?}");
        let manifest = Method::Lull.apply_to(row.app.clone()).deployment.to_string();
        let (_, explained, errors) = plugin(&["explain", "-f", "-"], &manifest).await?;
        let warns = |line: &str| line.contains("db-proxy") && line.contains("holdSidecars");
        ensure!(explained.lines().any(warns), "{explained}{errors}");
        Ok(())
    };
    beside(Stop::clean(&with_policy(&row, json!({"shutdown": {"holdSidecars": ["db-proxy"]}}))), by_default).await
}
