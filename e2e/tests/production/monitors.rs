//! Callers that never stop: monitors, which are not waited for, and the clients that they resemble, which are.

use crate::stop::{Stop, beside, ensure_control_loses, with_policy};
use anyhow::{Result, ensure};
use lull_e2e::{
    App,
    rows::{self, Method, Row},
    stream,
};
use lull_fixture::{Connections, Stream};
use lull_plan::{CallerClass, WaitEnd};
use serde_json::json;
use std::time::Duration;

async fn is_not_held_by_its_monitors(row: Row) -> Result<()> {
    let recognised = async {
        let stop = Stop::clean(&row).await?;
        let passed_over = stop.report.passed_over.to_string();
        let is_named = |address: &String| passed_over.contains(&format!("monitor {address} on port 8080"));
        ensure!(stop.monitors.iter().all(is_named), "{stop:?}");
        Ok(())
    };
    let taken_for_traffic = async {
        let (stop, _) = Stop::of(&with_policy(&row, json!({"monitors": "Traffic"}))).await?;
        ensure!(stop.report.wait_ended == Some(WaitEnd::MaxWait), "{stop:?}");
        ensure!(stop.monitors.iter().any(|address| stop.event.contains(address)), "{stop:?}");
        Ok(())
    };
    beside(recognised, taken_for_traffic).await
}

#[tokio::test]
async fn prometheus_does_not_hold_the_pod() -> Result<()> {
    is_not_held_by_its_monitors(rows::scraped()).await
}

#[tokio::test]
async fn haproxys_health_checks_do_not_hold_the_pod() -> Result<()> {
    is_not_held_by_its_monitors(rows::health_checked()).await
}

#[tokio::test]
async fn prometheus_does_not_hold_the_pod_when_it_goes_round_the_proxy() -> Result<()> {
    let row = Row { name: "scraped-proxy", ..rows::scraped() };
    is_not_held_by_its_monitors(with_policy(&row, json!({"proxy": [{"port": "http"}]}))).await
}

#[tokio::test]
async fn a_regular_caller_that_is_the_pods_only_one_loses_nothing() -> Result<()> {
    // Two of its calls come after the 5 s that a pod waits when it passes over a monitor.
    let caller = Stream { lag: Some(Duration::from_secs(12)), ..rows::lagged(stream(1.0 / 3.0, 20)) };
    let row = Row { name: "regular", streams: vec![caller], run_up: Duration::from_secs(30), ..rows::fresh() };
    let with_lull = async {
        let (stop, _) = Stop::of(&row).await?;
        ensure!(stop.tally.failed == 0, "{stop:?}");
        Ok(())
    };
    beside(with_lull, ensure_control_loses(&row, Method::Sleep(5))).await
}

#[tokio::test]
async fn a_pinned_client_holds_a_first_stop_unless_the_app_is_said_to_drain() -> Result<()> {
    let row = Row {
        name: "pinned",
        app: App::plain(&["--drains"]),
        // A pool would grow whenever the node stalls, and its new connections could take all the traffic away.
        streams: vec![Stream { connections: Connections::Single, ..stream(20.0, 20) }],
        run_up: Duration::from_secs(30),
        ..rows::fresh()
    };
    let by_default = async {
        let (stop, _) = Stop::of(&row).await?;
        let holder = stop.report.held_by.map(|caller| (caller.class, caller.port));
        ensure!(stop.report.wait_ended == Some(WaitEnd::MaxWait), "{stop:?}");
        ensure!(holder == Some((CallerClass::Pinned, 8080)), "{stop:?}");
        ensure!(stop.tally.failed == 0 && stop.event.contains("No request was lost"), "{stop:?}");
        ensure!(!stop.event.to_lowercase().contains("raise shutdown.maxwait"), "{stop:?}");
        Ok(())
    };
    let app_drains = async {
        let (stop, _) = Stop::of(&with_policy(&row, json!({"shutdown": {"appDrains": true}}))).await?;
        ensure!(stop.tally.failed == 0 && stop.report.wait_ended != Some(WaitEnd::MaxWait), "{stop:?}");
        ensure!(stop.report.passed_over.to_string().contains("keep-alive client"), "{stop:?}");
        ensure!(!stop.event.contains("had no traffic"), "{stop:?}");
        Ok(())
    };
    beside(app_drains, by_default).await
}
