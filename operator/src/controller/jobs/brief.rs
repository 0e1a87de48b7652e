//! Gives a pod its brief: in its annotation while it serves, and at its agent's port once it has been deleted.

use crate::{
    api::{self, Outcome},
    brief_key::BriefKey,
    controller::pods::InjectedPod,
};
use anyhow::{Context, ensure};
use http::Request;
use hyper_util::{client::legacy, rt::TokioExecutor};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use lull_admission::names::BRIEF;
use lull_plan::{
    Brief,
    names::{BRIEF_PATH, SIGNATURE_HEADER},
};
use serde_json::json;
use std::{net::SocketAddr, time::Duration};

/// This leaves room for one lost SYN. A deadline that came any later would be of little use.
const ANSWER_LIMIT: Duration = Duration::from_secs(3);

pub struct BriefWrite {
    pub namespace: String,
    pub name: String,
    pub brief: Brief,
}

pub struct BriefPost {
    pub agent: SocketAddr,
    pub brief: Brief,
}

impl BriefWrite {
    pub(super) async fn attempt(&self, client: &Client) -> Outcome {
        let annotation = (!self.brief.says_nothing()).then(|| self.brief.encode());
        // The UID keeps the brief from a later pod of the same name.
        let patch = Patch::Merge(json!({"metadata": {"uid": self.brief.pod, "annotations": {BRIEF: annotation}}}));
        let pods = Api::<InjectedPod>::namespaced(client.clone(), &self.namespace);
        api::write("brief", pods.patch_status(&self.name, &PatchParams::default(), &patch)).await
    }
}

impl BriefPost {
    /// A NetworkPolicy or a mesh may keep the operator out for good, so a brief that doesn't arrive is not sent again.
    pub(super) async fn attempt(&self, key: &BriefKey) -> Outcome {
        if let Err(error) = self.send(key).await {
            tracing::info!(pod = self.brief.pod, "a deleted pod did not take its brief: {error:#}");
        }
        Outcome::Done
    }

    async fn send(&self, key: &BriefKey) -> anyhow::Result<()> {
        let body = self.brief.encode();
        let signature = key.sign(&body).context("this replica has no key yet")?;
        let request = Request::post(format!("http://{}{BRIEF_PATH}", self.agent))
            .header(SIGNATURE_HEADER, signature)
            .body(body)?;
        let client = legacy::Client::builder(TokioExecutor::new()).build_http::<String>();
        let status = tokio::time::timeout(ANSWER_LIMIT, client.request(request)).await??.status();
        ensure!(status.is_success(), "its agent answered {status}");
        Ok(())
    }
}
