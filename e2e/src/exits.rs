//! Watches a namespace's pods, to know when each came, was ready, was deleted and was gone.

use crate::cluster::container_status;
use anyhow::Context;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    runtime::{WatchStreamExt, watcher},
};
use lull_fixture::{Farewell, wall_clock};
use lull_plan::{Report, names::AGENT_CONTAINER};
use serde_json::Value;
use std::{collections::HashMap, time::Duration};
use tokio::sync::watch;

/// What has been seen of one pod. Times are since the Unix epoch.
#[derive(Clone, Debug, Default)]
pub struct Life {
    pub created: Duration,
    pub ready: Option<Duration>,
    pub deleted: Option<Duration>,
    pub gone: Option<Duration>,
    pub last: Value,
}

/// A pod that has gone.
#[derive(Clone, Debug)]
pub struct Exit {
    pub name: String,
    pub deleted: Duration,
    pub gone: Duration,
    /// The pod as it last was.
    pub pod: Value,
}

pub async fn record(pods: Api<Pod>, lives: watch::Sender<HashMap<String, Life>>) {
    let mut events = std::pin::pin!(watcher(pods, watcher::Config::default()).default_backoff());
    while let Some(event) = events.next().await {
        let (pod, gone) = match event {
            Ok(watcher::Event::Apply(pod) | watcher::Event::InitApply(pod)) => (pod, false),
            Ok(watcher::Event::Delete(pod)) => (pod, true),
            _ => continue,
        };
        lives.send_modify(|lives| {
            // A name may be used again once its pod has gone.
            lives.retain(|name, life| *name != pod.name_any() || life.gone.is_none());
            let life = lives.entry(pod.name_any()).or_insert(Life { created: wall_clock(), ..Life::default() });
            life.observe(&pod, gone);
        });
    }
}

impl Life {
    fn observe(&mut self, pod: &Pod, gone: bool) {
        let now = wall_clock();
        self.last = serde_json::json!(pod);
        if has_condition(&self.last, "Ready") {
            self.ready.get_or_insert(now);
        }
        if gone || pod.metadata.deletion_timestamp.is_some() {
            self.deleted.get_or_insert(now);
        }
        if gone {
            self.gone = Some(now);
        }
    }
}

pub fn has_condition(pod: &Value, kind: &str) -> bool {
    pod["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|condition| condition["type"] == kind && condition["status"] == "True")
}

impl Exit {
    pub fn took(&self) -> Duration {
        self.gone - self.deleted
    }

    pub fn report(&self) -> anyhow::Result<Report> {
        Ok(Report::decode(self.message(AGENT_CONTAINER)?)?)
    }

    pub fn farewell(&self, container: &str) -> anyhow::Result<Farewell> {
        Ok(serde_json::from_str(self.message(container)?)?)
    }

    /// How long after the deletion the app got its SIGTERM.
    pub fn sigterm_after(&self) -> anyhow::Result<Duration> {
        Ok(self.farewell("app")?.sigterm.saturating_sub(self.deleted))
    }

    pub fn exit_code(&self, container: &str) -> Option<i64> {
        container_status(&self.pod, container)["state"]["terminated"]["exitCode"].as_i64()
    }

    fn message(&self, container: &str) -> anyhow::Result<&str> {
        let status = container_status(&self.pod, container);
        status["state"]["terminated"]["message"]
            .as_str()
            .with_context(|| format!("{container} left no message: {status}"))
    }
}
