//! A workload's later stops under the default policy. `make bench` times them beside `sleep 5`.

#![cfg(test)]

use anyhow::{Context, Result, ensure};
use lull_e2e::{
    App, Load, Namespace,
    history::{Judged, Series, record_of},
    protocols::{self, Manner, Protocol, Server},
    rows::{self, Row},
    stream,
};
use lull_fixture::{Connections, Stream};
use lull_plan::{ThinEvidence, WaitEnd};
use serde_json::json;
use std::time::Duration;
use tokio::time::sleep;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn graceful(name: &'static str, protocol: Protocol) -> Row {
    protocols::row(name, Server::Go, protocol, Manner::Graceful)
}

async fn first_stops<const COUNT: usize>(row: &Row) -> Result<[Judged; COUNT]> {
    let namespace = Namespace::new(row.name).await?;
    protocols::add_certificate(&namespace).await?;
    let mut series = Series::start(&namespace, row).await?;
    let mut stops = Vec::new();
    for _ in 0..COUNT {
        let stop = series.stop().await?;
        println!("{}: {} failed, gone after {:.1?}: {}", row.name, stop.failed, stop.exit.took(), stop.record.message);
        stops.push(stop);
    }
    stops.try_into().ok().context("too few stops")
}

/// The first stop waits in vain and is no Warning. The second goes by it.
async fn learns_not_to_wait(row: Row) -> Result<()> {
    let [first, second] = first_stops(&row).await?;
    for stop in [&first, &second] {
        ensure!(stop.failed == 0 && stop.record.outcome == "Drained", "{:?}", stop.record);
    }
    ensure!(first.record.held_ms >= 30_000 && !first.record.waited_in_vain_for.is_empty(), "{:?}", first.record);
    ensure!(second.record.held_ms < 10_000 && !second.record.shortcuts.is_empty(), "{:?}", second.record);
    Ok(())
}

#[tokio::test]
async fn a_pool_of_a_graceful_app_is_waited_for_once() -> Result<()> {
    learns_not_to_wait(graceful("pool", Protocol::Pooled)).await
}

#[tokio::test]
async fn a_grpc_channel_is_waited_for_once() -> Result<()> {
    learns_not_to_wait(graceful("grpc", Protocol::Grpc)).await
}

#[tokio::test]
async fn web_sockets_are_waited_for_once() -> Result<()> {
    learns_not_to_wait(graceful("sockets", Protocol::WebSocket)).await
}

#[tokio::test]
async fn long_polls_that_the_app_answers_on_sigterm_are_waited_for_once() -> Result<()> {
    learns_not_to_wait(Row { run_up: seconds(15), ..graceful("polls", Protocol::LongPoll) }).await
}

#[tokio::test]
async fn a_balancer_that_goes_by_the_apps_health_page_is_waited_for_once() -> Result<()> {
    let row = graceful("announced", Protocol::Fresh);
    learns_not_to_wait(Row {
        app: row.app.clone().with_container(&json!({"args": ["--graceful", "--announce=8s"]})),
        streams: vec![Stream { host: "app-pods".into(), ..stream(30.0, 20) }],
        caller: protocols::go_caller(&["-checks"]),
        ..row
    })
    .await
}

#[tokio::test]
async fn a_slow_call_that_http2_or_tls_hides_is_never_told_as_drained() -> Result<()> {
    let cut = async |protocol, others: Vec<Stream>| {
        let row = protocols::row("hidden", Server::Go, protocol, Manner::Blunt);
        let slow = Stream { connections: Connections::Pooled, ..stream(0.3, 45_000) };
        let [stop] = first_stops(&Row { streams: [others, vec![slow, stream(5.0, 0)]].concat(), ..row }).await?;
        ensure!(stop.failed > 0, "nothing was lost, so the scenario proves nothing");
        ensure!(
            stop.record.outcome == "DrainCutShort" && stop.record.message.contains("SIGTERM."),
            "{:?}",
            stop.record
        );
        Ok(())
    };
    let short = vec![Stream { connections: Connections::Pooled, ..stream(20.0, 20) }];
    tokio::try_join!(cut(Protocol::Grpc, short), cut(Protocol::Tls, Vec::new())).map(drop)
}

#[tokio::test]
async fn a_pod_that_has_had_no_traffic_waits_for_the_lag_that_its_sibling_saw() -> Result<()> {
    let lost_after_a_lag = async |history: &str| {
        let namespace = Namespace::new("young").await?;
        namespace.set_policy("default", &json!({"history": history})).await?;
        namespace.deploy(&App::protected(&[])).await?;
        let lagging = Stream { lag: Some(seconds(10)), ..rows::lagged(stream(20.0, 20)) };
        let load = Load::start(&namespace, &[lagging]).await?;
        load.answered(200).await?;
        record_of(&namespace, &namespace.roll().await?[0]).await?;
        ensure!(load.tally().await?.failed == 0, "the first stop lost requests");

        // The balancer hears of the next pod only 10 s after it is Ready, and so 8 s or so into its stop.
        let second = namespace.app_pods().remove(0);
        let (_, young) = tokio::try_join!(namespace.roll(), async {
            namespace.pod_when(&second, "its deletion", |pod| !pod["metadata"]["deletionTimestamp"].is_null()).await?;
            sleep(seconds(2)).await;
            namespace.end(&namespace.app_pods().remove(0)).await
        })?;
        sleep(seconds(12)).await;
        anyhow::Ok((load.stop().await?.failed, young.report()?))
    };
    let ((lost, report), (lost_without, _)) = tokio::try_join!(lost_after_a_lag("Use"), lost_after_a_lag("Ignore"))?;
    ensure!(lost == 0 && report.held() > seconds(8), "{lost} lost: {report:?}");
    ensure!(report.thin_evidence != Some(ThinEvidence::NoTraffic), "{report:?}");
    ensure!(lost_without > 0, "the control lost nothing, so the scenario proves nothing");
    Ok(())
}

#[tokio::test]
async fn prompt_stops_do_not_cut_short_a_later_lag() -> Result<()> {
    let namespace = Namespace::new("later-lag").await?;
    let mut series = Series::start(&namespace, &rows::fresh()).await?;
    for _ in 0..2 {
        ensure!(series.stop().await?.record.lag_ms < Some(5000));
    }
    series.load.add(&[Stream { lag: Some(seconds(14)), ..rows::lagged(stream(10.0, 20)) }]).await?;
    let Judged { failed, record, exit, .. } = series.stop().await?;
    ensure!(
        failed == 0 && record.lag_ms > Some(13_000) && exit.report()?.wait_ended == Some(WaitEnd::Lull),
        "{record:?}"
    );
    Ok(())
}

#[tokio::test]
async fn node_as_pid_1_sits_out_a_long_grace_period_once_and_the_cure_works() -> Result<()> {
    let node = App::protected(&[]).with_container(&json!({"image": "localhost/node:test", "args": ["--no-handler"]}));
    let namespace = Namespace::new("pid-1").await?;
    let first = namespace.end(&namespace.deploy(&node).await?).await?;
    let event = namespace.event("KilledAfterDrain").await?;
    ensure!(
        first.took() > seconds(100) && event.contains("shareProcessNamespace") && !event.contains("shell"),
        "{event}"
    );
    let record = record_of(&namespace, &first).await?;
    ensure!(record.killed && record.verdict.is_some_and(|verdict| verdict.exit > seconds(100)), "{record:?}");

    let admitted = namespace.admit(&node.pod("alone")).await?;
    ensure!(admitted["spec"]["terminationGracePeriodSeconds"] == 125, "a pod of no workload has no history");
    sleep(seconds(2)).await;
    let later = async {
        namespace.kubectl(&["scale", "deployment/app", "--replicas=2"], "").await?;
        namespace.ready_pods(2).await?;
        let pod = namespace.app_pods().into_iter().max_by_key(|pod| pod["metadata"]["creationTimestamp"].to_string());
        namespace.end(&pod.context("no pod")?).await
    };
    let stop_of = async |app: App| {
        let namespace = Namespace::new("pid-1").await?;
        namespace.end(&namespace.deploy(&app).await?).await
    };
    let cured = node.clone().with_pod(&json!({"shareProcessNamespace": true}));
    let (later, control, cured) = tokio::try_join!(later, stop_of(node.clone().policy("none")), stop_of(cured))?;
    println!(
        "first {:.1?}, later {:.1?}, without Lull {:.1?}, cured {:.1?}",
        first.took(),
        later.took(),
        control.took(),
        cured.took()
    );
    ensure!(later.took() <= control.took() + seconds(10) && cured.exit_code("app") == Some(143));
    Ok(())
}
