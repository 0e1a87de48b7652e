//! How the operator talks to the API server: what it waits for, and what it tries again.

use crate::metrics::METRICS;
use anyhow::Context;
use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use futures::{Stream, StreamExt, stream};
use kube::{Api, Client, Resource, core::Status, runtime::watcher};
use serde::de::DeserializeOwned;
use std::{
    fmt::{Debug, Display},
    time::Duration,
};

/// How many writes each controller may have under way at once.
pub const CONCURRENCY: usize = 32;
/// How many objects are in each page of a listing. No more than that are ever in memory whole.
pub const PAGE_SIZE: u32 = 100;
/// kube sets no limit on a call, and a connection to a server that has gone may never answer.
const CALL_LIMIT: Duration = Duration::from_secs(15);

/// The API server's last word on a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Written,
    /// The object has changed since it was read, or another replica created it first.
    Conflict,
    /// The object has gone, or its namespace is being deleted.
    Gone,
    /// The write was forbidden or invalid. It may pass later, once a role, a quota or an admission policy changes.
    Refused,
}

/// Each runtime needs a client of its own, since a connection is driven by the runtime that opened it.
pub fn client() -> anyhow::Result<Client> {
    Ok(Client::try_from(config()?)?)
}

/// A client for a library whose calls can't go through `call`. Its timeout would cut a quiet watch.
pub fn client_with_timeout() -> anyhow::Result<Client> {
    let mut config = config()?;
    config.read_timeout = Some(CALL_LIMIT);
    Ok(Client::try_from(config)?)
}

fn config() -> anyhow::Result<kube::Config> {
    // The operator never reads a kubeconfig, whose current context may be any cluster.
    let mut config = kube::Config::incluster().context("lull-operator runs only inside a cluster")?;
    // kube's own retries of a throttled call take minutes, and the caller can't see them.
    config.default_retry = false;
    Ok(config)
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

/// Makes a write, and repeats it for as long as the API server is away or busy. `kind` is a metric's label.
///
/// A refusal can last for days, so it is not waited out here, where it would hold up the writes to other objects.
/// The caller must try again later.
pub async fn write<T, F: Future<Output = kube::Result<T>>>(kind: &'static str, attempt: impl Fn() -> F) -> Outcome {
    let counted_attempt = || {
        METRICS.count_write(kind);
        call(attempt())
    };
    let result = counted_attempt.retry(backoff()).when(is_transient).notify(|error, _| note_failure(kind, error)).await;
    match result {
        Ok(_) => Outcome::Written,
        Err(kube::Error::Api(status)) if status.code == 409 => Outcome::Conflict,
        Err(kube::Error::Api(status)) if status.code == 404 || namespace_is_terminating(&status) => Outcome::Gone,
        Err(error) => {
            note_failure(kind, &error);
            Outcome::Refused
        }
    }
}

fn is_transient(error: &kube::Error) -> bool {
    match error {
        // A 401 passes once the kubelet has renewed the operator's token.
        kube::Error::Api(status) => matches!(status.code, 401 | 408 | 429 | 500..),
        _ => true,
    }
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

/// A watch that never ends. After a broken connection it goes on from where it was.
pub fn watch<K>(api: Api<K>, config: watcher::Config) -> impl Stream<Item = watcher::Event<K>> + Send
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let watch = Watch::new(api, config.page_size(PAGE_SIZE));
    stream::unfold(watch, async |mut watch| {
        let event = watch.next().await?;
        Some((event, watch))
    })
}

struct Watch<K> {
    api: Api<K>,
    config: watcher::Config,
    events: stream::BoxStream<'static, watcher::Result<watcher::Event<K>>>,
    /// kube's own backoff starts again with each listing, so it would never grow while listings fail.
    delays: backon::ExponentialBackoff,
}

impl<K: Resource + Clone + DeserializeOwned + Debug + Send + 'static> Watch<K> {
    fn new(api: Api<K>, config: watcher::Config) -> Self {
        let events = watcher(api.clone(), config.clone()).boxed();
        Self { api, config, events, delays: backoff().build() }
    }

    async fn next(&mut self) -> Option<watcher::Event<K>> {
        loop {
            match self.events.next().await? {
                // A listing that is under way may still fail, so it doesn't reset the delays.
                Ok(event @ (watcher::Event::Init | watcher::Event::InitApply(_))) => return Some(event),
                Ok(event) => {
                    self.delays = backoff().build();
                    return Some(event);
                }
                Err(error) => {
                    note_failure("watch", &error);
                    if needs_listing(&error) {
                        tracing::debug!(resource = self.api.resource_url(), "the watch will list its objects again");
                        self.events = watcher(self.api.clone(), self.config.clone()).boxed();
                    }
                    tokio::time::sleep(self.delays.next()?).await;
                }
            }
        }
    }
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
