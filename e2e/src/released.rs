//! What each release promised, checked against whichever operator is installed.

use crate::{cluster::REPOSITORY, operator};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;

const LATEST: Release = Release { version: "0.2.0" };
const RELEASES: [Release; 2] = [Release { version: "0.1.0" }, LATEST];

/// A release whose frozen files are in `e2e/releases`.
#[derive(Clone, Copy)]
pub struct Release {
    pub version: &'static str,
}

impl Release {
    /// The release that `make test-upgrade` has installed.
    pub fn installed() -> Result<Self> {
        let checkout = PathBuf::from(std::env::var("LULL_RELEASE").context("no release: run make test-upgrade")?);
        let release = RELEASES.into_iter().find(|release| checkout.ends_with(release.version));
        release.with_context(|| format!("{} is no known release", checkout.display()))
    }

    /// The path of one of the release's frozen files.
    pub fn path(self, file: &str) -> PathBuf {
        [REPOSITORY, "e2e/releases", self.version, file].iter().collect()
    }

    pub fn read(self, file: &str) -> Result<String> {
        std::fs::read_to_string(self.path(file)).with_context(|| format!("reading {file} of {}", self.version))
    }

    /// Some series show only once the operator has set a gate, written a status, recorded the drain and the lag of a
    /// Deployment's pod, and found a Deployment whose policy is missing.
    pub fn assert_operator_has_metrics(self, page: &str) -> Result<()> {
        assert_has_series(page, &self.read("operator-metrics.txt")?)
    }

    /// The page must be that of an agent with a proxy.
    pub fn assert_agent_has_metrics(self, page: &str) -> Result<()> {
        assert_has_series(page, &self.read("agent-metrics.txt")?)
    }

    /// Checks the release's own operator, which answers anyone.
    pub async fn assert_webhook_has_routes(self) -> Result<()> {
        self.assert_routes_answer(|route| Some(route.into())).await
    }

    /// Calls each of the release's routes on a replica's own address, at the path that `path_of` gives for it.
    async fn assert_routes_answer(self, path_of: impl Fn(&str) -> Option<String>) -> Result<()> {
        let pods = operator::pods().await?;
        for line in self.read("webhook-routes.txt")?.lines() {
            let (method, route) = line.split_once(' ').context("a route has no method")?;
            let path = path_of(route).with_context(|| format!("no webhook has the route {route}"))?;
            let (status, _) =
                operator::call_webhook(pods.first().context("no operator runs")?, &path, &["-X", method]).await?;
            // An admission route refuses a request that holds no JSON.
            let expected = if method == "POST" { 415 } else { 200 };
            ensure!(status == expected, "{line} of {} answered {status}", self.version);
        }
        Ok(())
    }
}

/// Reads a frozen file of the latest release.
pub fn read(file: &str) -> Result<String> {
    LATEST.read(file)
}

/// Checks the metrics of this checkout's operator against those of every release.
pub fn assert_operator_has_metrics(page: &str) -> Result<()> {
    RELEASES.into_iter().try_for_each(|release| release.assert_operator_has_metrics(page))
}

/// Checks the metrics of this checkout's agent, with a proxy, against those of every release.
pub fn assert_agent_has_metrics(page: &str) -> Result<()> {
    RELEASES.into_iter().try_for_each(|release| release.assert_agent_has_metrics(page))
}

/// Checks this checkout's webhook, whose routes end in a secret unless their answers tell nothing.
pub async fn assert_webhook_has_routes() -> Result<()> {
    let paths = operator::webhook_paths().await?;
    let path_of = |route: &str| match route {
        "/readyz" | "/livez" | "/ping" => Some(route.into()),
        _ => paths.iter().find(|path| path.rsplit_once('/').is_some_and(|(start, _)| start == route)).cloned(),
    };
    for release in RELEASES {
        release.assert_routes_answer(path_of).await?;
    }
    Ok(())
}

fn assert_has_series(page: &str, patterns: &str) -> Result<()> {
    for pattern in patterns.lines() {
        let mut all_series = page.lines().filter_map(|line| Some(line.rsplit_once(' ')?.0));
        ensure!(all_series.any(|series| matches_pattern(series, pattern)), "{pattern} is not in:\n{page}");
    }
    Ok(())
}

/// A `*` in the pattern stands for the rest of a label's value.
fn matches_pattern(series: &str, pattern: &str) -> bool {
    let Some((start, rest_of_pattern)) = pattern.split_once('*') else { return series == pattern };
    let after_value = series.strip_prefix(start).and_then(|rest| rest.get(rest.find('"')?..));
    after_value.is_some_and(|rest| matches_pattern(rest, rest_of_pattern))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_only_for_the_rest_of_a_labels_value() {
        let pattern = r#"lag{namespace="*",workload="deployment/*"}"#;
        for (page, is_found) in [
            (r#"lag{namespace="a",workload="deployment/web"} 1"#, true),
            (r#"lag{namespace="a",workload="Deployment.apps/web"} 1"#, false),
            (r#"lag{namespace="a",kind="b",workload="deployment/web"} 1"#, false),
            (r#"lag_total{namespace="a",workload="deployment/web"} 1"#, false),
        ] {
            assert_eq!(assert_has_series(page, pattern).is_ok(), is_found, "{page}");
        }
    }

    #[test]
    fn every_frozen_release_is_checked() {
        let entries = std::fs::read_dir(format!("{REPOSITORY}/e2e/releases")).unwrap();
        for folder in entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
            assert!(RELEASES.iter().any(|release| folder.ends_with(release.version)), "{folder:?}");
        }
    }
}
