//! The least CPU to which the agent can be held, as it is in a Guaranteed pod, and still drain in time.

use crate::target::{Target, median};
use anyhow::Context;
use lull_e2e::{
    App, Namespace,
    rows::{self, Method, Row},
    stream,
};
use serde_json::{Value, json};

const LIMITS_MILLICORES: [u32; 6] = [10, 15, 20, 25, 50, 100];
const STOPS: usize = 3;
/// A drain is in time if the pod goes no later than with the hook that it replaces. The kubelet's loops add the rest.
const HOOK: Method = Method::Sleep(5);
const MAX_STOP_TIME_RATIO: f64 = 1.1;

fn small_app() -> App {
    App::plain(&[]).with_resources(&json!({"limits": {"cpu": "100m", "memory": "64Mi"}}))
}

pub async fn measure() -> anyhow::Result<Vec<Target>> {
    let floor = default_millicores().await?;
    let (with_hook, lost) = stop(HOOK, None).await?;
    println!("\n| The agent's limit | Seconds until the pod is gone | Lost |\n|---|---|---|");
    println!("| None: {HOOK} | {with_hook:.1} | {lost} |");
    let mut targets = Vec::new();
    for millicores in LIMITS_MILLICORES {
        let limits = json!({"cpu": format!("{millicores}m"), "memory": "64Mi"});
        let (seconds, lost) = stop(Method::Lull, Some(json!({"agent": {"resources": {"limits": limits}}}))).await?;
        println!("| {millicores}m | {seconds:.1} | {lost} |");
        if millicores == floor {
            let what = format!("A stop at the agent's floor of {floor}m, against {HOOK}");
            targets.push(Target::at_most(what, seconds / with_hook, MAX_STOP_TIME_RATIO));
            targets.push(Target::at_most("Requests lost at that floor", lost as f64, 0.0));
        }
    }
    anyhow::ensure!(!targets.is_empty(), "the agent's floor of {floor}m is not among the limits that are measured");
    Ok(targets)
}

/// What the webhook gives the agent of a small pod.
async fn default_millicores() -> anyhow::Result<u32> {
    let pod = Namespace::new("floor").await?.admit(&small_app().policy("default").pod("p")).await?;
    let limit = pod["spec"]["initContainers"][0]["resources"]["limits"]["cpu"].as_str().context("no limit")?;
    Ok(limit.trim_end_matches('m').parse()?)
}

/// The median seconds from a deletion until the pod is gone, and all the requests lost.
async fn stop(method: Method, policy: Option<Value>) -> anyhow::Result<(f64, u64)> {
    let streams = [rows::idle_pool().streams, vec![stream(5.0, 1000)]].concat();
    let row = Row { app: small_app(), streams, policy, ..rows::fresh() };
    let outcomes = futures::future::try_join_all((0..STOPS).map(|_| row.run(method))).await?;
    let seconds = median(outcomes.iter().map(|outcome| outcome.exit_time().as_secs_f64()).collect());
    Ok((seconds, outcomes.iter().map(|outcome| outcome.tally.failed).sum()))
}
