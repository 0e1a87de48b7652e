//! The webhook's routes.

use super::{
    limits,
    lookup::Webhook,
    pods,
    review::{Answer, Review, Verdict, answer},
    workloads,
};
use crate::{json::at, names::PING};
use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    middleware,
    routing::{get, post},
};
use lull_crds::GracefulPolicySpec;
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::sync::watch;

type Shared = State<Arc<Webhook>>;

pub fn routes(webhook: Webhook, stopping: watch::Receiver<bool>) -> Router {
    Router::new()
        .route("/pods", post(review_pod))
        .route("/pods/early", post(review_pod_early))
        .route("/workloads", post(review_workload))
        .route("/policies", post(async |review: Review| answer(review, |_, policy| admit_policy(policy)).await))
        .route("/ping", post(async |review: Review| answer(review, |_, object| answer_ping(object)).await))
        .route("/readyz", get(readiness))
        .route("/livez", get(async || "ok"))
        .layer(DefaultBodyLimit::max(limits::LARGEST_REVIEW))
        .layer(middleware::from_fn_with_state(stopping, limits::guard))
        .with_state(Arc::new(webhook))
}

async fn review_pod(State(webhook): Shared, review: Review) -> Answer {
    answer(review, |namespace, pod| pods::admit(&webhook, namespace, pod)).await
}

async fn review_pod_early(State(webhook): Shared, review: Review) -> Answer {
    answer(review, |namespace, pod| pods::admit_early(&webhook, namespace, pod)).await
}

async fn review_workload(State(webhook): Shared, review: Review) -> Answer {
    answer(review, |namespace, workload| workloads::admit(&webhook, namespace, workload)).await
}

async fn readiness(State(webhook): Shared) -> StatusCode {
    if webhook.is_ready() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

async fn admit_policy(policy: Value) -> anyhow::Result<Verdict> {
    Ok(match GracefulPolicySpec::check_past_schema(&policy["spec"]) {
        Ok(()) => Verdict::unchanged(),
        Err(error) => Verdict::Refuse(error.to_string()),
    })
}

/// Marks the object, which shows its sender that the API server reaches the webhook.
async fn answer_ping(object: Value) -> anyhow::Result<Verdict> {
    let mut answered = object.clone();
    *at(&mut answered, &["metadata", "annotations", PING]) = json!("answered");
    Ok(Verdict::Admit { patch: json_patch::diff(&object, &answered), warnings: Vec::new() })
}
