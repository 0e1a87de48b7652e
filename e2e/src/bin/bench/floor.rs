//! The least CPU to which the agent can be held, as it is in a Guaranteed pod, and still drain in time.

use crate::target::{Target, median};
use anyhow::Context;
use lull_e2e::{
    App, Namespace,
    rows::{self, Method, Row},
    stream,
};
use serde_json::json;

const LIMITS_MILLICORES: [u32; 6] = [10, 15, 20, 25, 50, UNHINDERED];
const UNHINDERED: u32 = 100;
const STOPS: usize = 3;
/// A drain is in time if it takes at most this much longer than an unhindered one.
const MOST_RATIO: f64 = 1.5;

fn small_app() -> App {
    App::plain(&[]).with_resources(&json!({"limits": {"cpu": "100m", "memory": "64Mi"}}))
}

pub async fn measure() -> anyhow::Result<[Target; 2]> {
    let floor = default_millicores().await?;
    let mut stops = Vec::new();
    println!("\n| The agent's limit | Seconds until the pod is gone | Lost |\n|---|---|---|");
    for millicores in LIMITS_MILLICORES {
        let (seconds, lost) = stop_with(millicores).await?;
        println!("| {millicores}m | {seconds:.1} | {lost} |");
        stops.push((millicores, seconds, lost));
    }
    let at = |wanted: u32| stops.iter().find(|(limit, ..)| *limit == wanted).context("the floor was not measured");
    let (_, seconds, lost) = *at(floor)?;
    let ratio = seconds / at(UNHINDERED)?.1;
    Ok([
        Target::at_most(
            format!("A stop at the agent's floor of {floor}m, against one at {UNHINDERED}m"),
            ratio,
            MOST_RATIO,
        ),
        Target::at_most("Requests lost at that floor", lost as f64, 0.0),
    ])
}

/// What the webhook gives the agent of a small pod.
async fn default_millicores() -> anyhow::Result<u32> {
    let pod = Namespace::new("floor").await?.admit(&small_app().policy("default").pod("p")).await?;
    let limit = pod["spec"]["initContainers"][0]["resources"]["limits"]["cpu"].as_str().context("no limit")?;
    Ok(limit.trim_end_matches('m').parse()?)
}

/// The median seconds from a deletion until the pod is gone, and all the requests lost.
async fn stop_with(millicores: u32) -> anyhow::Result<(f64, u64)> {
    let limits = json!({"cpu": format!("{millicores}m"), "memory": "64Mi"});
    let row = Row {
        app: small_app(),
        streams: [rows::idle_pool().streams, vec![stream(5.0, 1000)]].concat(),
        policy: Some(json!({"agent": {"resources": {"limits": limits}}})),
        ..rows::fresh()
    };
    let outcomes = futures::future::try_join_all((0..STOPS).map(|_| row.run(Method::Lull))).await?;
    let seconds = median(outcomes.iter().map(|outcome| outcome.exit_time().as_secs_f64()).collect());
    Ok((seconds, outcomes.iter().map(|outcome| outcome.tally.failed).sum()))
}
