//! The kinds of traffic that Lull is measured on, and one pod's end under each.

use crate::{
    app::App,
    exits::Exit,
    load::{Load, stream, subscribers},
    monitors::{self, Monitor, Monitoring},
    namespace::Namespace,
    protocols::{self, Manner, Protocol, Server},
};
use anyhow::{Context, ensure};
use lull_fixture::{Connections, Stream, Tally};
use serde_json::{Value, json};
use std::{fmt, time::Duration};
use tokio::time::Instant;

/// A stream to this host goes through nginx, which keeps its connections to the app alive.
const NGINX_CALLER: &str = "nginx";
const LAG: Duration = Duration::from_secs(8);
/// How long the load runs before the stop, so that slow requests are in flight and a sparse caller has been seen.
const RUN_UP: Duration = Duration::from_secs(10);
/// Each monitor calls at least three times in this run-up.
const MONITORED_RUN_UP: Duration = Duration::from_secs(55);
/// Streams count as subscriptions once they have outlived three times the default `timeout`.
const SUBSCRIBED_RUN_UP: Duration = Duration::from_secs(240);

/// An app and its traffic, which make one row of the benchmark's table.
#[derive(Clone)]
pub struct Row {
    pub name: &'static str,
    pub app: App,
    pub streams: Vec<Stream>,
    /// Changes to the pod that sends them.
    pub caller: Value,
    /// The monitors watch the pod that is stopped, and not its successor.
    pub monitors: Vec<Monitor>,
    pub run_up: Duration,
    /// The spec of the policy that `Method::Lull` uses, if not the default.
    pub policy: Option<Value>,
    /// The only pod is deleted, so nothing is Ready until its successor has booted.
    pub last_pod: bool,
    pub rollouts: usize,
}

/// How the app's pods are protected as they stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    NoHook,
    Sleep(u64),
    Lull,
}

/// A row whose app is serving its traffic, and has not been stopped yet.
pub struct Underway<'a> {
    row: &'a Row,
    namespace: &'a Namespace,
    pod: Value,
    load: Load<'a>,
    pub monitors: Vec<Monitoring>,
    run_up_ends: Instant,
}

pub struct Outcome {
    pub tally: Tally,
    pub exits: Vec<Exit>,
}

pub fn fresh() -> Row {
    Row {
        name: "fresh",
        app: App::plain(&[]),
        streams: vec![stream(50.0, 20)],
        caller: json!({}),
        monitors: Vec::new(),
        run_up: RUN_UP,
        policy: None,
        last_pod: false,
        rollouts: 1,
    }
}

pub fn idle_pool() -> Row {
    let idle = Stream { connections: Connections::Idle(20), ..stream(50.0, 0) };
    Row { name: "idle-pool", streams: vec![idle, stream(50.0, 20)], ..fresh() }
}

pub fn slow() -> Row {
    Row { name: "slow", streams: vec![stream(5.0, 8000)], ..fresh() }
}

pub fn slow_after_fast() -> Row {
    Row {
        name: "slow-after-fast",
        streams: vec![Stream { connections: Connections::FastFirst, ..stream(5.0, 8000) }],
        ..fresh()
    }
}

pub fn lagging() -> Row {
    Row { name: "lagging", streams: vec![lagged(stream(50.0, 20))], ..fresh() }
}

pub fn lagging_pool() -> Row {
    Row {
        name: "lagging-pool",
        streams: vec![Stream { connections: Connections::Pooled, ..lagged(stream(50.0, 20)) }],
        ..fresh()
    }
}

pub fn sparse() -> Row {
    Row { name: "sparse", streams: vec![lagged(stream(1.0, 20))], ..fresh() }
}

pub fn last_pod() -> Row {
    Row { name: "last-pod", app: App::plain(&["--boot-seconds=6"]), last_pod: true, ..fresh() }
}

/// Busy keep-alive connections through the Service, which only the proxy saves.
pub fn pooled() -> Row {
    let posts = Stream { connections: Connections::Pooled, post: true, ..stream(50.0, 100) };
    Row { name: "pooled", streams: vec![posts], policy: Some(json!({"proxy": [{"port": "http"}]})), ..fresh() }
}

pub fn pooled_from_nginx() -> Row {
    let streams = pooled().streams.into_iter().map(|stream| Stream { host: NGINX_CALLER.into(), ..stream }).collect();
    Row { name: "pooled-from-nginx", streams, ..pooled() }
}

pub fn scraped() -> Row {
    Row {
        name: "scraped",
        streams: vec![stream(20.0, 20)],
        monitors: vec![Monitor::Prometheus(15)],
        run_up: MONITORED_RUN_UP,
        ..fresh()
    }
}

pub fn health_checked() -> Row {
    Row { name: "health-checked", monitors: vec![Monitor::HaProxy(10); 3], ..scraped() }
}

/// The app ends its event streams properly on SIGTERM, and nothing else ends them.
pub fn subscribed() -> Row {
    Row {
        name: "subscribed",
        app: App::plain(&["--drains"]),
        streams: vec![stream(20.0, 20), subscribers()],
        run_up: SUBSCRIBED_RUN_UP,
        ..fresh()
    }
}

/// Scraped, health-checked and subscribed, behind a balancer that lags.
pub fn production() -> Row {
    Row {
        name: "production",
        streams: subscribed().streams.into_iter().map(lagged).collect(),
        monitors: [scraped().monitors, health_checked().monitors].concat(),
        ..subscribed()
    }
}

/// The rows whose first stop waits in vain, with a Go app that shuts down gracefully.
pub fn never_leaving() -> [Row; 4] {
    let graceful = |name, protocol| protocols::row(name, Server::Go, protocol, Manner::Graceful);
    [
        graceful("graceful-pool", Protocol::Pooled),
        graceful("grpc", Protocol::Grpc),
        graceful("websockets", Protocol::WebSocket),
        graceful("long-polls", Protocol::LongPoll),
    ]
}

pub fn only_checked() -> Row {
    Row { name: "only-checked", streams: Vec::new(), ..health_checked() }
}

pub fn sparse_and_prompt() -> Row {
    Row { name: "sparse-prompt", streams: vec![stream(0.5, 20)], run_up: MONITORED_RUN_UP, ..fresh() }
}

/// Fresh traffic on two replicas of one of the real servers under e2e/apps.
pub fn real_server(name: &'static str) -> Row {
    let container = json!({"image": format!("localhost/{name}:test"), "args": null});
    Row { name, app: App::plain(&[]).with_container(&container).with(&json!({"spec": {"replicas": 2}})), ..fresh() }
}

/// Sends the stream through a balancer that hears of the app's pods late.
pub fn lagged(stream: Stream) -> Stream {
    Stream { host: "app-pods".into(), lag: Some(LAG), ..stream }
}

impl Row {
    pub async fn run(&self, method: Method) -> anyhow::Result<Outcome> {
        self.run_with_progress(method, |_| {}).await
    }

    /// Like `run`, in a namespace that has been prepared.
    pub async fn run_in(&self, namespace: &Namespace, method: Method) -> anyhow::Result<Outcome> {
        self.start(namespace, method, |_| {}).await?.stop(|_| {}).await
    }

    /// Like `run`, and calls `tell` with each step as it begins.
    pub async fn run_with_progress(&self, method: Method, tell: impl Fn(&str)) -> anyhow::Result<Outcome> {
        let namespace = Namespace::new(self.name).await?;
        self.start(&namespace, method, &tell).await?.stop(&tell).await
    }

    /// Starts the app and its callers. The run-up goes on in the background.
    pub async fn start<'a>(
        &'a self,
        namespace: &'a Namespace,
        method: Method,
        tell: impl Fn(&str),
    ) -> anyhow::Result<Underway<'a>> {
        if let Some(policy) = &self.policy {
            namespace.set_policy("default", policy).await?;
        }
        tell("starting the app");
        let pod = namespace.deploy(&method.apply_to(self.app.clone())).await?;
        if self.streams.iter().any(|stream| stream.host == NGINX_CALLER) {
            let command = json!({"command": ["/nginx", "-e", "stderr", "-c", "/nginx-caller.conf"]});
            let nginx = namespace.serve(NGINX_CALLER, "nginx", &command, &[8080]).await?;
            namespace.page_when(&nginx, 8080, "/work", |status, _| status == 200).await?;
        }
        tell("starting the load");
        let load = Load::start_with(namespace, &self.streams, &self.caller);
        let (monitors, load) = tokio::try_join!(monitors::start(namespace, &self.monitors, &pod), load)?;
        Ok(Underway { row: self, namespace, pod, load, monitors, run_up_ends: Instant::now() + self.run_up })
    }
}

impl Underway<'_> {
    /// Waits for the run-up to end, stops the app's pods, and counts once the callers have caught up.
    pub async fn stop(self, tell: impl Fn(&str)) -> anyhow::Result<Outcome> {
        let Self { row, namespace, pod, load, monitors, run_up_ends } = self;
        tokio::time::sleep_until(run_up_ends).await;
        for monitor in &monitors {
            monitor.wait_until_app_answers(namespace).await?;
        }
        let before = load.tally().await?;
        ensure!(
            before.failed == 0 && (before.succeeded > 0 || row.streams.is_empty()),
            "the load is not healthy before the stop: {before:?}"
        );

        tell(if row.last_pod { "deleting the only pod" } else { "rolling the Deployment" });
        let mut exits = if row.last_pod { vec![namespace.end(&pod).await?] } else { namespace.roll().await? };
        for _ in 1..row.rollouts {
            load.answered(100).await?;
            exits.extend(namespace.roll().await?);
        }
        tell("the old pods have gone; waiting for the callers to catch up");
        let lag = row.streams.iter().filter_map(|stream| stream.lag).max().unwrap_or_default();
        let deleted = exits.iter().map(|exit| exit.deleted).max().context("no pod ended")?;
        tokio::time::sleep((deleted + lag).saturating_sub(lull_fixture::wall_clock())).await;
        let from_a_new_pod = |tally: Tally| {
            row.streams.is_empty() || tally.last_response.keys().any(|pod| exits.iter().all(|exit| exit.name != *pod))
        };
        namespace.wait("a new pod to answer", async || Ok(from_a_new_pod(load.tally().await?).then_some(()))).await?;
        Ok(Outcome { tally: load.stop().await?, exits })
    }
}

impl Method {
    pub fn apply_to(self, app: App) -> App {
        match self {
            Self::NoHook => app,
            Self::Sleep(seconds) => app
                .with_container(&json!({"lifecycle": {"preStop": {"sleep": {"seconds": seconds}}}}))
                .with_pod(&json!({"terminationGracePeriodSeconds": seconds + 30})),
            Self::Lull => app.policy("default"),
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoHook => f.pad("No hook"),
            Self::Sleep(seconds) => f.pad(&format!("sleep {seconds}")),
            Self::Lull => f.pad("Lull"),
        }
    }
}

impl Outcome {
    /// Fails unless nothing was lost, and each stop ended by itself with no limit reached.
    pub fn ensure_clean(&self) -> anyhow::Result<()> {
        ensure!(self.tally.failed == 0 && self.tally.succeeded > 0, "{:?}", self.tally.failures);
        self.exits.iter().try_for_each(Exit::ensure_clean)
    }

    pub fn ensure_loss(&self) -> anyhow::Result<()> {
        ensure!(self.tally.failed > 0, "the control lost nothing, so the scenario proves nothing");
        Ok(())
    }

    /// From deletion until the pod is gone, for the slowest pod.
    pub fn exit_time(&self) -> Duration {
        self.exits.iter().map(Exit::took).max().unwrap_or_default()
    }

    /// From the end of a pod's last request until it is gone, for the slowest pod.
    pub fn time_after_last_request(&self) -> Option<Duration> {
        self.exits
            .iter()
            .filter_map(|exit| Some(exit.gone.saturating_sub(*self.tally.last_response.get(&exit.name)?)))
            .max()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Tally { succeeded, failed, .. } = self.tally;
        write!(f, "lost {failed} of {}, gone after {:.1?}", succeeded + failed, self.exit_time())?;
        self.time_after_last_request().map_or(Ok(()), |time| write!(f, ", {time:.1?} after the last request"))
    }
}
