//! Asks a pod's agent for the result of its warm-up. An agent has no API token to tell it by itself.

use crate::api::Outcome;
use anyhow::anyhow;
use http_body_util::{BodyExt, Limited};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use k8s_openapi::api::core::v1::ObjectReference;
use lull_plan::{WarmupResult, names::STATUS_PATH};
use serde::Deserialize;
use std::{net::SocketAddr, time::Duration};

const ANSWER_LIMIT: Duration = Duration::from_secs(5);
const LARGEST_ANSWER: usize = 256 * 1024;

pub struct WarmupRead {
    pub pod: ObjectReference,
    pub agent: SocketAddr,
    pub result: Option<WarmupResult>,
}

/// The part of /status that is read. It holds no text, so no pod can put words into an Event.
#[derive(Deserialize)]
struct Status {
    warmup: Option<WarmupResult>,
}

impl WarmupRead {
    /// A NetworkPolicy or a mesh may keep the operator out for good, so a read that fails is not tried again.
    pub(super) async fn attempt(&mut self) -> Outcome {
        match ask(self.agent).await {
            Ok(result) => self.result = result,
            Err(error) => tracing::debug!(pod = self.pod.name, "can't read a warm-up's result: {error:#}"),
        }
        Outcome::Done
    }
}

async fn ask(agent: SocketAddr) -> anyhow::Result<Option<WarmupResult>> {
    let client = Client::builder(TokioExecutor::new()).build_http::<String>();
    let read = async {
        let response = client.get(format!("http://{agent}{STATUS_PATH}").parse()?).await?;
        let body =
            Limited::new(response.into_body(), LARGEST_ANSWER).collect().await.map_err(|error| anyhow!(error))?;
        Ok(serde_json::from_slice::<Status>(&body.to_bytes())?.warmup)
    };
    tokio::time::timeout(ANSWER_LIMIT, read).await?
}
