//! Answers that take their time: those that will end are waited for, and those that won't are handed over.

use crate::stop::{Stop, beside, loses, with_policy};
use anyhow::{Result, ensure};
use lull_e2e::{
    rows::{self, Method, Row},
    stream,
};
use lull_fixture::Stream;
use serde_json::json;
use std::time::Duration;

/// A drain that waits for endless streams lasts for nearly all of the default `timeout`, and so for longer than this.
const HALF_THE_TIMEOUT: Duration = Duration::from_secs(30);

async fn hands_over(row: &Row) -> Result<()> {
    let stop = Stop::clean(row).await?;
    ensure!(!stop.report.handed_over.is_empty() && stop.report.held() < HALF_THE_TIMEOUT, "{stop:?}");
    Ok(())
}

async fn waits_for_subscriptions(row: &Row) -> Result<Stop> {
    let (stop, _) = Stop::of(&with_policy(row, json!({"shutdown": {"subscriptions": "Wait"}}))).await?;
    ensure!(stop.report.handed_over.is_empty() && stop.report.held() > HALF_THE_TIMEOUT, "{stop:?}");
    Ok(stop)
}

/// Fast requests, which end the wait early, beside a request for `path` each 4 s.
fn busy_beside(name: &'static str, path: &str) -> Row {
    let long = Stream { path: path.into(), ..stream(0.25, 0) };
    Row { name, streams: vec![stream(20.0, 20), long], run_up: Duration::from_secs(45), ..rows::fresh() }
}

/// The long run-ups share one test, so that they overlap whatever the number of test threads.
#[tokio::test]
async fn endless_streams_are_handed_over_with_or_without_the_proxy_and_beside_monitors() -> Result<()> {
    let direct = rows::subscribed();
    let cut_off = async {
        let stop = waits_for_subscriptions(&direct).await?;
        ensure!(!stop.report.cut_off.is_empty(), "{stop:?}");
        Ok(())
    };
    let proxied = Row { name: "subscribed-proxy", policy: rows::pooled().policy, ..rows::subscribed() };
    let production = rows::production();
    let (direct, proxied, production) = tokio::join!(
        beside(hands_over(&direct), cut_off),
        beside(hands_over(&proxied), waits_for_subscriptions(&proxied)),
        beside(hands_over(&production), loses(&production, Method::Sleep(5))),
    );
    assert!(
        direct.is_ok() && proxied.is_ok() && production.is_ok(),
        "direct: {direct:?}\nthrough the proxy: {proxied:?}\nbeside monitors: {production:?}"
    );
    Ok(())
}

#[tokio::test]
async fn an_answer_that_trickles_for_30s_and_ends_is_waited_for() -> Result<()> {
    let row = busy_beside("trickle", "/events?count=15");
    let with_lull = async {
        let stop = Stop::clean(&row).await?;
        ensure!(stop.report.handed_over.is_empty(), "{stop:?}");
        Ok(())
    };
    beside(with_lull, loses(&row, Method::Sleep(5))).await
}

#[tokio::test]
async fn an_answer_that_pauses_for_15s_after_its_headers_is_waited_for() -> Result<()> {
    let row = busy_beside("pause", "/pause?ms=15000");
    let unlearned = async {
        let (stop, _) = Stop::of(&with_policy(&row, json!({"shutdown": {"pauses": "Ignore"}}))).await?;
        ensure!(stop.tally.failed > 0 && !stop.report.taken_for_idle.is_empty(), "{stop:?}");
        ensure!(stop.event.contains("idle"), "{stop:?}");
        Ok(())
    };
    beside(Stop::clean(&row), unlearned).await
}
