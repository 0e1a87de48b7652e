//! Single calls to the API server, their time limit, and what their answers mean.

use crate::metrics::METRICS;
use anyhow::Context;
use backon::ExponentialBuilder;
use kube::{Client, core::Status};
use std::{fmt::Display, time::Duration};

/// kube sets no limit on a call, and a connection to a server that has gone may never answer.
const CALL_LIMIT: Duration = Duration::from_secs(15);

/// What became of one try of a write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// The object has changed since it was read, or another replica created it first.
    Conflict,
    /// The object has gone, or its namespace is being deleted.
    Gone,
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The write was forbidden or invalid, which lasts until a role, a quota or an admission policy changes.
    /// Otherwise the API server was away or busy.
    pub is_refusal: bool,
    pub message: String,
}

/// Each runtime needs a client of its own, since a connection is driven by the runtime that opened it.
pub fn client() -> anyhow::Result<Client> {
    // The operator never reads a kubeconfig, whose current context may be any cluster.
    let mut config = kube::Config::incluster().context("lull-operator runs only inside a cluster")?;
    // kube's own retries of a throttled call take minutes, and the caller can't see them.
    config.default_retry = false;
    Ok(Client::try_from(config)?)
}

/// The delays between the tries of a call that failed. They never run out.
pub fn backoff() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(200))
        .with_max_delay(Duration::from_secs(5))
        .with_jitter()
        .without_max_times()
}

/// Makes one call, within a time limit.
pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    match tokio::time::timeout(CALL_LIMIT, request).await {
        Ok(result) => result,
        Err(elapsed) => Err(kube::Error::Service(elapsed.into())),
    }
}

/// Tries a write once, and counts it under `kind`. Only the work queue tries one again.
pub async fn write<T>(kind: &'static str, request: impl Future<Output = kube::Result<T>>) -> Outcome {
    METRICS.count_write(kind);
    let error = match call(request).await {
        Ok(_) => return Outcome::Done,
        Err(kube::Error::Api(status)) if status.code == 409 => return Outcome::Conflict,
        Err(kube::Error::Api(status)) if status.code == 404 || namespace_is_terminating(&status) => {
            return Outcome::Gone;
        }
        Err(error) => error,
    };
    note_failure(kind, &error);
    Outcome::Failed(match error {
        // A 401 passes once the kubelet has renewed the operator's token.
        kube::Error::Api(status) => {
            Failure { is_refusal: !matches!(status.code, 401 | 408 | 429 | 500..), message: status.message }
        }
        _ => Failure { is_refusal: false, message: "the API server did not answer".into() },
    })
}

fn namespace_is_terminating(status: &Status) -> bool {
    let Some(details) = &status.details else { return false };
    details.causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
}

/// Logs and counts a call that failed.
pub fn note_failure(what: &str, error: &impl Display) {
    METRICS.api_errors.inc();
    tracing::warn!(what, "a call to the API server failed: {error:#}");
}
