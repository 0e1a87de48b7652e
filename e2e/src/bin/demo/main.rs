//! `make demo`: one rollout without Lull and one with it, under the same load.

mod balancer;
mod local;

use lull_e2e::{
    Exit,
    rows::{self, Method, Outcome, Row},
    stream,
};
use serde_json::json;
use std::time::Duration;

/// One rollout.
struct Side {
    succeeded: u64,
    failed: u64,
    stops: Vec<Duration>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    if std::env::args().nth(1).as_deref() == Some("local") { local::show().await } else { on_cluster().await }
}

async fn on_cluster() -> anyhow::Result<()> {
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
        let Outcome { tally, exits } = row.run_telling(method, |step| println!("  {step}")).await?;
        outcomes.push(Side {
            succeeded: tally.succeeded,
            failed: tally.failed,
            stops: exits.iter().map(Exit::took).collect(),
        });
    }
    compare(&outcomes)
}

fn compare(sides: &[Side]) -> anyhow::Result<()> {
    let line = |label: &str, cell: fn(&Side) -> String| {
        println!("{label:<32}{}", sides.iter().map(|side| format!("{:>16}", cell(side))).collect::<String>());
    };
    println!("\n{:32}{:>16}{:>16}", "", "Without Lull", "With Lull");
    line("Requests", |side| (side.succeeded + side.failed).to_string());
    line("Failed", |side| side.failed.to_string());
    line("Seconds until each was gone", |side| {
        side.stops.iter().map(|took| format!("{:.1}", took.as_secs_f64())).collect::<Vec<_>>().join(", ")
    });
    println!();
    anyhow::ensure!(sides.last().is_some_and(|with_lull| with_lull.failed == 0), "requests failed with Lull");
    Ok(())
}
