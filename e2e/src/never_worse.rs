//! Runs a pod in a namespace that has opted in, beside the same pod in one that has not.

use crate::{Exit, Load, Namespace, stream};
use anyhow::{Context, Result, ensure};
use lull_fixture::{Connections, Stream};
use serde_json::{Value, json};
use std::{fmt::Debug, time::Duration};

/// What a scenario found with Lull, and without it.
#[derive(Debug)]
pub struct Pair<T> {
    pub with_lull: T,
    pub control: T,
}

/// Pod Security is off in both namespaces, as some of these pods have a host port.
pub async fn compare<T: Debug>(purpose: &str, scenario: impl AsyncFn(&Namespace) -> Result<T>) -> Result<Pair<T>> {
    let run = async |labels: Value| Box::pin(scenario(&Namespace::privileged(purpose, &labels).await?)).await;
    let (with_lull, control) = tokio::join!(run(json!({"lull.dev/policy": "default"})), run(json!({})));
    Ok(Pair { with_lull: with_lull.context("with Lull")?, control: control.context("the control")? })
}

impl<T> Pair<T> {
    /// Prints both times, and fails if the one with Lull is more than `seconds` longer.
    pub fn ensure_at_most_more(&self, seconds: u64, what: &str, time: impl Fn(&T) -> Duration) -> Result<()> {
        let [with_lull, control] = [&self.with_lull, &self.control].map(time);
        let figures = format!("{what}: {with_lull:.1?} with Lull, and {control:.1?} without");
        println!("{figures}");
        ensure!(with_lull <= control + Duration::from_secs(seconds), "{figures}");
        Ok(())
    }
}

/// Busy keep-alive clients of this Service.
pub fn pooled(service: &str) -> Stream {
    Stream { host: service.into(), connections: Connections::Single, ..stream(20.0, 5) }
}

/// One request that never gets an answer.
pub fn blocked(service: &str) -> Stream {
    Stream { host: service.into(), connections: Connections::Burst(1), ..stream(1.0, 3_600_000) }
}

/// Starts these streams, and returns once the first has had 8 s of answers at the rate of `pooled`.
pub async fn settled_load<'a>(namespace: &'a Namespace, streams: &[Stream]) -> Result<Load<'a>> {
    let load = Load::start(namespace, streams).await?;
    load.answered(160).await?;
    Ok(load)
}

/// Deletes a pod as `kubectl delete --grace-period` does, and returns once it has gone.
pub async fn end_within(namespace: &Namespace, pod: &Value, seconds: u64) -> Result<Exit> {
    let name = pod["metadata"]["name"].as_str().unwrap_or_default();
    namespace.kubectl(&["delete", "pod", name, "--wait=false", &format!("--grace-period={seconds}")], "").await?;
    namespace.exit_of(pod).await
}
