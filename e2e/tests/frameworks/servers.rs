//! Apps that callers reach through a Service, and one that has no callers.

use anyhow::Result;
use lull_e2e::{
    App, Namespace, cluster,
    rows::{self, Method, Outcome, Row},
    stream,
};
use serde_json::{Value, json};

async fn roll_beside_control(name: &'static str, app: App, control: App, policy: Value) -> Result<Outcome> {
    let row = Row { name, app, streams: vec![stream(10.0, 5000)], policy: Some(policy), ..rows::fresh() };
    let with_lull = row.run(Method::Lull).await?;
    let control = Row { app: control, ..row }.run(Method::NoHook).await?;
    assert!(
        with_lull.tally.failed == 0 && control.tally.failed > 0,
        "{:?} {:?}",
        with_lull.tally.failures,
        control.tally.failures
    );
    Ok(with_lull)
}

async fn spring_boot(server: &'static str) -> Result<()> {
    let app = App::java(server, &["--server.shutdown=immediate"]);
    let policy =
        json!({"presets": ["spring-boot"], "startup": {"warmup": {"requests": [{"path": "/work"}], "timeout": "5s"}}});
    roll_beside_control(server, app.clone(), app, policy).await.map(drop)
}

#[tokio::test]
async fn spring_boot_on_tomcat() -> Result<()> {
    spring_boot("tomcat").await
}

#[tokio::test]
async fn spring_boot_on_jetty() -> Result<()> {
    spring_boot("jetty").await
}

#[tokio::test]
async fn spring_boot_on_undertow() -> Result<()> {
    spring_boot("undertow").await
}

#[tokio::test]
async fn a_war_in_a_standalone_jetty_with_its_two_scripts() -> Result<()> {
    let script = |name: &str| json!({"exec": {"command": ["/bin/sh", format!("/apps/{name}.sh")]}});
    let app = App::java("war", &[]).with_container(&json!({"readinessProbe": {"httpGet": {"path": "/ready"}}}));
    let control = app
        .clone()
        .with_container(&json!({"lifecycle": {"postStart": script("post-start"), "preStop": script("pre-stop")}}));
    let policy =
        json!({"startup": {"onReady": [script("post-start")]}, "shutdown": {"beforeExit": [script("pre-stop")]}});
    let outcome = roll_beside_control("war", app, control, policy).await?;
    let message = &cluster::container_status(&outcome.exits[0].pod, "app")["state"]["terminated"]["message"];
    assert_eq!(message.as_str().map(str::trim), Some("pre-stop ran after 1 post-start"));
    Ok(())
}

#[tokio::test]
async fn a_celery_worker_finishes_a_task_of_45s_once_during_a_rollout() -> Result<()> {
    let cases = [(Method::Lull, "1"), (Method::NoHook, "")].map(async |(method, finished)| {
        let namespace = Namespace::new("celery").await?;
        namespace.serve("registry", "python", &json!({"command": ["/env/bin/redis-server", "--save", "", "--protected-mode", "no"]}), &[6379]).await?;
        namespace.set_policy("default", &json!({"presets": ["celery"]})).await?;
        let worker = json!({"image": "localhost/python:test", "command": ["/env/bin/python", "-m", "celery", "-A", "tasks", "worker", "--concurrency=1"], "env": [{"name": "TMPDIR", "value": "/dev/shm"}], "args": null, "ports": null, "readinessProbe": null});
        namespace.deploy(&method.apply_to(App::plain(&[]).with_container(&worker))).await?;
        let run = async |command: &[&str]| anyhow::Ok(namespace.kubectl(&[&["exec", "registry", "--"], command].concat(), "").await?.stdout.trim().to_owned());
        let count = async |name: &str| run(&["/env/bin/redis-cli", "get", name]).await;

        run(&["/env/bin/python", "-m", "celery", "-A", "tasks", "call", "work", "--args=[45]"]).await?;
        namespace.wait("the task to start", async || Ok((count("started").await? == "1").then_some(()))).await?;
        namespace.roll().await?;
        assert_eq!([count("started").await?, count("finished").await?], ["1", finished], "{method}");
        anyhow::Ok(())
    });
    futures::future::try_join_all(cases).await.map(drop)
}
