//! Waiting for the cluster.

use std::time::Duration;
use tokio::time::{Instant, sleep};

/// Only a scenario that fails waits this long, even on a crowded machine.
const PATIENCE: Duration = Duration::from_secs(240);
const POLL: Duration = Duration::from_millis(250);

/// Polls until `attempt` gives something. If it never does, the error holds its last failure.
pub async fn until<T>(what: &str, mut attempt: impl AsyncFnMut() -> anyhow::Result<Option<T>>) -> anyhow::Result<T> {
    let began = Instant::now();
    loop {
        let problem = match attempt().await {
            Ok(Some(found)) => return Ok(found),
            Ok(None) => String::new(),
            Err(error) => format!(": {error:#}"),
        };
        anyhow::ensure!(began.elapsed() < PATIENCE, "gave up waiting for {what}{problem}");
        sleep(POLL).await;
    }
}
