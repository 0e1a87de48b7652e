//! Answers that take their time: those that will end are waited for, and those that won't are handed over.

use crate::stop::{Stop, beside, ensure_control_loses, with_policy};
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
/// No monitor calls as often as this.
const CLIENT_LIKE_PERIOD: Duration = Duration::from_secs(1);
/// Requests at this period pass for a monitor's, and must be drained all the same.
const MONITOR_LIKE_PERIOD: Duration = Duration::from_secs(4);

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

/// Fast requests, which end the wait early, beside a request for `path` after each `gap`.
fn busy_beside(name: &'static str, path: &str, gap: Duration) -> Row {
    let long = Stream { path: path.into(), ..stream(1.0 / gap.as_secs_f64(), 0) };
    Row { name, streams: vec![stream(20.0, 20), long], run_up: Duration::from_secs(45), ..rows::fresh() }
}

/// The long run-ups share one test, so that they overlap whatever the number of test threads.
#[tokio::test]
async fn a_subscription_is_handed_over_with_or_without_the_proxy_and_beside_monitors() -> Result<()> {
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
        beside(hands_over(&production), ensure_control_loses(&production, Method::Sleep(5))),
    );
    assert!(
        direct.is_ok() && proxied.is_ok() && production.is_ok(),
        "direct: {direct:?}\nthrough the proxy: {proxied:?}\nbeside monitors: {production:?}"
    );
    Ok(())
}

async fn waits_for_a_trickle(gap: Duration) -> Result<()> {
    let row = busy_beside("trickle", "/events?count=15", gap);
    let with_lull = async {
        let stop = Stop::clean(&row).await?;
        ensure!(stop.report.handed_over.is_empty(), "{stop:?}");
        Ok(())
    };
    beside(with_lull, ensure_control_loses(&row, Method::Sleep(5))).await
}

#[tokio::test]
async fn answers_that_trickle_for_30s_and_end_are_waited_for() -> Result<()> {
    waits_for_a_trickle(CLIENT_LIKE_PERIOD).await
}

#[tokio::test]
async fn answers_that_trickle_are_waited_for_when_they_are_asked_for_like_clockwork() -> Result<()> {
    waits_for_a_trickle(MONITOR_LIKE_PERIOD).await
}

async fn waits_out_a_pause(gap: Duration) -> Result<()> {
    let row = busy_beside("pause", "/pause?ms=15000", gap);
    let unlearned = async {
        let (stop, _) = Stop::of(&with_policy(&row, json!({"shutdown": {"pauses": "Ignore"}}))).await?;
        ensure!(stop.tally.failed > 0 && !stop.report.taken_for_idle.is_empty(), "{stop:?}");
        ensure!(stop.report.verdict.is_some_and(|verdict| !verdict.is_clean()), "{stop:?}");
        ensure!(stop.event.contains("idle"), "{stop:?}");
        Ok(())
    };
    beside(Stop::clean(&row), unlearned).await
}

#[tokio::test]
async fn answers_that_pause_for_15s_after_their_headers_are_waited_for() -> Result<()> {
    waits_out_a_pause(CLIENT_LIKE_PERIOD).await
}

#[tokio::test]
async fn answers_that_pause_are_waited_for_when_they_are_asked_for_like_clockwork() -> Result<()> {
    waits_out_a_pause(MONITOR_LIKE_PERIOD).await
}
