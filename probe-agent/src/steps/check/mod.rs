//! Checks. A kind that takes more than a line has a file.

mod grpc;
mod http;
mod metric;

use super::{Tools, describe, within};
use crate::protocol::Order;
use anyhow::Context;
use lull_plan::{Check, Timed};
use std::time::Duration;

pub async fn run(check: &Check, limit: Duration, tools: &Tools) -> anyhow::Result<()> {
    within(limit, async {
        match check {
            Check::HttpGet(request) => http::check(request, tools).await,
            Check::TcpSocket(address) => tools.dialer.connect(address).await.map(drop),
            Check::Grpc(request) => grpc::check(request, &tools.dialer).await,
            Check::Exec(command) => tools.runner.run(Order::Exec(command.clone()), limit).await,
            Check::Metric(metric) => metric::check(metric, tools).await,
        }
    })
    .await
}

/// Runs them together, and names the first that fails.
pub async fn all(checks: &[Timed<Check>], tools: &Tools) -> anyhow::Result<()> {
    let runs = checks.iter().map(async |Timed { step, timeout }| {
        run(step, *timeout, tools).await.with_context(|| match step {
            Check::HttpGet(request) => describe(request),
            Check::TcpSocket(_) => "tcpSocket".into(),
            Check::Grpc(_) => "grpc".into(),
            Check::Exec(command) => command.first().cloned().unwrap_or_default(),
            Check::Metric(metric) => metric.name.clone(),
        })
    });
    futures::future::join_all(runs).await.into_iter().collect()
}
