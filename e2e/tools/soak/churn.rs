//! One Deployment under one kind of traffic, with its pods ended at random.

use anyhow::{Context, Result};
use lull_e2e::{
    Load, Namespace, cluster,
    istio::{self, Mtls, Sidecar},
    nodes,
    rows::{self, Row},
    stream,
};
use lull_fixture::{Connections, Stream, Tally};
use lull_plan::Verdict;
use serde_json::json;
use std::{cell::Cell, time::Duration};

pub struct Churned {
    /// Rollouts, evictions and scale-downs.
    pub moves: [u32; 3],
    pub ended: usize,
    pub tally: Tally,
    /// The verdict of each pod that had one.
    pub verdicts: Vec<Verdict>,
}

/// How a row's requests reach its pods.
#[derive(Clone, Copy)]
pub enum Route {
    Direct,
    /// The requests enter at the second node, which masquerades them.
    NodePort,
    /// Both ends have Istio's proxy, under strict mTLS.
    Istio,
}

/// The kinds of traffic, in shifts that take turns. All at once, their standing load would leave a small machine no
/// CPU to start and stop pods with.
pub fn shifts() -> [Vec<(Row, Route)>; 2] {
    let with = |name, streams| Row { name, streams, ..rows::fresh() };
    let mixed =
        vec![stream(20.0, 20), stream(5.0, 3000), Stream { connections: Connections::Idle(10), ..stream(20.0, 0) }];
    let proxied =
        Row { name: "pooled-mixed", streams: [rows::pooled().streams, mixed.clone()].concat(), ..rows::pooled() };
    let slow = with("slow", vec![stream(15.0, 5000)]);
    let brief = vec![stream(20.0, 20), stream(5.0, 1000)];
    let meshed = |name, sidecar: Sidecar| Row { app: sidecar.apply_to(rows::fresh().app), ..with(name, brief.clone()) };
    let direct = |row| (row, Route::Direct);
    [
        vec![
            direct(rows::fresh()),
            direct(slow),
            direct(rows::lagging()),
            direct(rows::pooled()),
            (with("node-port", brief.clone()), Route::NodePort),
            (meshed("istio-native", Sidecar::Native), Route::Istio),
        ],
        vec![
            direct(rows::idle_pool()),
            direct(with("mixed", mixed)),
            direct(rows::lagging_pool()),
            direct(proxied),
            (meshed("istio-regular", Sidecar::Regular), Route::Istio),
        ],
    ]
}

/// `left` is how many more pods must end, in all Deployments of the shift together.
pub async fn run(row: &Row, route: Route, left: &Cell<usize>, mut rng: fastrand::Rng) -> Result<Churned> {
    let namespace = match route {
        Route::Istio => istio::namespace(row.name, Mtls::Strict).await?,
        Route::Direct | Route::NodePort => Namespace::new(row.name).await?,
    };
    namespace.set_policy("default", row.policy.as_ref().unwrap_or(&json!({}))).await?;
    let app = |replicas: usize| {
        row.app
            .clone()
            .policy("default")
            .with(&json!({"spec": {"replicas": replicas, "strategy": {"rollingUpdate": {"maxSurge": 2}}}}))
    };
    retry_until_admitted(async || namespace.deploy(&app(2)).await).await?;
    let mut streams = row.streams.clone();
    if let Route::NodePort = route {
        let (host, port) = (nodes::address("node-2").await?, nodes::expose(&namespace, "Cluster").await?);
        streams = streams.into_iter().map(|stream| Stream { host: host.clone(), port, ..stream }).collect();
    }
    let load = Load::start(&namespace, &streams).await?;
    // A pod that goes before a balancer has heard of it can't foresee that balancer: see docs/limits.md.
    let lag = row.streams.iter().filter_map(|stream| stream.lag).max().unwrap_or_default();

    let mut moves = [0; 3];
    let mut ended = 0;
    let mut verdicts = Vec::new();
    while left.get() > 0 {
        let choice = rng.usize(..3);
        let pause = lag + Duration::from_millis(rng.u64(..3000));
        retry_until_admitted(async || namespace.deploy(&app(if choice == 2 { 4 } else { 2 })).await).await?;
        tokio::time::sleep(pause).await;
        let mut before = namespace.app_pods();
        before.sort_by_key(|pod| pod["metadata"]["creationTimestamp"].to_string());
        match choice {
            0 => drop(retry_until_admitted(async || namespace.roll().await).await?),
            1 => cluster::evict(rng.choice(&before).context("no pod")?, false).await?,
            _ => drop(retry_until_admitted(async || namespace.apply(&app(2).deployment).await).await?),
        }
        let expected = [2, 1, 2][choice];
        let going = namespace.wait("pods to be deleted", async || {
            let living = namespace.app_pods();
            let going: Vec<_> = before
                .iter()
                .filter(|pod| living.iter().all(|other| other["metadata"]["uid"] != pod["metadata"]["uid"]))
                .collect();
            Ok((going.len() == expected).then_some(going))
        });
        for pod in going.await? {
            let exit = namespace.exit_of(pod).await?;
            let verdict = exit.report().ok().and_then(|report| report.verdict);
            verdicts.extend(verdict);
            if verdict.is_some_and(|verdict| !verdict.is_clean()) {
                eprintln!("{}: the verdict of {} is not clean: {:?}", row.name, exit.name, exit.report());
            }
            if load.tally().await?.failed > 0 {
                eprintln!("{}: requests have failed by the end of {}: {:?}", row.name, exit.name, exit.report());
            }
        }
        moves[choice] += 1;
        ended += expected;
        left.update(|left| left.saturating_sub(expected));
        eprintln!("{} pods to go in this shift", left.get());
    }
    tokio::time::sleep(lag).await;
    Ok(Churned { moves, ended, verdicts, tally: load.stop().await? })
}

/// A change to a Deployment is refused if it meets a replica of the operator that has just been killed.
async fn retry_until_admitted<T>(change: impl AsyncFn() -> Result<T>) -> Result<T> {
    lull_e2e::until("a change to be admitted", async || change().await.map(Some)).await
}
