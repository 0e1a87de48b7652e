//! The agent's HTTP port. Nothing that it serves can start or end a drain.

use crate::{agent::Handle, net::OwnSockets, status::Status};
use axum::{
    Extension, Json, Router,
    extract::{Path, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use lull_plan::names::{KUBELET_PATH, LIVENESS_PATH};
use serde_json::json;
use std::{collections::VecDeque, net::IpAddr, time::Duration};
use tokio::{net::TcpListener, task::AbortHandle};
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse,
    health_check_response::ServingStatus,
    health_server::{Health, HealthServer},
};
use tower::ServiceExt;

/// One more closes the oldest, so that idle callers can't lock the kubelet out.
const MOST_CONNECTIONS: usize = 128;
const LARGEST_HEAD: usize = 16 * 1024;
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn serve(listener: TcpListener, own: OwnSockets, agent: Handle) {
    let routes: Router = Router::new()
        .route("/readyz", get(readyz))
        .route(LIVENESS_PATH, get(livez))
        .route("/status", get(async |State(agent): State<Handle>| status(&agent).await.map(Json)))
        .route("/metrics", get(metrics))
        .route(KUBELET_PATH, get(async |agent, peer| kubelet(agent, peer, None).await))
        .route(
            &format!("{KUBELET_PATH}/{{container}}"),
            get(async |agent, peer, Path(name)| kubelet(agent, peer, Some(name)).await),
        )
        .route_service(
            "/grpc.health.v1.Health/Check",
            HealthServer::new(agent.clone()).max_decoding_message_size(LARGEST_HEAD),
        )
        .with_state(agent);
    let mut http = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
    http.http2().max_concurrent_streams(8);
    http.http1().timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(LARGEST_HEAD);

    let mut connections = VecDeque::<AbortHandle>::new();
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        own.count_open();
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MOST_CONNECTIONS {
            connections.pop_front().inspect(AbortHandle::abort);
        }
        let service = routes.clone().map_request(move |mut request: http::Request<_>| {
            request.extensions_mut().insert(peer.ip().to_canonical());
            request
        });
        connections.push_back(
            tokio::spawn(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)).into_owned())
                .abort_handle(),
        );
    }
}

async fn status(agent: &Handle) -> Result<Status, StatusCode> {
    agent.status().await.ok_or(StatusCode::SERVICE_UNAVAILABLE)
}

async fn readyz(State(agent): State<Handle>) -> Result<impl IntoResponse, StatusCode> {
    let status = status(&agent).await?;
    let (code, word) = match status {
        Status { ready: true, .. } => (StatusCode::OK, "UP"),
        Status { out_of_service: true, .. } => (StatusCode::SERVICE_UNAVAILABLE, "OUT_OF_SERVICE"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "DOWN"),
    };
    Ok((code, Json(json!({"status": word}))))
}

/// Passes only if the agent's loop answers.
async fn livez(State(agent): State<Handle>) -> Result<impl IntoResponse, StatusCode> {
    status(&agent).await.map(|_| Json(json!({"status": "UP"})))
}

async fn metrics(State(agent): State<Handle>) -> Result<impl IntoResponse, StatusCode> {
    let text = status(&agent).await?.metrics().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text))
}

async fn kubelet(
    State(agent): State<Handle>,
    Extension(peer): Extension<IpAddr>,
    container: Option<String>,
) -> StatusCode {
    if agent.ask(peer, container).await.is_ok() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

/// The agent's own readiness once more. The kubelet puts a gRPC error's message in its Event, which
/// is how a blocker reaches `kubectl describe pod`.
#[tonic::async_trait]
impl Health for Handle {
    type WatchStream = futures::stream::Empty<Result<HealthCheckResponse, tonic::Status>>;

    async fn check(
        &self,
        request: tonic::Request<HealthCheckRequest>,
    ) -> Result<tonic::Response<HealthCheckResponse>, tonic::Status> {
        let peer = *request.extensions().get().ok_or_else(|| tonic::Status::internal("no peer"))?;
        self.ask(peer, None).await.map_err(tonic::Status::failed_precondition)?;
        Ok(tonic::Response::new(HealthCheckResponse { status: ServingStatus::Serving.into() }))
    }

    async fn watch(
        &self,
        _: tonic::Request<HealthCheckRequest>,
    ) -> Result<tonic::Response<Self::WatchStream>, tonic::Status> {
        Err(tonic::Status::unimplemented("only Check is served"))
    }
}
