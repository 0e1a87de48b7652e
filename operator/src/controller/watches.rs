//! All that the leader watches beside the catalog, as one stream.

use super::{briefs::Slice, pods::InjectedPod};
use crate::{api, catalog::Catalog};
use futures::{Stream, StreamExt, stream};
use k8s_openapi::api::{
    core::v1::{PersistentVolumeClaim, Pod, Service},
    networking::v1::NetworkPolicy,
};
use kube::{
    Api, Client,
    api::PartialObjectMeta,
    runtime::watcher::{Config, Event},
};
use lull_admission::names::INJECTED;
use std::time::Duration;

/// A cluster that is too old for the proxy may be upgraded at any time.
const VERSION_PAUSE: Duration = Duration::from_secs(30);

pub enum Change {
    Injected(Box<Event<InjectedPod>>),
    InjectedWatchFailed,
    /// A pod that has not ended, and lacks the agent.
    Uninjected(Box<Event<PartialObjectMeta<Pod>>>),
    Service(Box<Event<Service>>),
    EndpointSlice(Box<Event<Slice>>),
    Claim(Box<Event<PersistentVolumeClaim>>),
    NetworkPolicy(Box<Event<NetworkPolicy>>),
    /// The cluster's minor version, or `None` if that could not be read.
    MinorVersion(Option<u32>),
}

/// The stream never ends.
pub fn changes<'a>(client: &'a Client, catalog: &'a Catalog) -> impl Stream<Item = Change> + Unpin + 'a {
    let injected = api::watch_with_failures(Api::all(client.clone()), Config::default().labels(INJECTED)).map(
        |event| match event {
            Ok(event) => Change::Injected(Box::new(event)),
            Err(api::WatchFailed) => Change::InjectedWatchFailed,
        },
    );
    let uninjected =
        Config::default().labels(&format!("!{INJECTED}")).fields("status.phase!=Succeeded,status.phase!=Failed");
    let versions = stream::unfold(Duration::ZERO, async |pause| {
        tokio::time::sleep(pause).await;
        Some((catalog.minor_version(client).await.ok().flatten(), VERSION_PAUSE))
    });
    stream::select_all([
        injected.boxed_local(),
        api::watch(Api::all(client.clone()), uninjected).map(Box::new).map(Change::Uninjected).boxed_local(),
        api::watch(Api::all(client.clone()), Config::default()).map(Box::new).map(Change::Service).boxed_local(),
        api::watch(Api::all(client.clone()), Config::default()).map(Box::new).map(Change::NetworkPolicy).boxed_local(),
        api::watch(Api::all(client.clone()), Config::default()).map(Box::new).map(Change::EndpointSlice).boxed_local(),
        api::watch(Api::all(client.clone()), Config::default()).map(Box::new).map(Change::Claim).boxed_local(),
        versions.map(Change::MinorVersion).boxed_local(),
    ])
}
