//! `lull-agent load`: steady requests that are never retried, for `kubectl lull verify`.

use crate::net::{Client, Dialer, OwnSockets, Request, Trust, within};
use anyhow::{Context, bail, ensure};
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Response,
    header::{CONTENT_TYPE, TE},
};
use lull_plan::Tally;
use std::{net::Ipv4Addr, time::Duration};
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::{Instant, MissedTickBehavior, interval},
};
use tonic::Code;

const REQUEST_LIMIT: Duration = Duration::from_secs(60);
/// How long the load waits for a first answer before it begins to count.
const FIRST_ANSWER: Duration = Duration::from_secs(10);
/// A longer answer is taken for whole.
const BODY_LIMIT: usize = 1024 * 1024;
const MOST_IN_FLIGHT: usize = 2000;
/// Failures of any further kind are counted together.
const KINDS_OF_FAILURE: usize = 16;
/// The kubelet removes a deleted pod's container as soon as that exits, and then drops what it has yet to send of its log.
const TIME_TO_READ_THE_LOG: Duration = Duration::from_secs(5);
/// A gRPC message with no field set, which asks the health service about the whole server.
const EMPTY_MESSAGE: [u8; 5] = [0; 5];

#[derive(clap::Args)]
pub struct Load {
    url: url::Url,
    /// Requests a second.
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=400))]
    rate: u32,
    /// The load stops after this long, or on SIGTERM.
    #[arg(long)]
    seconds: u32,
    #[arg(long, value_enum, default_value_t)]
    protocol: Protocol,
    /// Use an idle connection again, as HTTP/2 always does.
    #[arg(long)]
    keep_alive: bool,
    /// NAME: VALUE
    #[arg(long, value_parser = parse_header)]
    header: Vec<(HeaderName, HeaderValue)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Protocol {
    #[default]
    Http,
    Http2,
    Grpc,
}

/// What the app has said to a request. An error that is the caller's own shows just as well that the app was there.
#[derive(PartialEq, Eq)]
enum Answer {
    Served,
    Rejected,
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
        let protocol = self.protocol;
        let request = protocol.request(self.url, self.header.into_iter().collect());
        let new_client = Client::many_for(&dialer, &request.url)?;
        let new_client = || if protocol == Protocol::Http { new_client() } else { new_client().only_http2() };
        wait_until_reachable(&new_client, &request).await;

        let mut next_request = interval(Duration::from_secs(1) / self.rate);
        next_request.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut next_tally = interval(Duration::from_secs(1));
        let began = Instant::now();
        let mut tally = Tally::default();
        let mut is_sending = true;
        let mut idle_clients = Vec::new();
        let mut in_flight = JoinSet::new();
        while is_sending || !in_flight.is_empty() {
            tokio::select! {
                _ = terminate.recv() => is_sending = false,
                _ = next_request.tick(), if is_sending && in_flight.len() < MOST_IN_FLIGHT => {
                    let client = idle_clients.pop().unwrap_or_else(&new_client);
                    in_flight.spawn(send(client, request.clone(), protocol));
                }
                Some(Ok(outcome)) = in_flight.join_next() => match outcome {
                    Ok((client, answer)) => {
                        tally.succeeded += 1;
                        tally.rejected += u64::from(answer == Answer::Rejected);
                        if self.keep_alive || protocol != Protocol::Http {
                            idle_clients.push(client);
                        }
                    }
                    Err(failure) => count_failure(&mut tally, &failure),
                },
                _ = next_tally.tick() => {
                    if began.elapsed().as_secs() >= self.seconds.into() {
                        is_sending = false;
                    }
                    println!("{}", serde_json::to_string(&Tally { elapsed: began.elapsed(), ..tally.clone() })?);
                }
            }
        }
        println!("{}", serde_json::to_string(&Tally { elapsed: began.elapsed(), finished: true, ..tally })?);
        tokio::time::sleep(TIME_TO_READ_THE_LOG).await;
        Ok(())
    }
}

/// A new Service takes a moment to reach DNS and kube-proxy. If it never does, the tally says why.
async fn wait_until_reachable(new_client: impl Fn() -> Client, request: &Request) {
    let reach = async {
        while new_client().send(request, 0).await.is_err() {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    };
    drop(tokio::time::timeout(FIRST_ANSWER, reach).await);
}

/// Gives the client back with the answer, so that its connection can be used again.
async fn send(mut client: Client, request: Request, protocol: Protocol) -> anyhow::Result<(Client, Answer)> {
    let response = within(REQUEST_LIMIT, client.send(&request, BODY_LIMIT)).await?;
    Ok((client, protocol.judge(&response)?))
}

impl Protocol {
    fn request(self, url: url::Url, mut headers: HeaderMap) -> Request {
        if self != Self::Grpc {
            return Request { method: Method::GET, url, headers, body: Default::default(), trust: Trust::Anyone };
        }
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        headers.insert(TE, HeaderValue::from_static("trailers"));
        Request { method: Method::POST, url, headers, body: EMPTY_MESSAGE[..].into(), trust: Trust::Anyone }
    }

    fn judge(self, response: &Response<Vec<u8>>) -> anyhow::Result<Answer> {
        let status = response.status();
        ensure!(!status.is_server_error(), "HTTP status {}", status.as_u16());
        if self != Self::Grpc {
            return Ok(if status.is_client_error() { Answer::Rejected } else { Answer::Served });
        }
        let code = response.headers().get("grpc-status").context("the answer has no gRPC status")?;
        match Code::from_bytes(code.as_bytes()) {
            Code::Ok => Ok(Answer::Served),
            code @ (Code::Cancelled
            | Code::Unknown
            | Code::DeadlineExceeded
            | Code::Unimplemented
            | Code::Internal
            | Code::Unavailable
            | Code::DataLoss) => bail!("gRPC status {code:?}"),
            _ => Ok(Answer::Rejected),
        }
    }
}

fn count_failure(tally: &mut Tally, failure: &anyhow::Error) {
    let failure = format!("{failure:#}");
    let has_room = tally.failures.len() < KINDS_OF_FAILURE || tally.failures.contains_key(&failure);
    let kind = if has_room { failure } else { "others".into() };
    *tally.failures.entry(kind).or_default() += 1;
    tally.failed += 1;
}
