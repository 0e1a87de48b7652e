//! How the operator talks to the API server: what it waits for, and what it tries again.

use crate::metrics::METRICS;
use anyhow::Context;
use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use futures::{Stream, StreamExt, stream};
use kube::{Api, Client, Resource, runtime::watcher};
use serde::de::DeserializeOwned;
use std::{fmt::Debug, time::Duration};

/// kube sets no limit on a call, and a connection to a server that has gone may never answer.
const CALL_LIMIT: Duration = Duration::from_secs(15);
/// Objects in each page of a listing, which is the most that is ever in memory whole.
const PAGE: u32 = 100;

/// Each runtime needs its own, since a connection is driven where it was opened.
pub fn client() -> anyhow::Result<Client> {
    Ok(Client::try_from(config()?)?)
}

/// For a library whose calls can't go through `call`. It would cut a quiet watch.
pub fn impatient_client() -> anyhow::Result<Client> {
    let mut config = config()?;
    config.read_timeout = Some(CALL_LIMIT);
    Ok(Client::try_from(config)?)
}

fn config() -> anyhow::Result<kube::Config> {
    // Never a kubeconfig: its current context may be any cluster.
    let mut config = kube::Config::incluster().context("lull-operator runs only inside a cluster")?;
    // kube's own retries of a throttled call take minutes, unseen by the caller.
    config.default_retry = false;
    Ok(config)
}

pub fn backoff() -> ExponentialBuilder {
    let delays =
        ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_max_delay(Duration::from_secs(5));
    delays.with_jitter().without_max_times()
}

pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    tokio::time::timeout(CALL_LIMIT, request).await.unwrap_or_else(|elapsed| Err(kube::Error::Service(elapsed.into())))
}

/// Makes a write, again and again for as long as a later try could succeed. `what` is a metric's label.
pub async fn write<T, F: Future<Output = kube::Result<T>>>(what: &'static str, attempt: impl Fn() -> F) {
    let passing = |error: &kube::Error| !matches!(error, kube::Error::Api(status) if status.code < 500 && ![401, 408, 429].contains(&status.code));
    let counted = || {
        METRICS.count_write(what);
        call(attempt())
    };
    match counted.retry(backoff()).when(passing).notify(|error, _| failed(what, error)).await {
        Ok(_) => {}
        // The object has gone or changed, or another replica was first.
        Err(kube::Error::Api(status)) if [404, 409].contains(&status.code) => {}
        Err(kube::Error::Api(status))
            if status
                .details
                .iter()
                .flat_map(|details| &details.causes)
                .any(|cause| cause.reason == "NamespaceTerminating") => {}
        Err(error) => failed(what, &error),
    }
}

pub fn failed(what: &str, error: &impl std::fmt::Display) {
    METRICS.api_errors.inc();
    tracing::warn!(what, "a call to the API server failed: {error:#}");
}

/// A watch that never ends. After a broken connection it goes on from where it was.
pub fn watch<K>(api: Api<K>, config: watcher::Config) -> impl Stream<Item = watcher::Event<K>> + Send
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let begin = move || watcher(api.clone(), config.clone().page_size(PAGE)).boxed();
    // kube's own backoff starts again with each listing, so it never grows while listings fail.
    stream::unfold((begin(), begin, backoff().build()), async |(mut events, begin, mut delays)| {
        loop {
            match events.next().await? {
                Ok(event) => {
                    if !matches!(event, watcher::Event::Init | watcher::Event::InitApply(_)) {
                        delays = backoff().build();
                    }
                    return Some((event, (events, begin, delays)));
                }
                Err(error) => {
                    if needs_listing(&error) {
                        events = begin();
                    }
                    failed("watch", &error);
                    tokio::time::sleep(delays.next()?).await;
                }
            }
        }
    })
}

/// kube lists again only after a 410 inside a watch. It would ask for ever for a version that is
/// refused in another way, as after etcd is restored from a backup.
fn needs_listing(error: &watcher::Error) -> bool {
    match error {
        watcher::Error::WatchError(status)
        | watcher::Error::WatchStartFailed(kube::Error::Api(status))
        | watcher::Error::WatchFailed(kube::Error::Api(status)) => status.code != 429,
        _ => false,
    }
}
