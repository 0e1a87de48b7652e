//! Watches that outlast any fault of the API server.

use super::calls::{backoff, note_failure};
use backon::BackoffBuilder;
use futures::{Stream, StreamExt, stream};
use kube::{Api, Resource, runtime::watcher};
use serde::de::DeserializeOwned;
use std::{fmt::Debug, future::ready};

/// How many objects are in each page of a listing. No more than that are ever in memory whole.
pub const PAGE_SIZE: u32 = 100;

/// Selects the one object of this name.
pub fn named(name: &str) -> watcher::Config {
    watcher::Config::default().fields(&format!("metadata.name={name}"))
}

/// A watch that never ends. After a broken connection it goes on from where it was.
pub fn watch<K>(api: Api<K>, config: watcher::Config) -> impl Stream<Item = watcher::Event<K>> + Send
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    watch_with_failures(api, config).filter_map(|event| ready(event.ok()))
}

/// The watch has failed, and will be tried again within 10 s.
pub struct WatchFailed;

/// Like `watch`, for a caller that must know when it is out of date.
pub fn watch_with_failures<K>(
    api: Api<K>,
    config: watcher::Config,
) -> impl Stream<Item = Result<watcher::Event<K>, WatchFailed>> + Send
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
    has_just_failed: bool,
}

impl<K: Resource + Clone + DeserializeOwned + Debug + Send + 'static> Watch<K> {
    fn new(api: Api<K>, config: watcher::Config) -> Self {
        let events = watcher(api.clone(), config.clone()).boxed();
        Self { api, config, events, delays: backoff().build(), has_just_failed: false }
    }

    async fn next(&mut self) -> Option<Result<watcher::Event<K>, WatchFailed>> {
        if std::mem::take(&mut self.has_just_failed) {
            tokio::time::sleep(self.delays.next()?).await;
        }
        Some(match self.events.next().await? {
            // A listing that is under way may still fail, so it doesn't reset the delays.
            Ok(event @ (watcher::Event::Init | watcher::Event::InitApply(_))) => Ok(event),
            Ok(event) => {
                self.delays = backoff().build();
                Ok(event)
            }
            Err(error) => {
                note_failure("watch", &error);
                if needs_listing(&error) {
                    tracing::debug!(resource = self.api.resource_url(), "the watch will list its objects again");
                    self.events = watcher(self.api.clone(), self.config.clone()).boxed();
                }
                self.has_just_failed = true;
                Err(WatchFailed)
            }
        })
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
