//! `make demo`: the same rollout under the same load, with no hook, with a sleep and with Lull.

mod balancer;
mod comparison;
mod local;

use comparison::{Side, compare};
use futures::{StreamExt, TryStreamExt, future::select_all};
use lull_e2e::{
    Exit, generator,
    rows::{self, Method, Outcome, Row},
    slowness, stream,
};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let show = async {
        match std::env::args().nth(1).as_deref() {
            Some("local") => local::show().await,
            image => run_on_cluster(image.unwrap_or("localhost/fixture:test")).await,
        }
    };
    let mut signals =
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
    // Dropping the rollouts deletes their namespaces, which may be on a cluster of the user's.
    tokio::select! {
        shown = show => shown,
        _ = select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))) => anyhow::bail!("interrupted"),
    }
}

async fn run_on_cluster(image: &str) -> anyhow::Result<()> {
    let fresh = rows::fresh();
    let app = fresh.app.clone().with_replicas(2).with_container(&json!({"image": image}));
    let mut caller = json!({"spec": {"containers": [generator()]}});
    caller["spec"]["containers"][0]["image"] = json!(image);
    let slowness = slowness()?;
    let [fast, slow] = [20.0, 3.0].map(|per_second| per_second / f64::from(slowness));
    let row = Row { name: "lull-demo", app, caller, streams: vec![stream(fast, 20), stream(slow, 8000)], ..fresh };
    println!("\nThree copies of a Deployment whose server exits at once on SIGTERM. Each second each gets {fast} fast");
    println!("requests and {slow} that take 8 s, from clients that never retry.\n");

    let columns = [("No hook", Method::NoHook), ("sleep 5", Method::Sleep(5)), ("Lull", Method::Lull)];
    let at_once = if slowness > 1 { 1 } else { columns.len() };
    let sides = futures::stream::iter(columns).map(async |(title, method)| {
        let Outcome { tally, exits } = row.run_with_progress(method, |step| println!("{title:>9}: {step}")).await?;
        if method == Method::Lull && tally.failed > 0 {
            println!("{title:>9}: these failed: {:?}", tally.failures);
        }
        let stops = exits.iter().map(Exit::took).collect();
        anyhow::Ok(Side { title, succeeded: tally.succeeded, failed: tally.failed, stops })
    });
    compare(&sides.buffered(at_once).try_collect::<Vec<_>>().await?)
}
