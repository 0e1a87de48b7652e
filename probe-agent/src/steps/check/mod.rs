//! Checks. A kind that takes more than a line has a file.

mod grpc;
mod http;
mod metric;

pub use grpc::NotServing;

use super::{http::describe, pod_access::PodAccess};
use crate::net::within;
use anyhow::Context;
use lull_hook_core::protocol::Order;
use lull_plan::{Check, Timed};
use std::time::Duration;

pub async fn run(check: &Check, limit: Duration, pod: &PodAccess) -> anyhow::Result<()> {
    let attempt = async {
        match check {
            Check::HttpGet(request) => http::check(request, pod).await,
            Check::TcpSocket(address) => pod.dialer.connect(address).await.map(drop),
            Check::Grpc(request) => grpc::check(request, &pod.dialer).await,
            Check::Exec(command) => pod.orders.run(Order::Exec(command.clone()), limit).await,
            Check::Metric(metric) => metric::check(metric, pod).await,
        }
    };
    within(limit, attempt).await
}

/// Runs the checks together, and names the first that fails.
pub async fn all(checks: &[Timed<Check>], pod: &PodAccess) -> anyhow::Result<()> {
    let runs = checks.iter().map(async |check| {
        let result = run(&check.step, check.timeout, pod).await;
        result.with_context(|| name(&check.step))
    });
    futures::future::join_all(runs).await.into_iter().collect()
}

fn name(check: &Check) -> String {
    match check {
        Check::HttpGet(request) => describe(request),
        Check::TcpSocket(_) => "tcpSocket".into(),
        Check::Grpc(_) => "grpc".into(),
        Check::Exec(command) => command.first().cloned().unwrap_or_default(),
        Check::Metric(metric) => metric.name.clone(),
    }
}
