//! The admission webhook's routes.

mod limits;
mod lookup;
mod pods;
mod workloads;

use crate::{catalog::Catalog, json::at, metrics::METRICS, names::PING, resolve::Settings};
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    middleware,
    routing::{get, post},
};
use json_patch::Patch;
use kube::core::{
    DynamicObject,
    admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
};
use lull_crds::GracefulPolicySpec;
use serde_json::{Value, json};
use std::sync::{Arc, OnceLock};
use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "PascalCase")]
pub enum MissingPolicy {
    Refuse,
    Admit,
}

pub struct Webhook {
    client: kube::Client,
    catalog: Arc<Catalog>,
    settings: Settings,
    missing_policy: MissingPolicy,
    /// The cluster's minor version, once that allows a proxy.
    new_enough: OnceLock<u32>,
}

enum Verdict {
    Admit { patch: Patch, warnings: Vec<String> },
    Refuse(String),
}

type Review = Json<AdmissionReview<DynamicObject>>;
type Answer = Result<Review, (StatusCode, String)>;

impl Webhook {
    pub fn new(client: kube::Client, catalog: Arc<Catalog>, settings: Settings, missing_policy: MissingPolicy) -> Self {
        Self { client, catalog, settings, missing_policy, new_enough: OnceLock::new() }
    }
}

pub fn routes(webhook: Webhook, stopping: watch::Receiver<bool>) -> Router {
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
        .route("/policies", post(async |review: Review| answer(review, |_, policy| admit_policy(policy)).await))
        .route("/ping", post(async |review: Review| answer(review, |_, object| pong(object)).await))
        .route(
            "/readyz",
            get(
                async |State(webhook): Shared| {
                    if webhook.catalog.is_listed() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
                },
            ),
        )
        .route("/livez", get(async || "ok"))
        .layer(DefaultBodyLimit::max(limits::LARGEST_REVIEW))
        .layer(middleware::from_fn_with_state(stopping, limits::guard))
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
        METRICS.count_admission(if matches!(verdict, Verdict::Refuse(_)) { "refused" } else { "admitted" });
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

async fn admit_policy(policy: Value) -> anyhow::Result<Verdict> {
    Ok(match GracefulPolicySpec::check_past_schema(&policy["spec"]) {
        Ok(()) => Verdict::Admit { patch: Patch::default(), warnings: Vec::new() },
        Err(error) => Verdict::Refuse(error.to_string()),
    })
}

async fn pong(object: Value) -> anyhow::Result<Verdict> {
    let mut answered = object.clone();
    *at(&mut answered, &["metadata", "annotations", PING]) = json!("answered");
    Ok(Verdict::Admit { patch: json_patch::diff(&object, &answered), warnings: Vec::new() })
}
