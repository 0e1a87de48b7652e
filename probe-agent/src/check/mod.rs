//! Network checks, as the kubelet makes them. Each kind is one file.

mod dial;
mod grpc;
mod http;
mod tls;

pub use dial::{Dialer, OwnSockets};
pub use http::get;

use lull_plan::Check;
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The app has not seen this one, so it costs nothing to try again soon.
    #[error("nothing listens on port {0}")]
    Refused(u16),
    #[error("no answer within {0:?}")]
    TimedOut(Duration),
    #[error("{0:#}")]
    Other(#[from] anyhow::Error),
}

pub async fn run(check: &Check, dialer: &Dialer, limit: Duration) -> Result<(), Failure> {
    within(limit, async {
        match check {
            Check::HttpGet(request) => http::check(request, dialer).await,
            Check::TcpSocket(address) => dialer.connect(address).await.map(drop),
            Check::Grpc(request) => grpc::check(request, dialer).await,
        }
    })
    .await
}

pub async fn within<T>(limit: Duration, attempt: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(limit, attempt).await.unwrap_or(Err(Failure::TimedOut(limit)))
}
