//! Stops that Lull could make too long, or too short.

use crate::stop::beside;
use anyhow::{Result, ensure};
use lull_e2e::{
    App, Exit, Namespace, container, merged,
    never_worse::{compare, end_within},
    rows::{self, Method, Row},
    stream,
};
use lull_fixture::{Connections, Stream};
use lull_plan::WaitEnd;
use serde_json::json;
use std::time::Duration;

/// Makes 20 small calls a second on one HTTP/2 connection, each of which takes 200 ms.
const HTTP2_CALLER: &str = r#"
    const session = require('http2').connect(`http://${process.argv[1]}:8081`).on('error', () => {});
    const calls = setInterval(() => session.destroyed || session.request({':path': '/work?ms=200'}).on('error', () => {}).resume(), 50);
    setTimeout(() => clearInterval(calls), 300000);"#;

#[tokio::test]
async fn an_app_under_a_shell_is_killed_after_its_own_grace_period() -> Result<()> {
    let shell = json!({"image": "localhost/shell:test", "args": ["-c", "/lull-fixture serve; true"]});
    let app = App::plain(&[]).with_container(&shell).with_pod(&json!({"terminationGracePeriodSeconds": 10}));
    let exits = compare("shell", async |namespace| namespace.end(&namespace.deploy(&app).await?).await).await?;
    ensure!(exits.with_lull.took() > Duration::from_secs(10), "the app had less than its own grace period");
    exits.ensure_at_most_more(10, "an app under a shell was gone after", Exit::took)
}

#[tokio::test]
async fn a_shell_that_handles_sigterm_has_all_the_time_that_its_deletion_gives() -> Result<()> {
    let script = "trap 'sleep 12; exit 7' TERM; /lull-fixture serve & wait";
    let shell = json!({"image": "localhost/shell:test", "args": ["-c", script]});
    let app = App::plain(&[]).with_container(&shell).with_pod(&json!({"terminationGracePeriodSeconds": 5}));
    let exits =
        compare("trap", async |namespace| end_within(namespace, &namespace.deploy(&app).await?, 200).await).await?;
    assert_eq!([exits.with_lull.exit_code("app"), exits.control.exit_code("app")], [Some(7); 2]);
    Ok(())
}

/// Two helpers talk over loopback, where the kernel counts their packets and the pod's own datagrams together.
#[tokio::test]
async fn a_udp_server_loses_nothing_to_a_caller_that_keeps_its_address() -> Result<()> {
    let datagrams = Stream {
        connections: Connections::Datagrams,
        lag: Some(Duration::from_secs(10)),
        ..rows::lagged(stream(5.0, 0))
    };
    let app = App::plain(&["--udp-port=8080"])
        .beside(merged(container("pooler", &["serve", "--port=9000"]), &json!({"ports": [{"containerPort": 9000}]})))
        .beside(container("worker", &["worker", "9000", "0"]));
    let row = Row { name: "udp", app, streams: vec![datagrams], ..rows::fresh() };
    beside(async { row.run(Method::Lull).await?.ensure_clean() }, async {
        row.run(Method::Sleep(5)).await?.ensure_loss()
    })
    .await
}

#[tokio::test]
async fn neither_the_kubelets_probes_nor_the_pods_own_look_ups_are_traffic() -> Result<()> {
    let app =
        App::protected(&["--grpc-port=8082", "--udp-port=8080", "--looks-up=kubernetes.default.svc.cluster.local."]);
    let checks = [
        json!({"httpGet": {"port": 8080}}),
        json!({"httpGet": null, "tcpSocket": {"port": 8080}}),
        json!({"httpGet": null, "grpc": {"port": 8082, "service": "app"}}),
    ];
    let stops = checks.map(async |check| {
        let namespace = Namespace::new("probed").await?;
        let pod = namespace.deploy(&app.clone().with_container(&json!({"readinessProbe": check}))).await?;
        tokio::time::sleep(Duration::from_secs(20)).await;
        ensure!(
            namespace.kubectl(&["logs", "deployment/app"], "").await?.stdout.contains("found"),
            "no look-up was answered"
        );
        let report = namespace.end(&pod).await?.report()?;
        ensure!(report.wait_ended == Some(WaitEnd::NoTraffic) && report.passed_over.is_empty(), "{check}: {report:?}");
        Ok(())
    });
    futures::future::join_all(stops).await.into_iter().collect()
}

#[tokio::test]
async fn an_http2_connection_that_goes_on_to_new_calls_does_not_hold_the_drain_for_all_of_its_timeout() -> Result<()> {
    let namespace = Namespace::new("http2").await?;
    let pod = namespace.deploy(&App::protected(&["--h2-port=8081"])).await?;
    let caller = json!({"command": ["/node", "-e", HTTP2_CALLER, pod["status"]["podIP"]], "readinessProbe": null});
    namespace.serve("caller", "node", &caller, &[1]).await?;
    tokio::time::sleep(Duration::from_secs(10)).await;
    let report = namespace.end(&pod).await?.report()?;
    println!("busy HTTP/2: {report:?}");
    ensure!(report.cut_off.is_empty() && report.stayed_busy.count == 1, "{report:?}");
    Ok(())
}
