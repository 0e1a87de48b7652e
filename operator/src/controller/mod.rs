//! What the operator does with running pods. Every replica does all of it: each write is either
//! tied to the version that it was decided on, or has a name that can be created only once.

mod drain_event;
mod events;
mod gate;
mod injected;
mod missed;

use backon::{ExponentialBuilder, Retryable};
use futures::{Stream, StreamExt};
use kube::{
    Client,
    runtime::{WatchStreamExt, watcher},
};
use std::{future::ready, time::Duration};

/// Objects whose writes may be under way at once, in each watch.
const CONCURRENCY: usize = 32;

pub async fn run(client: Client) -> anyhow::Result<()> {
    tokio::select! {
        () = injected::watch(&client) => {}
        () = missed::watch(&client) => {}
    }
    anyhow::bail!("a watch ended")
}

/// The objects of a watch as they change or go, through any errors.
fn changes<K>(watch: impl Stream<Item = watcher::Result<watcher::Event<K>>> + Send) -> impl Stream<Item = K> {
    let objects = watch.default_backoff().touched_objects();
    let warn = |error: anyhow::Error| tracing::warn!("a watch failed, and is tried again: {error:#}");
    objects.filter_map(move |change| ready(change.map_err(|error| warn(error.into())).ok()))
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
