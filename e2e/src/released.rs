//! What the last release promised, checked against whichever operator is installed.

use crate::{
    cluster::{self, REPOSITORY},
    operator,
};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;

pub const VERSION: &str = "0.1.0";

/// The path of one of the release's frozen files.
pub fn path(file: &str) -> PathBuf {
    [REPOSITORY, "e2e/releases", VERSION, file].iter().collect()
}

pub fn read(file: &str) -> Result<String> {
    std::fs::read_to_string(path(file)).with_context(|| format!("reading {file}"))
}

/// Some series show only once the operator has set a gate, written a status and told of a drain.
pub fn assert_operator_has_metrics(page: &str) -> Result<()> {
    assert_has_series(page, &read("operator-metrics.txt")?)
}

/// The page must be that of an agent with a proxy.
pub fn assert_agent_has_metrics(page: &str) -> Result<()> {
    assert_has_series(page, &read("agent-metrics.txt")?)
}

fn assert_has_series(page: &str, all_series: &str) -> Result<()> {
    for series in all_series.lines() {
        ensure!(page.contains(&format!("\n{series} ")), "{series} is not in:\n{page}");
    }
    Ok(())
}

/// During an upgrade, the API server calls new replicas on the old chart's routes.
pub async fn assert_webhook_has_routes() -> Result<()> {
    let pods = operator::pods().await?;
    let address = pods.first().and_then(|pod| pod["status"]["podIP"].as_str()).context("no operator runs")?;
    for route in read("webhook-routes.txt")?.lines() {
        let (method, path) = route.split_once(' ').context("a route has no method")?;
        let url = format!("https://{address}:8443{path}");
        let curl = ["curl", "-sk", "--noproxy", "*", "-m", "20", "-o", "/dev/null", "-w", "%{http_code}"];
        let status = cluster::on_node(&[&curl[..], &["-X", method, &url]].concat(), "").await?;
        // An admission route refuses a request that holds no JSON.
        let expected = if method == "POST" { "415" } else { "200" };
        ensure!(status == expected, "{route} answered {status}");
    }
    Ok(())
}
