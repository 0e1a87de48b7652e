//! Presets on the real thing, each beside what happens without it, and the servers that need none.

use crate::python::{python, start_client, wait_for_answer_from};
use anyhow::Result;
use futures::future::try_join_all;
use lull_e2e::{
    App, Load, Namespace, cluster, container, merged,
    registries::Kind,
    rows::{self, Method, Row},
    stream,
};
use lull_fixture::Stream;
use serde_json::{Value, json};

fn tcp_probe() -> Value {
    json!({"readinessProbe": {"httpGet": null, "tcpSocket": {"port": "http"}}})
}

fn policies_with_and_without(preset: &str) -> [(Value, bool); 2] {
    [(json!({"presets": [preset]}), true), (json!({}), false)]
}

fn sofa() -> App {
    App::java("sofa", &[]).with_container(&tcp_probe())
}

#[tokio::test]
async fn sofa_boot_gets_no_traffic_before_its_checks_pass_and_rolls_without_a_loss() -> Result<()> {
    for (policy, has_preset) in policies_with_and_without("sofa-boot") {
        let namespace = Namespace::new("sofa").await?;
        namespace.set_policy("default", &policy).await?;
        let first = namespace.deploy(&sofa().policy("default")).await?;
        namespace.page_when(&first, 8080, "/work", |status, _| status == 200).await?;
        let load = Load::start(&namespace, &[stream(10.0, 2000)]).await?;
        load.answered(20).await?;
        namespace.roll().await?;
        load.answered(20).await?;
        let tally = load.stop().await?;
        assert_eq!((tally.failed == 0, tally.last_response.len()), (has_preset, 2), "{:?}", tally.failures);
    }
    Ok(())
}

#[tokio::test]
async fn sofa_boot_is_not_registered_before_its_checks_pass() -> Result<()> {
    for (policy, has_preset) in policies_with_and_without("sofa-boot") {
        let namespace = Namespace::new("sofa").await?;
        let consul = Kind::Consul.start(&namespace).await?;
        namespace.set_policy("default", &merged(policy, &Kind::Consul.policy())).await?;
        let pod = namespace.apply(&sofa().policy("default").pod("sofa")).await?;
        namespace.page_when(&consul, 8500, "/v1/agent/services", |_, page| page.contains("sofa")).await?;
        assert_eq!(namespace.call(&pod, 8080, "/work", None).await?.0 == 200, has_preset);
    }
    Ok(())
}

#[tokio::test]
async fn php_fpm_finishes_the_jobs_that_follow_its_responses() -> Result<()> {
    let nginx = json!({
        "image": "localhost/nginx:test",
        "command": ["/nginx", "-e", "stderr", "-c", "/nginx-php.conf"],
        "ports": [{"name": "http", "containerPort": 8080}],
        "readinessProbe": {"httpGet": {"port": "http"}, "periodSeconds": 1, "timeoutSeconds": 5},
    });
    let php = json!({"image": "localhost/php:test", "ports": [{"containerPort": 9000}]});
    let containers = [merged(container("nginx", &[]), &nginx), merged(container("php-fpm", &[]), &php)];
    let cases = policies_with_and_without("php-fpm").map(async |(policy, has_preset)| {
        let row = Row {
            name: "php",
            app: App::plain(&[]).with_pod(&json!({"containers": containers})),
            streams: vec![stream(20.0, 20), Stream { path: "/work?job=9000".into(), ..stream(1.0, 0) }],
            policy: Some(merged(policy, &json!({"container": "php-fpm"}))),
            ..rows::fresh()
        };
        let outcome = row.run(Method::Lull).await?;
        let end = &cluster::container_status(&outcome.exits[0].pod, "php-fpm")["state"]["terminated"];
        let [begun, finished] = ['(', ')'].map(|mark| end["message"].as_str().unwrap().matches(mark).count());
        assert!(outcome.tally.failed == 0 && begun > 0, "{:?}", outcome.tally.failures);
        assert_eq!(begun == finished, has_preset, "{end}");
        anyhow::Ok(())
    });
    try_join_all(cases).await.map(drop)
}

#[tokio::test]
async fn gunicorn_and_uvicorn_lose_nothing_with_no_preset() -> Result<()> {
    let servers = [
        "-m gunicorn --bind=0.0.0.0:8080 --workers=4 --worker-tmp-dir=/dev/shm wsgi:application",
        "-m uvicorn --host=0.0.0.0 --port=8080 --lifespan=off --no-access-log asgi:application",
    ];
    for arguments in servers {
        let app = App::plain(&[]).with_container(&python(&arguments.split(' ').collect::<Vec<_>>()));
        let streams = vec![rows::lagged(stream(10.0, 20)), rows::lagged(stream(0.5, 3000))];
        let row = Row { name: "python", app, streams, ..rows::fresh() };
        let (with_lull, control) = tokio::try_join!(row.run(Method::Lull), row.run(Method::NoHook))?;
        assert!(with_lull.tally.failed == 0 && control.tally.failed > 0, "{arguments}: {:?}", with_lull.tally.failures);
        assert!(with_lull.exits[0].report()?.cut_off.is_empty());
    }
    Ok(())
}

/// With no hook the server stops gracefully too, but is killed after 30 s. The client calls in turn, since gRPC's own
/// stop can cancel a call that arrives at that instant, and no hook can prevent that.
#[tokio::test]
async fn a_grpc_server_that_stops_gracefully_finishes_streams_of_45s() -> Result<()> {
    let cases = [Method::Lull, Method::NoHook].map(async |method| {
        let namespace = Namespace::new("grpc").await?;
        namespace.set_policy("default", &json!({"presets": ["grpc"]})).await?;
        let app =
            App::plain(&[]).with_container(&python(&["/rpc.py", "serve-gracefully"])).with_container(&tcp_probe());
        let first = namespace.deploy(&method.apply_to(app)).await?;
        start_client(&namespace, &["/rpc.py", "call-in-turn", "45"]).await?;
        wait_for_answer_from(&namespace, &first, "unary").await?;
        let exit = namespace.roll().await?.remove(0);
        let outcomes = wait_for_answer_from(&namespace, &namespace.app_pods()[0], "stream").await?;

        let failed = outcomes.keys().any(|outcome| outcome.starts_with("failed"));
        assert_eq!(failed, method == Method::NoHook, "{method} {outcomes:?}");
        assert!(failed || outcomes.contains_key(&format!("stream {}", exit.name)) && exit.exit_code("app") == Some(0));
        anyhow::Ok(())
    });
    try_join_all(cases).await.map(drop)
}
