//! The calls that a gRPC client with no retries loses to GOAWAYs: of a plain server that stops, and of the proxy.

use crate::{
    loopback::{self, BACKEND, Server},
    target::Target,
};
use lull_e2e::cluster::{self, REPOSITORY};
use lull_plan::names::OUT_OF_SERVICE_FILE;
use std::collections::BTreeMap;

const PROXY: u16 = 18081;
const SECONDS: &str = "120";

type Counts = BTreeMap<String, f64>;

pub async fn measure() -> anyhow::Result<[Target; 2]> {
    eprintln!("goaways: three clients, for {SECONDS} s each");
    let server = Server::start(1, &script("restart", BACKEND)?, BACKEND).await?;
    let plain = call(BACKEND, "0").await?;
    drop(server);

    // A pod that is out of service sheds each connection, as one that stops does.
    let dir = tempfile::tempdir()?;
    std::fs::write(dir.path().join(OUT_OF_SERVICE_FILE), "true")?;
    let _server = Server::start(1, &script("serve", BACKEND)?, BACKEND).await?;
    let _agent = loopback::agent(&dir.path().display().to_string(), Some(PROXY)).await?;
    let proxied = call(PROXY, "0").await?;
    let with_retries = call(PROXY, "1").await?;

    let count = |counts: &Counts, what: &str| counts.get(what).copied().unwrap_or_default();
    println!("\n| GOAWAYs of | Moves | Calls that raced one | Other failures |\n|---|---|---|---|");
    for (name, counts) in [("A plain server", &plain), ("Lull", &proxied), ("Lull, to a stock client", &with_retries)] {
        let [moves, raced, others] = ["moves", "raced", "failed otherwise"].map(|what| count(counts, what));
        println!("| {name} | {moves} | {raced} | {others} |");
    }
    // Without retries a loss is too rare for a bound.
    let lost = count(&with_retries, "raced") + count(&with_retries, "failed otherwise");
    Ok([
        Target::at_most("gRPC calls that a stock client lost to the proxy's GOAWAYs", lost, 0.0),
        // A client that was never moved had nothing to lose.
        Target::at_least("Times that the proxy moved that client", count(&with_retries, "moves"), 1.0),
    ])
}

fn script(mode: &str, port: u16) -> anyhow::Result<Vec<String>> {
    let python = format!("{}/bin/python", std::env::var("LULL_FRAMEWORKS")?);
    Ok(vec![python, format!("{REPOSITORY}/e2e/apps/goaways.py"), mode.into(), port.to_string()])
}

async fn call(port: u16, retries: &str) -> anyhow::Result<Counts> {
    let command = script("call", port)?;
    let words = Vec::from_iter(command.iter().map(String::as_str).chain([SECONDS, retries]));
    Ok(serde_json::from_str(&cluster::run(&words, "").await?.stdout)?)
}
