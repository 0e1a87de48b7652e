//! What it costs a busy app to be watched. nginx and the agent share one core, and wrk has the other.

use crate::{
    Target,
    loopback::{self, BACKEND, wrk},
    median,
};

const ROUNDS: usize = 5;
const SECONDS: u32 = 8;

pub async fn measure() -> anyhow::Result<Vec<Target>> {
    let dir = tempfile::tempdir()?;
    let dir = dir.path().display().to_string();
    let _backend = loopback::nginx(1, &dir, "backend.conf", BACKEND).await?;
    let (mut table, mut targets) = (String::new(), Vec::new());
    for connections in [1_000, 10_000] {
        let (mut without, mut with, mut millicores, mut resident) = (Vec::new(), Vec::new(), Vec::new(), 0.0_f64);
        for round in 0..2 * ROUNDS {
            eprintln!("watching: {connections} connections, run {} of {}", round + 1, 2 * ROUNDS);
            // Without, with, with, without: a drift then favours neither.
            if round.div_ceil(2) % 2 == 0 {
                without.push(wrk(BACKEND, connections, SECONDS).await?.0);
                continue;
            }
            let agent = loopback::agent(&dir, None).await?;
            let before = agent.cpu_seconds()?;
            with.push(wrk(BACKEND, connections, SECONDS).await?.0);
            millicores.push((agent.cpu_seconds()? - before) * 1000.0 / f64::from(SECONDS));
            resident = resident.max(agent.peak_mebibytes()?);
        }
        eprintln!("watching: requests without {without:?}, with {with:?}");
        let [without, with] = [without, with].map(|requests| median(requests) / f64::from(SECONDS));
        table += &format!("| {connections} | {without:.0} | {with:.0} | {:.1} | {resident:.1} |\n", median(millicores));
        targets.push(Target::at_least(
            format!("Throughput with the agent over that without, at {connections} connections"),
            with / without,
            0.98,
        ));
    }
    println!(
        "\n| Connections | Requests a second, without | With the agent | Its millicores | Its peak MiB |\n|---|---|---|---|---|\n{table}"
    );
    Ok(targets)
}
