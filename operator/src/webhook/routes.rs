//! The webhook's routes.

use super::{
    configuration::Paths,
    limits,
    lookup::Webhook,
    pods,
    policies::{self, Change},
    ports,
    review::{Answer, Review, Verdict, answer},
    route::Route,
    workloads,
};
use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    middleware,
    routing::{get, post},
};
use kube::ResourceExt;
use lull_admission::{json::at, names::PING};
use lull_crds::Scope;
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::sync::watch;

type Shared = State<Arc<Webhook>>;

pub fn routes(webhook: Webhook, paths: Paths, stopping: watch::Receiver<bool>) -> Router {
    let known_paths = paths.clone();
    let readiness = async move |State(webhook): Shared| {
        if webhook.is_ready() && known_paths.are_known() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
    };
    let mut router = Router::new();
    for (route, handler) in [
        (Route::Pods, post(review_pod)),
        (Route::EarlyPods, post(review_pod_early)),
        (Route::Workloads, post(review_workload)),
        (Route::Policies, post(review_policy)),
        (Route::Ports, post(review_ports)),
    ] {
        router = router.route(route.path(), handler.clone()).route(&format!("{}/{{secret}}", route.path()), handler);
    }
    router
        .route("/", post(review_by_kind))
        .route("/ping", post(async |review: Review| answer(review, |_, object| answer_ping(object)).await))
        .route("/readyz", get(readiness))
        .route("/livez", get(async || "ok"))
        .layer(DefaultBodyLimit::max(limits::LARGEST_REVIEW))
        .layer(middleware::from_fn_with_state(limits::Guard { paths, stopping }, limits::guard))
        .with_state(Arc::new(webhook))
}

/// An apply of the chart can remove a webhook's path. No pod is missed in the moment until the operator writes another.
async fn review_by_kind(webhook: Shared, review: Review) -> Answer {
    let kind = review.request.as_ref().map_or("", |request| &request.kind.kind);
    match (kind, Scope::of_kind(kind)) {
        ("Pod", _) => review_pod(webhook, review).await,
        ("Service", _) => review_ports(webhook, review).await,
        (_, Some(_)) => review_policy(webhook, review).await,
        (_, None) => review_workload(webhook, review).await,
    }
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

async fn review_ports(State(webhook): Shared, review: Review) -> Answer {
    answer(review, |namespace, object| ports::admit(&webhook, namespace, object)).await
}

async fn review_policy(State(webhook): Shared, review: Review) -> Answer {
    let request = review.request.as_ref();
    // The request to delete a whole collection has no name, but each of its objects does.
    let policy = request.and_then(|request| request.object.as_ref().or(request.old_object.as_ref()));
    let name = policy.map(ResourceExt::name_any).unwrap_or_default();
    let new = request.and_then(|request| request.object.clone());
    answer(review, |home, _| policies::admit(&webhook, Change { home, name, new })).await
}

/// Marks the object, which shows its sender that the API server reaches the webhook.
async fn answer_ping(object: Value) -> anyhow::Result<Verdict> {
    let mut answered = object.clone();
    *at(&mut answered, &["metadata", "annotations", PING]) = json!("answered");
    Ok(Verdict::Admit { patch: json_patch::diff(&object, &answered), warnings: Vec::new() })
}
