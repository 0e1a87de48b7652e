//! What the scenarios, the benchmark and the demo share. All of it runs under
//! `e2e/cluster/cluster`, and reaches only the cluster that that started.

mod app;
pub mod cluster;
mod exits;
pub mod faults;
mod load;
mod namespace;
pub mod operator;
pub mod process;
pub mod rows;

pub use app::{App, container, restricted};
pub use exits::{Exit, has_condition};
pub use load::{Load, stream};
pub use namespace::Namespace;

use std::time::Duration;

/// Long enough for any scenario's step on a crowded machine; a wait that passes is never this long.
const PATIENCE: Duration = Duration::from_secs(240);
const POLL: Duration = Duration::from_millis(250);

/// Polls until `attempt` gives something.
pub async fn until<T>(what: &str, mut attempt: impl AsyncFnMut() -> anyhow::Result<Option<T>>) -> anyhow::Result<T> {
    let began = tokio::time::Instant::now();
    loop {
        let problem = match attempt().await {
            Ok(Some(found)) => return Ok(found),
            Ok(None) => String::new(),
            Err(error) => format!(": {error:#}"),
        };
        anyhow::ensure!(began.elapsed() < PATIENCE, "gave up waiting for {what}{problem}");
        tokio::time::sleep(POLL).await;
    }
}

/// Merges `changes` into `target`, as a JSON merge patch does.
pub fn merged(mut target: serde_json::Value, changes: &serde_json::Value) -> serde_json::Value {
    json_patch::merge(&mut target, changes);
    target
}
