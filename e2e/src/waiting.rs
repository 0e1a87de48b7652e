//! Waiting for the cluster.

use anyhow::Context;
use std::{num::NonZeroU32, time::Duration};
use tokio::time::{Instant, sleep};

/// Only a scenario that fails waits this long, even on a crowded machine.
const PATIENCE: Duration = Duration::from_secs(240);
const POLL: Duration = Duration::from_millis(250);

/// How many times slower than usual the machine is said to be.
pub fn slowness() -> anyhow::Result<u32> {
    let factor = std::env::var("LULL_PATIENCE").map_or(Ok(NonZeroU32::MIN), |factor| factor.parse());
    Ok(factor.context("LULL_PATIENCE must be a whole number from 1")?.get())
}

/// Polls until `attempt` gives something. If it never does, the error holds its last failure.
pub async fn until<T>(what: &str, mut attempt: impl AsyncFnMut() -> anyhow::Result<Option<T>>) -> anyhow::Result<T> {
    let began = Instant::now();
    let slowness = slowness()?;
    loop {
        let problem = match attempt().await {
            Ok(Some(found)) => return Ok(found),
            Ok(None) => String::new(),
            Err(error) => format!(": {error:#}"),
        };
        anyhow::ensure!(began.elapsed() < PATIENCE * slowness, "gave up waiting for {what}{problem}");
        sleep(POLL * slowness).await;
    }
}
