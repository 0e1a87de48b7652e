//! The middleware that every request passes through. It turns away callers that are not the API server, limits and times
//! a review, and closes its connection while the operator is stopping.

use super::{configuration::Paths, route::Route};
use crate::metrics::METRICS;
use axum::{
    body::HttpBody,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header::CONNECTION},
    middleware::Next,
    response::{IntoResponse, Response},
};
use std::time::{Duration, Instant};
use tokio::sync::{Semaphore, watch};

/// The API server takes objects of 3 MiB, and an update carries two.
pub const LARGEST_REVIEW: usize = 7 * 1024 * 1024;
/// Reviews larger than this take turns, which bounds the memory that they take.
const LARGE: u64 = 256 * 1024;
static LARGE_AT_ONCE: Semaphore = Semaphore::const_new(2);
/// The longest that an API server waits.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// The answers at these paths tell nothing of the cluster.
const OPEN_PATHS: [&str; 3] = ["/ping", "/readyz", "/livez"];

#[derive(Clone)]
pub struct Guard {
    pub paths: Paths,
    pub stopping: watch::Receiver<bool>,
}

pub async fn guard(State(Guard { paths, stopping }): State<Guard>, request: Request, next: Next) -> Response {
    let began = Instant::now();
    let path = request.uri().path().to_owned();
    if !OPEN_PATHS.contains(&path.as_str()) && !paths.include(&path).await {
        METRICS.count_admission("forbidden");
        return (StatusCode::FORBIDDEN, "only the API server may call Lull's webhook").into_response();
    }
    let answered = tokio::time::timeout(TIME_LIMIT, limit_size(request, next)).await;
    let mut response = answered.unwrap_or_else(|_| StatusCode::REQUEST_TIMEOUT.into_response());
    if let Some(route) = Route::of_path(&path) {
        METRICS.time_admission(route.label(), began.elapsed());
        if !response.status().is_success() {
            METRICS.count_admission("failed");
        }
    }
    // An API server would otherwise keep calling over this connection until it is cut.
    if *stopping.borrow() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn limit_size(request: Request, next: Next) -> Response {
    let size = request.body().size_hint();
    if size.lower() > LARGEST_REVIEW as u64 {
        return (StatusCode::PAYLOAD_TOO_LARGE, "a review can be at most 7 MiB").into_response();
    }
    let may_be_large = size.upper().is_none_or(|size| size > LARGE);
    let _turn = if may_be_large { LARGE_AT_ONCE.acquire().await.ok() } else { None };
    next.run(request).await
}
