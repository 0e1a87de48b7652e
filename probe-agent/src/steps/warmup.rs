//! Replays requests until their latency settles.

use super::{Tools, describe, passes, settling::Settling, within};
use crate::net::Client;
use anyhow::Context;
use lull_plan::{Http, Warmup};
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout_at};

const ROUND: Duration = Duration::from_secs(1);
/// In each round each worker goes through the requests at least this often.
const PASSES: usize = 3;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(200);
const REQUEST_LIMIT: Duration = Duration::from_secs(30);
const BODY_READ: usize = 256 * 1024;

pub enum Outcome {
    Settled,
    /// The limit came while every request worked.
    Unsettled,
    Failing(String),
}

/// `stuck` hears of a request that fails.
pub async fn run(warmup: &Warmup, tools: &Tools, stuck: impl Fn(String)) -> Outcome {
    let limit = Instant::now() + warmup.timeout;
    let mut clients: Vec<Client> = (0..warmup.concurrency).map(|_| Client::new(&tools.dialer)).collect();
    let (mut settling, mut outcome) =
        (Settling::default(), Outcome::Failing("its requests were not all answered".into()));
    loop {
        let round = futures::future::join_all(clients.iter_mut().map(|client| replay(&warmup.requests, client, tools)));
        let Ok(workers) = timeout_at(limit, round).await else { return outcome };
        match workers.into_iter().collect::<anyhow::Result<Vec<_>>>() {
            Ok(latencies) => {
                if settling.add(latencies.concat()) {
                    return Outcome::Settled;
                }
                outcome = Outcome::Unsettled;
            }
            Err(failure) => {
                stuck(format!("{failure:#}"));
                outcome = Outcome::Failing(format!("{failure:#}"));
            }
        }
    }
}

/// One worker's round: how long each pass took. A request that fails doesn't keep the others cold.
async fn replay(requests: &[Http], client: &mut Client, tools: &Tools) -> anyhow::Result<Vec<Duration>> {
    let began = Instant::now();
    let prepared = requests.iter().map(|http| tools.request(http)).collect::<anyhow::Result<Vec<_>>>();
    if prepared.is_err() {
        sleep(PAUSE_AFTER_FAILURE).await;
    }
    let (prepared, mut latencies) = (prepared?, Vec::new());
    while latencies.len() < PASSES || began.elapsed() < ROUND {
        let (pass, mut outcome) = (Instant::now(), Ok(()));
        for (http, request) in requests.iter().zip(&prepared) {
            let response = within(REQUEST_LIMIT, client.send(request, BODY_READ)).await;
            outcome =
                outcome.and(response.and_then(|response| passes(response.status())).with_context(|| describe(http)));
        }
        if outcome.is_err() {
            sleep(PAUSE_AFTER_FAILURE).await;
        }
        latencies.push(outcome.map(|()| pass.elapsed())?);
    }
    Ok(latencies)
}
