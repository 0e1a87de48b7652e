//! The route by which the operator reaches the agent of a pod that has been deleted.

use crate::{
    inbox::Handle,
    lifecycle::Event,
    pod::{Addressee, Refused},
};
use axum::{
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode},
    routing::{MethodRouter, post},
};
use lull_plan::{LARGEST_BRIEF, names::SIGNATURE_HEADER};

pub fn route(addressee: Addressee) -> MethodRouter<Handle> {
    let take = async move |State(agent): State<Handle>, headers: HeaderMap, body: Bytes| {
        let signature = headers.get(SIGNATURE_HEADER).map(|value| value.as_bytes()).unwrap_or_default();
        match addressee.open(&body, signature) {
            Ok(brief) => {
                tracing::info!(brief = brief.encode(), "the operator has sent a brief");
                agent.tell(Event::Briefed(brief)).await;
                (StatusCode::OK, String::new())
            }
            Err(refused @ Refused::NotSigned) => (StatusCode::FORBIDDEN, refused.to_string()),
            Err(refused @ Refused::Unusable(_)) => (StatusCode::UNPROCESSABLE_ENTITY, refused.to_string()),
        }
    };
    post(take).layer(DefaultBodyLimit::max(LARGEST_BRIEF))
}
