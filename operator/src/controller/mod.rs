//! What the operator does with running pods. Every replica does all of it: each write is either
//! tied to the version that it was decided on, or has a name that can be created only once.

mod bypass;
mod drain_event;
mod events;
mod gate;
mod injected;
mod missed;

use backon::{ExponentialBuilder, Retryable};
use kube::Client;
use std::time::Duration;

/// Objects whose writes may be under way at once, in each watch.
const CONCURRENCY: usize = 32;

pub async fn run(client: Client) -> anyhow::Result<()> {
    let events = events::Events::new(&client);
    tokio::select! {
        () = injected::watch(&client, &events) => {}
        () = missed::watch(&client, &events) => {}
        () = bypass::watch(&client, &events) => {}
    }
    anyhow::bail!("a watch ended")
}

/// Makes a write, again and again for as long as a later try could succeed.
async fn write<T, F: Future<Output = kube::Result<T>>>(what: &str, attempt: impl FnMut() -> F) {
    let backoff =
        ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_max_delay(Duration::from_secs(30));
    let passing = |error: &kube::Error| !matches!(error, kube::Error::Api(status) if status.code < 500 && ![401, 408, 429].contains(&status.code));
    let written = attempt
        .retry(backoff.with_jitter().without_max_times())
        .when(passing)
        .notify(|error, _| tracing::warn!("{what} failed, and is tried again: {error}"))
        .await;
    match written {
        Ok(_) => {}
        // The object has gone or changed, or another replica was first.
        Err(kube::Error::Api(status)) if [404, 409].contains(&status.code) => {}
        Err(kube::Error::Api(status))
            if status
                .details
                .iter()
                .flat_map(|details| &details.causes)
                .any(|cause| cause.reason == "NamespaceTerminating") => {}
        Err(error) => tracing::warn!("{what} failed: {error}"),
    }
}
