//! `mode: Observe` beside the same pod without Lull: how much later it is gone, and how near its count is to its clients'.
//! Also how soon the off switch works.

use crate::target::{Target, median};
use anyhow::Context;
use lull_e2e::{
    App, Namespace,
    rows::{self, Method, Outcome, Row},
    stream,
};
use lull_fixture::{Connections, Stream};
use serde_json::json;
use tokio::time::Instant;

const STOPS: usize = 5;
const MOST_SECONDS_TO_SWITCH: f64 = 10.0;
const MOST_SECONDS_LATER: f64 = 1.0;
/// A request that is sent to a pod that has gone reaches no agent, so a count can only be a lower bound.
const LEAST_SHARE_COUNTED: f64 = 0.9;

pub async fn measure() -> anyhow::Result<Vec<Target>> {
    let pooled = Stream { connections: Connections::Pooled, ..stream(30.0, 600) };
    let cases = [
        ("requests of 3 s, no hook", Method::NoHook, App::plain(&[]), stream(20.0, 3000)),
        ("requests of 8 s, sleep 5", Method::Sleep(5), App::plain(&[]), stream(10.0, 8000)),
        ("a pool, sleep 5", Method::Sleep(5), App::plain(&[]), pooled),
        ("a graceful app, sleep 5", Method::Sleep(5), App::plain(&["--drains"]), stream(10.0, 8000)),
    ];
    println!(
        "\n| Pod | Seconds until gone: without Lull | Observed | Requests failed | Counted |\n|---|---|---|---|---|"
    );
    let mut targets = Vec::new();
    for (name, hook, app, stream) in cases {
        let policy = Some(json!({"mode": "Observe"}));
        let row = Row { app: hook.apply_to(app), streams: vec![stream], policy, ..rows::fresh() };
        let (mut observed, mut control) = (Vec::new(), Vec::new());
        for _ in 0..STOPS {
            let pair = tokio::try_join!(row.run(Method::Lull), row.run(Method::NoHook))?;
            observed.push(pair.0);
            control.push(pair.1);
        }
        let seconds = |stops: &[Outcome]| median(stops.iter().map(|stop| stop.exit_time().as_secs_f64()).collect());
        let (with, without) = (seconds(&observed), seconds(&control));
        let failed: u64 = observed.iter().map(|stop| stop.tally.failed).sum();
        let counted = observed.iter().map(count).sum::<anyhow::Result<u64>>()?;
        println!("| {name} | {without:.1} | {with:.1} | {failed} | {counted} |");
        targets.push(Target::at_most(
            format!("Observed, {name}: seconds later gone"),
            with - without,
            MOST_SECONDS_LATER,
        ));
        targets.push(Target::at_most(
            format!("Observed, {name}: requests counted that did not fail"),
            counted.saturating_sub(failed) as f64,
            0.0,
        ));
        if failed > 0 {
            let what = format!("Observed, {name}: share of failed requests counted");
            targets.push(Target::at_least(what, counted as f64 / failed as f64, LEAST_SHARE_COUNTED));
        }
    }
    targets.push(Target::at_most(
        "Seconds until enabled: false has reached ten running agents",
        switch_off().await?,
        MOST_SECONDS_TO_SWITCH,
    ));
    Ok(targets)
}

async fn switch_off() -> anyhow::Result<f64> {
    let namespace = Namespace::new("switch").await?;
    namespace.set_policy("default", &json!({})).await?;
    namespace.deploy(&App::protected(&[]).with_replicas(10)).await?;
    let began = Instant::now();
    namespace.apply_policy("default", &json!({"enabled": false})).await?;
    for pod in namespace.app_pods() {
        namespace.agent_when(&pod, "the brief", |status| status["observing"] == true).await?;
    }
    Ok(began.elapsed().as_secs_f64())
}

fn count(stop: &Outcome) -> anyhow::Result<u64> {
    let report = stop.exits.first().context("no pod ended")?.report()?;
    Ok(report.verdict.context("the stop has no verdict")?.lost().into())
}
