//! The agent's HTTP port. Nothing that it serves can start a drain, and only a brief that the operator has signed can
//! shorten one.

use super::brief;
use crate::{
    inbox::{Answer, Asker, Handle, Status},
    net::{OwnSockets, SocketErrors},
    pod::Addressee,
};
use axum::{
    Extension, Json, Router,
    extract::{Path, State},
    http::{
        StatusCode,
        header::{CONTENT_TYPE, USER_AGENT},
    },
    response::IntoResponse,
    routing::get,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use lull_plan::names::{BRIEF_PATH, KUBELET_PATH, LIVENESS_PATH, OBSERVATION_PATH, STATUS_PATH};
use serde_json::json;
use std::{collections::VecDeque, net::SocketAddr, time::Duration};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse,
    health_check_response::ServingStatus,
    health_server::{Health, HealthServer},
};
use tower::ServiceExt;

/// One connection more than this closes the oldest, so that idle callers can't lock the kubelet out.
const MOST_CONNECTIONS: usize = 128;
const MOST_STREAMS: u32 = 8;
const LARGEST_HEAD: usize = 16 * 1024;
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn serve(listener: TcpListener, own: OwnSockets, addressee: Addressee, agent: Handle, errors: SocketErrors) {
    let routes = routes(agent, addressee);
    let mut http = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
    http.http2().max_concurrent_streams(MOST_STREAMS);
    http.http1().timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(LARGEST_HEAD);

    let mut connections = VecDeque::<AbortOnDropHandle<()>>::new();
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                errors.accept_failed(error).await;
                continue;
            }
        };
        own.count_open();
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MOST_CONNECTIONS {
            connections.pop_front();
            errors.connection_failed("it was the oldest of too many, and was closed");
        }

        let service = routes.clone().map_request(move |request| with_asker(request, peer));
        let serving = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)).into_owned();
        let errors = errors.clone();
        connections.push_back(AbortOnDropHandle::new(tokio::spawn(async move {
            if let Err(error) = serving.await
                && !is_idle_timeout(&*error)
            {
                errors.connection_failed(format_args!("{peer}: {error}"));
            }
        })));
    }
}

/// Closing a connection that is kept idle, as a scraper's is between scrapes, is no failure.
fn is_idle_timeout(error: &(dyn std::error::Error + 'static)) -> bool {
    error.downcast_ref::<hyper::Error>().is_some_and(hyper::Error::is_timeout)
}

fn routes(agent: Handle, addressee: Addressee) -> Router {
    let grpc_health = HealthServer::new(agent.clone()).max_decoding_message_size(LARGEST_HEAD);
    Router::new()
        .route("/readyz", get(readyz))
        .route(LIVENESS_PATH, get(livez))
        .route(STATUS_PATH, get(status_page))
        .route(OBSERVATION_PATH, get(observation))
        .route("/metrics", get(metrics))
        .route(BRIEF_PATH, brief::route(addressee))
        .route(KUBELET_PATH, get(agent_readiness))
        .route(&format!("{KUBELET_PATH}/{{container}}"), get(container_readiness))
        .route_service("/grpc.health.v1.Health/Check", grpc_health)
        .with_state(agent)
}

/// Notes on the request who has sent it, for the handlers of readiness probes.
fn with_asker<Body>(mut request: http::Request<Body>, peer: SocketAddr) -> http::Request<Body> {
    let user_agent = request.headers().get(USER_AGENT).map(|value| value.as_bytes());
    let asker = Asker::new(peer.ip().to_canonical(), user_agent.unwrap_or_default());
    request.extensions_mut().insert(asker);
    request
}

async fn status(agent: &Handle) -> Result<Status, StatusCode> {
    agent.status().await.ok_or(StatusCode::SERVICE_UNAVAILABLE)
}

async fn status_page(State(agent): State<Handle>) -> Result<impl IntoResponse, StatusCode> {
    status(&agent).await.map(Json)
}

async fn observation(State(agent): State<Handle>) -> Result<impl IntoResponse, StatusCode> {
    agent.observation().await.map(Json).ok_or(StatusCode::SERVICE_UNAVAILABLE)
}

async fn readyz(State(agent): State<Handle>) -> Result<impl IntoResponse, StatusCode> {
    let (code, word) = match status(&agent).await? {
        Status { ready: true, .. } => (StatusCode::OK, "UP"),
        Status { out_of_service: true, .. } => (StatusCode::SERVICE_UNAVAILABLE, "OUT_OF_SERVICE"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "DOWN"),
    };
    Ok((code, Json(json!({"status": word}))))
}

/// Passes only if the agent's loop answers.
async fn livez(State(agent): State<Handle>) -> Result<impl IntoResponse, StatusCode> {
    status(&agent).await?;
    Ok(Json(json!({"status": "UP"})))
}

async fn metrics(State(agent): State<Handle>) -> Result<impl IntoResponse, StatusCode> {
    let text = status(&agent).await?.metrics().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text))
}

async fn agent_readiness(State(agent): State<Handle>, Extension(asker): Extension<Asker>) -> StatusCode {
    status_of(&agent.ask(asker, None).await)
}

/// The spec of a pod that 0.2.0 admitted sends its containers' readiness probes here.
async fn container_readiness(
    State(agent): State<Handle>,
    Extension(asker): Extension<Asker>,
    Path(container): Path<String>,
) -> StatusCode {
    status_of(&agent.ask(asker, Some(container)).await)
}

fn status_of(answer: &Answer) -> StatusCode {
    if answer.is_ok() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

/// Serves the agent's own readiness over gRPC too. The kubelet puts a gRPC error's message in its
/// Event, which is how a blocker reaches `kubectl describe pod`.
#[tonic::async_trait]
impl Health for Handle {
    type WatchStream = futures::stream::Empty<Result<HealthCheckResponse, tonic::Status>>;

    async fn check(
        &self,
        request: tonic::Request<HealthCheckRequest>,
    ) -> Result<tonic::Response<HealthCheckResponse>, tonic::Status> {
        let asker = *request.extensions().get::<Asker>().ok_or_else(|| tonic::Status::internal("no peer"))?;
        self.ask(asker, None).await.map_err(tonic::Status::failed_precondition)?;
        Ok(tonic::Response::new(HealthCheckResponse { status: ServingStatus::Serving.into() }))
    }

    async fn watch(
        &self,
        _: tonic::Request<HealthCheckRequest>,
    ) -> Result<tonic::Response<Self::WatchStream>, tonic::Status> {
        Err(tonic::Status::unimplemented("only Check is served"))
    }
}
