//! What it costs a busy app to be watched. nginx and the agent share one core, and wrk has the other.
//! Throughput drifts by more than the agent costs, so the agent is paused in half the slices of one run.

use crate::{
    loopback::{self, BACKEND, Server, wrk},
    target::Target,
};
use std::time::{Duration, Instant};
use tokio::time::sleep;

const CONNECTIONS: [u32; 2] = [1_000, 10_000];
/// At this size, the 50,000 connections that an agent watches fit in its 64 MiB.
const MAX_KIB_PER_CONNECTION: f64 = 1.1;
const SETTLING: Duration = Duration::from_secs(10);
const STEADY: Duration = Duration::from_secs(20);
const SLICE: Duration = Duration::from_millis(100);
const SLICES: u32 = 800;

pub async fn measure() -> anyhow::Result<Vec<Target>> {
    let dir = tempfile::tempdir()?;
    let dir = dir.path().display().to_string();
    let backend = loopback::nginx(1, &dir, "backend.conf", BACKEND).await?;
    let mut table = String::new();
    let mut targets = Vec::new();
    let mut peaks = Vec::new();
    for connections in CONNECTIONS {
        eprintln!("watching: {connections} connections");
        let agent = loopback::agent(&dir, None).await?;
        let [millicores, without, with] = tokio::select! {
            measured = measure_under_load(&agent, &backend) => measured?,
            ended = wrk(BACKEND, connections, 150) => anyhow::bail!("wrk ended early: {ended:?}"),
        };
        let peak = agent.peak_mebibytes()?;
        table += &format!("| {connections} | {without:.0} | {with:.0} | {millicores:.1} | {peak:.1} |\n");
        peaks.push(peak);
        targets.push(Target::at_least(
            format!("Throughput with the agent over that without, at {connections} connections"),
            with / without,
            0.98,
        ));
    }
    println!(
        "\n| Connections | Requests a second, without | With the agent | Its millicores | Its peak MiB |\n|---|---|---|---|---|\n{table}"
    );
    let each = (peaks[1] - peaks[0]) * 1024.0 / f64::from(CONNECTIONS[1] - CONNECTIONS[0]);
    targets.push(Target::at_most("KiB for each busy connection that is watched", each, MAX_KIB_PER_CONNECTION));
    Ok(targets)
}

/// The agent's millicores, and the requests a second without it and with it.
async fn measure_under_load(agent: &Server, backend: &Server) -> anyhow::Result<[f64; 3]> {
    sleep(SETTLING).await;
    let before = agent.cpu_seconds()?;
    sleep(STEADY).await;
    let millicores = (agent.cpu_seconds()? - before) * 1000.0 / STEADY.as_secs_f64();

    let mut sums = [(0.0, 0.0); 2];
    for slice in 0..SLICES {
        // The agent is paused, runs, runs and is paused. In that order, a drift favours neither half.
        let runs = slice.div_ceil(2) % 2 == 1;
        let before = backend.writes()?;
        let began = Instant::now();
        agent.signal(if runs { "CONT" } else { "STOP" }).await?;
        sleep(SLICE).await;
        let (requests, seconds) = &mut sums[usize::from(runs)];
        *requests += backend.writes()? - before;
        *seconds += began.elapsed().as_secs_f64();
    }
    let [without, with] = sums.map(|(requests, seconds)| requests / seconds);
    Ok([millicores, without, with])
}
