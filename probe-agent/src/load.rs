//! `lull-agent load`: steady requests that are never retried, for `kubectl lull verify`.

use crate::{
    net::{Client, Dialer, OwnSockets, Request, Trust},
    steps::within,
};
use anyhow::ensure;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use lull_plan::Tally;
use std::{net::Ipv4Addr, time::Duration};
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::{Instant, MissedTickBehavior, interval},
};

const REQUEST_LIMIT: Duration = Duration::from_secs(60);
const FIRST_ANSWER: Duration = Duration::from_secs(10);
/// A longer answer is taken for whole.
const BODY_READ: usize = 1024 * 1024;
const MOST_IN_FLIGHT: usize = 2000;
const KINDS_OF_FAILURE: usize = 16;

#[derive(clap::Args)]
pub struct Load {
    url: url::Url,
    /// Requests a second.
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=400))]
    rate: u32,
    /// It stops after this long, or on SIGTERM.
    #[arg(long)]
    seconds: u32,
    /// Use an idle connection again.
    #[arg(long)]
    keep_alive: bool,
    /// NAME: VALUE
    #[arg(long, value_parser = parse_header)]
    header: Vec<(HeaderName, HeaderValue)>,
}

fn parse_header(text: &str) -> anyhow::Result<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':').ok_or_else(|| anyhow::anyhow!("write NAME: VALUE"))?;
    Ok((name.parse()?, value.trim().parse()?))
}

impl Load {
    pub async fn run(self) -> anyhow::Result<()> {
        rlimit::increase_nofile_limit(u64::MAX)?;
        let mut terminate = signal(SignalKind::terminate())?;
        let dialer = Dialer { pod_ip: Ipv4Addr::UNSPECIFIED.into(), own: OwnSockets::default() };
        let headers: HeaderMap = self.header.into_iter().collect();
        let request =
            Request { method: Method::GET, url: self.url, headers, body: Default::default(), trust: Trust::Anyone };
        // A new Service takes a moment to reach DNS and kube-proxy. If it never does, the tally says how.
        let reach = async {
            while Client::new(&dialer).send(&request, 0).await.is_err() {
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        };
        drop(tokio::time::timeout(FIRST_ANSWER, reach).await);
        let (mut pace, mut telling) = (interval(Duration::from_secs(1) / self.rate), interval(Duration::from_secs(1)));
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);

        let (began, mut tally, mut sending) = (Instant::now(), Tally::default(), true);
        let (mut idle, mut requests) = (Vec::new(), JoinSet::new());
        while sending || !requests.is_empty() {
            tokio::select! {
                _ = terminate.recv() => sending = false,
                _ = pace.tick(), if sending && requests.len() < MOST_IN_FLIGHT => {
                    requests.spawn(send(idle.pop().unwrap_or_else(|| Client::new(&dialer)), request.clone()));
                }
                Some(Ok(outcome)) = requests.join_next() => {
                    count(&mut tally, outcome.as_ref().err());
                    if let Ok((client, rejected)) = outcome {
                        tally.rejected += u64::from(rejected);
                        idle.extend(self.keep_alive.then_some(client));
                    }
                }
                _ = telling.tick() => {
                    sending &= began.elapsed().as_secs() < self.seconds.into();
                    println!("{}", serde_json::to_string(&Tally { elapsed: began.elapsed(), ..tally.clone() })?);
                }
            }
        }
        println!("{}", serde_json::to_string(&Tally { elapsed: began.elapsed(), finished: true, ..tally })?);
        Ok(())
    }
}

/// A 4xx is an answer like any other: the app was there to give it. Returns whether it was one.
async fn send(mut client: Client, request: Request) -> anyhow::Result<(Client, bool)> {
    let status = within(REQUEST_LIMIT, client.send(&request, BODY_READ)).await?.status();
    ensure!(!status.is_server_error(), "HTTP status {}", status.as_u16());
    Ok((client, status.is_client_error()))
}

fn count(tally: &mut Tally, failure: Option<&anyhow::Error>) {
    let Some(failure) = failure.map(|failure| format!("{failure:#}")) else { return tally.succeeded += 1 };
    let has_room = tally.failures.len() < KINDS_OF_FAILURE || tally.failures.contains_key(&failure);
    *tally.failures.entry(if has_room { failure } else { "others".into() }).or_default() += 1;
    tally.failed += 1;
}
