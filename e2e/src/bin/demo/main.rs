//! `make demo`: one rollout without Lull and one with it, under the same load.

mod balancer;
mod comparison;
mod local;

use comparison::{Side, compare};
use lull_e2e::{
    Exit,
    rows::{self, Method, Outcome, Row},
    stream,
};
use serde_json::json;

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
