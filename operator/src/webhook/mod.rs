//! The admission webhook's routes.

mod lookup;
mod pods;
mod workloads;

use crate::{json::at, names::PING, resolve::Facts};
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    routing::post,
};
use json_patch::Patch;
use kube::core::{
    DynamicObject,
    admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
};
use serde_json::{Value, json};
use std::sync::Arc;

/// The API server takes objects of 3 MiB, and an update carries two.
const LARGEST_REVIEW: usize = 7 * 1024 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "PascalCase")]
pub enum MissingPolicy {
    Refuse,
    Admit,
}

pub struct Webhook {
    pub client: kube::Client,
    /// Those that hold in every namespace.
    pub facts: Facts,
    pub missing_policy: MissingPolicy,
}

enum Verdict {
    Admit { patch: Patch, warnings: Vec<String> },
    Refuse(String),
}

type Review = Json<AdmissionReview<DynamicObject>>;
type Answer = Result<Review, (StatusCode, String)>;

pub fn routes(webhook: Webhook) -> Router {
    type Shared = State<Arc<Webhook>>;
    Router::new()
        .route(
            "/pods",
            post(async |State(webhook): Shared, review: Review| {
                answer(review, |namespace, pod| pods::admit(&webhook, namespace, pod)).await
            }),
        )
        .route(
            "/workloads",
            post(async |State(webhook): Shared, review: Review| {
                answer(review, |namespace, workload| workloads::admit(&webhook, namespace, workload)).await
            }),
        )
        .route("/ping", post(async |review: Review| answer(review, |_, object| pong(object)).await))
        .layer(DefaultBodyLimit::max(LARGEST_REVIEW))
        .with_state(Arc::new(webhook))
}

/// A failure of ours is an HTTP error, not a refusal, so that the webhook's `failurePolicy` decides.
async fn answer<F>(Json(review): Review, decide: impl FnOnce(String, Value) -> F) -> Answer
where
    F: Future<Output = anyhow::Result<Verdict>>,
{
    let request: AdmissionRequest<DynamicObject> =
        review.try_into().map_err(|_| (StatusCode::BAD_REQUEST, "the review has no request".into()))?;
    let respond = async {
        let response = AdmissionResponse::from(&request);
        let verdict =
            decide(request.namespace.clone().unwrap_or_default(), serde_json::to_value(&request.object)?).await?;
        anyhow::Ok(match verdict {
            Verdict::Refuse(reason) => response.deny(reason),
            Verdict::Admit { patch, warnings } => {
                let mut response = if patch.is_empty() { response } else { response.with_patch(patch)? };
                response.warnings = Some(warnings.iter().map(|warning| format!("Lull: {warning}")).collect());
                response
            }
        })
    };
    respond.await.map(|response| Json(response.into_review())).map_err(|error| {
        tracing::error!(namespace = request.namespace, kind = request.kind.kind, "admission failed: {error:#}");
        (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    })
}

async fn pong(object: Value) -> anyhow::Result<Verdict> {
    let mut answered = object.clone();
    *at(&mut answered, &["metadata", "annotations", PING]) = json!("answered");
    Ok(Verdict::Admit { patch: json_patch::diff(&object, &answered), warnings: Vec::new() })
}
