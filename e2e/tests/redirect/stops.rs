//! Stops that the proxy could make longer, or worse.

use crate::{PROXIED, blunt, deploy, namespace};
use anyhow::{Result, ensure};
use futures::future::try_join_all;
use lull_e2e::{
    Load, history,
    protocols::{self, Protocol, Server},
    stream,
};
use lull_fixture::{Connections, Stream};
use lull_plan::{Report, WaitEnd};
use std::time::Duration;
use tokio::time::sleep;

#[tokio::test]
async fn the_kubelets_probes_of_every_kind_are_no_traffic() -> Result<()> {
    // These are probed by HTTP, HTTPS, TCP and gRPC.
    let kinds = [Protocol::Pooled, Protocol::Tls, Protocol::Http2].map(|protocol| (Server::Node, protocol));
    let stops = kinds.into_iter().chain([(Server::Go, Protocol::Grpc)]).map(async |(server, protocol)| {
        let namespace = namespace("probed").await?;
        protocols::add_certificate(&namespace).await?;
        let pod = deploy(&namespace, &blunt(server, protocol).app.policy(PROXIED)).await?;
        sleep(Duration::from_secs(15)).await;
        let report = namespace.end(&pod).await?.report()?;
        let is_clean = report.verdict.is_some_and(|verdict| verdict.is_clean());
        ensure!(report.wait_ended == Some(WaitEnd::NoTraffic) && is_clean, "{protocol:?}: {report:?}");
        Ok(())
    });
    try_join_all(stops).await.map(drop)
}

async fn stop_beside_an_idle_tls_pool(policy: &str) -> Result<Report> {
    let namespace = namespace("tls-pool").await?;
    protocols::add_certificate(&namespace).await?;
    let row = blunt(Server::Go, Protocol::Tls);
    let pod = deploy(&namespace, &row.app.policy(policy)).await?;
    // A free pool may open a spare connection and never use it, which holds a pod with the proxy or without.
    let pool = vec![Stream { connections: Connections::Single, ..stream(6.0, 20) }; 5];
    let load = Load::start_with(&namespace, &pool, &row.caller).await?;
    load.answered(300).await?;
    // The caller sends nothing more, and keeps its connections.
    load.stop().await?;
    sleep(Duration::from_secs(5)).await;
    namespace.end(&pod).await?.report()
}

#[tokio::test]
async fn an_idle_tls_pool_holds_a_pod_no_longer_than_without_the_proxy() -> Result<()> {
    let (with, without) =
        tokio::try_join!(stop_beside_an_idle_tls_pool(PROXIED), stop_beside_an_idle_tls_pool("default"))?;
    println!("held for {:.1?} with the proxy, and {:.1?} without", with.held(), without.held());
    ensure!(with.cut_off.is_empty() && with.held() <= without.held() + Duration::from_secs(2), "{with:?}");
    Ok(())
}

#[tokio::test]
async fn websockets_of_a_blunt_app_are_closed_politely_and_sooner_once_a_stop_has_shown_that_they_stay() -> Result<()> {
    let namespace = namespace("websockets").await?;
    let row = blunt(Server::Go, Protocol::WebSocket);
    deploy(&namespace, &row.app.policy(PROXIED)).await?;
    let load = Load::start_with(&namespace, &row.streams, &row.caller).await?;
    let mut held = Vec::new();
    for _ in 0..2 {
        load.answered(100).await?;
        let stop = history::record_of(&namespace, &namespace.roll().await?[0]).await?;
        println!("{}", stop.message);
        ensure!(stop.outcome == "Drained" && stop.verdict.is_some_and(|it| it.closed_streams == 10), "{stop:?}");
        held.push(stop.held_ms);
    }
    let tally = load.tally().await?;
    ensure!(tally.failed == 0 && held[1] < held[0] / 2, "{held:?} {tally:?}");
    Ok(())
}
