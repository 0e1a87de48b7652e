//! The proxy between real clients and servers.

use crate::python::{client_says, python, start_client, wait_for_answer_from};
use anyhow::Result;
use lull_e2e::{
    App, Namespace, cluster,
    rows::{self, Method, Row},
};
use serde_json::{Value, json};

async fn deploy(namespace: &Namespace, script: &str, method: Method, shutdown: &Value) -> Result<Value> {
    namespace.set_policy("default", &json!({"proxy": [{"port": "http"}], "shutdown": shutdown})).await?;
    let probe = json!({"readinessProbe": {"httpGet": null, "tcpSocket": {"port": "http"}}});
    let app = App::plain(&[]).with_container(&python(&[script, "serve"])).with_container(&probe);
    namespace.deploy(&method.apply_to(app)).await
}

async fn twenty_rollouts(row: Row) -> Result<()> {
    let control = row.run(Method::Sleep(5)).await?;
    let with_lull = Row { rollouts: 20, ..row }.run(Method::Lull).await?;
    assert!(control.tally.failed > 0 && with_lull.exits.len() == 20);
    assert_eq!(with_lull.tally.failed, 0, "{:?}", with_lull.tally.failures);
    Ok(())
}

#[tokio::test]
async fn pooled_posts_lose_nothing_in_20_rollouts() -> Result<()> {
    twenty_rollouts(rows::pooled()).await
}

#[tokio::test]
async fn pooled_posts_from_nginx_lose_nothing_in_20_rollouts() -> Result<()> {
    twenty_rollouts(rows::pooled_from_nginx()).await
}

#[tokio::test]
async fn grpc_calls_and_streams_of_20s_all_complete_in_a_rollout_and_when_the_last_pod_goes() -> Result<()> {
    let cases =
        [(Method::Sleep(5), false), (Method::Lull, false), (Method::Lull, true)].map(async |(method, last_pod)| {
            let namespace = Namespace::new("grpc").await?;
            let first = deploy(&namespace, "/rpc.py", method, &json!({})).await?;
            start_client(&namespace, &["/rpc.py", "call"]).await?;
            wait_for_answer_from(&namespace, &first, "unary").await?;
            let exit = if last_pod { namespace.end(&first).await? } else { namespace.roll().await?.remove(0) };
            let outcomes = wait_for_answer_from(&namespace, &namespace.app_pods()[0], "stream").await?;

            let failed = outcomes.keys().any(|outcome| outcome.starts_with("failed"));
            assert_eq!(failed, method != Method::Lull, "{method} {last_pod} {outcomes:?}");
            assert!(
                failed || outcomes.contains_key(&format!("stream {}", exit.name)) && exit.report()?.cut_off.is_empty()
            );
            anyhow::Ok(())
        });
    futures::future::try_join_all(cases).await.map(drop)
}

#[tokio::test]
async fn a_websocket_that_talks_every_3s_is_waited_for_until_its_close_or_the_deadline() -> Result<()> {
    let cases = [
        (Method::Sleep(5), "10m", "100", "1006"),
        (Method::Lull, "10m", "12", "done"),
        (Method::Lull, "15s", "100", "1001"),
    ];
    let cases = cases.map(async |(method, timeout, messages, end)| {
        let namespace = Namespace::new("websocket").await?;
        let pod = deploy(&namespace, "/sockets.py", method, &json!({"timeout": timeout})).await?;
        start_client(&namespace, &["/sockets.py", "talk", "10", messages]).await?;
        client_says(&namespace, "all to open", |log| (log.matches("open\n").count() == 10).then_some(())).await?;
        let exit = namespace.end(&pod).await?;
        let log =
            client_says(&namespace, "all to end", |log| (log.lines().count() >= 20).then(|| log.to_owned())).await?;
        assert_eq!(log, "open\n".repeat(10) + &format!("{end}\n").repeat(10));
        assert!(method != Method::Lull || exit.report()?.cut_off.is_empty());
        anyhow::Ok(())
    });
    futures::future::try_join_all(cases).await.map(drop)
}

#[tokio::test]
async fn h2spec_passes_through_the_proxy_whatever_the_app_passes() -> Result<()> {
    let namespace = Namespace::new("h2spec").await?;
    namespace.set_policy("default", &json!({"proxy": [{"port": "h2"}]})).await?;
    let ports = json!({"ports": [{"name": "http", "containerPort": 8080}, {"name": "h2", "containerPort": 8081}]});
    let pod = namespace.deploy(&App::protected(&["--h2-port=8081"]).with_container(&ports)).await?;
    let (h2spec, host) =
        (format!("{}/h2spec", std::env::var("LULL_EXTRAS")?), pod["status"]["podIP"].as_str().unwrap());
    let failures_at = async |port| {
        let run = ["sh", "-c", r#""$@"; true"#, "sh", &h2spec, "-h", host, "-p", port, "-P", "/work", "-o", "10"];
        let output = cluster::run(&run, "").await?.stdout;
        assert!(output.contains("145 tests, 14"), "{output}");
        let failures = output.split_once("Failures:").map_or("", |(_, failures)| failures);
        anyhow::Ok(Vec::from_iter(failures.lines().filter(|line| line.contains('×')).map(str::to_owned)))
    };
    assert_eq!(failures_at("5856").await?, failures_at("8081").await?);
    Ok(())
}
