//! `make demo`: one rollout without Lull and one with it, under the same load.

use lull_e2e::{
    rows::{self, Method, Outcome, Row},
    stream,
};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let fresh = rows::fresh();
    let app = fresh.app.clone().with(&json!({"spec": {"replicas": 2}}));
    let row = Row { name: "demo", app, streams: vec![stream(50.0, 20), stream(20.0, 2000)], ..fresh };
    println!("\nTwo replicas of a server that exits at once on SIGTERM. Each second it gets 50 fast requests");
    println!("and 20 that take 2 s, from clients that never retry.");

    let mut outcomes = Vec::new();
    for (title, method) in
        [("Without Lull", Method::NoHook), ("With the annotation lull.dev/policy: default", Method::Lull)]
    {
        println!("\n{title}");
        outcomes.push(row.run_telling(method, |step| println!("  {step}")).await?);
    }

    let line = |label: &str, cell: fn(&Outcome) -> String| {
        println!("{label:<32}{}", outcomes.iter().map(|outcome| format!("{:>16}", cell(outcome))).collect::<String>());
    };
    println!("\n{:32}{:>16}{:>16}", "", "Without Lull", "With Lull");
    line("Requests", |outcome| (outcome.tally.succeeded + outcome.tally.failed).to_string());
    line("Failed", |outcome| outcome.tally.failed.to_string());
    line("Pods gone after deletion, in s", |outcome| {
        outcome.exits.iter().map(|exit| format!("{:.1}", exit.took().as_secs_f64())).collect::<Vec<_>>().join(", ")
    });
    println!();
    let lost = outcomes.last().map(|with_lull| &with_lull.tally.failures).filter(|failures| !failures.is_empty());
    lost.map_or(Ok(()), |failures| anyhow::bail!("requests failed with Lull: {failures:?}"))
}
