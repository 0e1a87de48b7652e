//! `grpc`: the standard health service, in cleartext.

use crate::net::Dialer;
use anyhow::{Context, anyhow};
use hyper_util::rt::{TokioExecutor, TokioIo};
use lull_plan::Grpc;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

#[derive(Debug, thiserror::Error)]
#[error("the service is {}", .0.as_str_name())]
pub struct NotServing(ServingStatus);

pub async fn check(request: &Grpc, dialer: &Dialer) -> anyhow::Result<()> {
    let origin = format!("http://{}", dialer.authority(&request.address)).parse().context("the host makes no URL")?;
    let (stream, _claim) = dialer.connect(&request.address).await?;
    let (mut sender, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await.context("HTTP/2")?;
    // The connection's task ends when the sender is dropped.
    tokio::spawn(connection);

    let mut client = HealthClient::with_origin(tower::service_fn(move |request| sender.send_request(request)), origin);
    let answer = client.check(HealthCheckRequest { service: request.service.clone() }).await;
    let response = answer.map_err(|status| anyhow!("gRPC status {:?}", status.code()))?;
    match response.into_inner().status() {
        ServingStatus::Serving => Ok(()),
        other => Err(NotServing(other).into()),
    }
}
