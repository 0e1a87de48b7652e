//! Replays requests until their latency settles.

use super::{
    http::{check_status, describe},
    pod_access::PodAccess,
    settling::Settling,
};
use crate::net::{Client, Request, within};
use anyhow::Context;
use futures::future::join_all;
use lull_plan::{Http, Warmup};
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout_at};

const ROUND: Duration = Duration::from_secs(1);
/// In each round each client goes through the requests at least this often.
const PASSES: usize = 3;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(200);
const REQUEST_LIMIT: Duration = Duration::from_secs(30);
const BODY_LIMIT: usize = 256 * 1024;

pub enum Outcome {
    Settled,
    /// The time limit came while every request worked.
    Unsettled,
    /// The time limit came while a request failed, for this reason.
    Failing(String),
}

/// `tell_stuck` hears of each round in which a request fails.
pub async fn run(warmup: &Warmup, pod: &PodAccess, tell_stuck: impl Fn(String)) -> Outcome {
    let deadline = Instant::now() + warmup.timeout;
    let mut clients: Vec<Client> = (0..warmup.concurrency).map(|_| Client::new(&pod.dialer)).collect();
    let mut settling = Settling::default();
    let mut at_deadline = Outcome::Failing("its requests were not all answered".into());
    loop {
        let round = join_all(clients.iter_mut().map(|client| take_part_in_round(&warmup.requests, client, pod)));
        let Ok(results) = timeout_at(deadline, round).await else { return at_deadline };
        match results.into_iter().collect::<anyhow::Result<Vec<_>>>() {
            Ok(latencies) => {
                if settling.add(latencies.concat()) {
                    return Outcome::Settled;
                }
                at_deadline = Outcome::Unsettled;
            }
            Err(failure) => {
                tell_stuck(format!("{failure:#}"));
                at_deadline = Outcome::Failing(format!("{failure:#}"));
            }
        }
    }
}

/// Plays one client's part in a round. It pauses after a failure, so that failing rounds don't spin.
async fn take_part_in_round(planned: &[Http], client: &mut Client, pod: &PodAccess) -> anyhow::Result<Vec<Duration>> {
    let latencies = time_passes(planned, client, pod).await;
    if latencies.is_err() {
        sleep(PAUSE_AFTER_FAILURE).await;
    }
    latencies
}

/// Returns how long each pass through the requests took.
async fn time_passes(planned: &[Http], client: &mut Client, pod: &PodAccess) -> anyhow::Result<Vec<Duration>> {
    let round_began = Instant::now();
    let requests = planned.iter().map(|http| pod.request(http)).collect::<anyhow::Result<Vec<_>>>()?;
    let mut latencies = Vec::new();
    while latencies.len() < PASSES || round_began.elapsed() < ROUND {
        let pass_began = Instant::now();
        send_all(planned, &requests, client).await?;
        latencies.push(pass_began.elapsed());
    }
    Ok(latencies)
}

/// Returns the first failure, but only after the last request, so that one that fails doesn't keep the others cold.
async fn send_all(planned: &[Http], requests: &[Request], client: &mut Client) -> anyhow::Result<()> {
    let mut results = Vec::new();
    for (http, request) in planned.iter().zip(requests) {
        let response = within(REQUEST_LIMIT, client.send(request, BODY_LIMIT)).await;
        results.push(response.and_then(|response| check_status(response.status())).with_context(|| describe(http)));
    }
    results.into_iter().collect()
}
