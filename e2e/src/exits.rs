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
use lull_plan::{Report, WaitEnd, names::AGENT_CONTAINER};
use serde_json::Value;
use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};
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
    let mut recorder = Recorder::default();
    while let Some(event) = events.next().await {
        // The watcher tries again after an error.
        let Ok(event) = event else { continue };
        lives.send_modify(|lives| recorder.apply(event, lives));
    }
}

#[derive(Default)]
struct Recorder {
    /// The names that the listing under way has shown.
    listed: HashSet<String>,
}

impl Recorder {
    fn apply(&mut self, event: watcher::Event<Pod>, lives: &mut HashMap<String, Life>) {
        match event {
            watcher::Event::Apply(pod) => life_of(&pod, lives).observe(&pod),
            watcher::Event::Delete(pod) => {
                let life = life_of(&pod, lives);
                life.observe(&pod);
                life.end();
            }
            watcher::Event::Init => self.listed.clear(),
            watcher::Event::InitApply(pod) => {
                self.listed.insert(pod.name_any());
                life_of(&pod, lives).observe(&pod);
            }
            // A pod that goes while the watch is broken gets no Delete. The next listing merely lacks it.
            watcher::Event::InitDone => {
                for (name, life) in lives {
                    if !self.listed.contains(name) {
                        life.end();
                    }
                }
            }
        }
    }
}

fn life_of<'a>(pod: &Pod, lives: &'a mut HashMap<String, Life>) -> &'a mut Life {
    let name = pod.name_any();
    // A name may be used again once its pod has gone. That pod is then kept under its UID.
    if lives.get(&name).is_some_and(|life| life.gone.is_some())
        && let Some(earlier) = lives.remove(&name)
    {
        lives.insert(uid(&earlier.last).into(), earlier);
    }
    lives.entry(name).or_insert(Life { created: wall_clock(), ..Life::default() })
}

impl Life {
    fn observe(&mut self, pod: &Pod) {
        let now = wall_clock();
        self.last = serde_json::json!(pod);
        if has_condition(&self.last, "Ready") {
            self.ready.get_or_insert(now);
        }
        if pod.metadata.deletion_timestamp.is_some() {
            self.deleted.get_or_insert(now);
        }
    }

    fn end(&mut self) {
        let now = wall_clock();
        self.deleted.get_or_insert(now);
        self.gone.get_or_insert(now);
    }
}

pub fn uid(pod: &Value) -> &str {
    pod["metadata"]["uid"].as_str().unwrap_or_default()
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

    /// Fails unless the stop ended by itself, with no limit reached.
    pub fn ensure_clean(&self) -> anyhow::Result<()> {
        let report = self.report()?;
        let wait_ended_well = matches!(report.wait_ended, Some(WaitEnd::Lull | WaitEnd::NoTraffic | WaitEnd::History));
        anyhow::ensure!(report.finished && wait_ended_well && report.cut_off.is_empty(), "{report:?}");
        Ok(())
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

#[cfg(test)]
mod tests {
    use super::*;
    use watcher::Event::{Apply, Init, InitApply, InitDone};

    fn pod(name: &str) -> Pod {
        serde_json::from_value(serde_json::json!({"metadata": {"name": name}})).unwrap()
    }

    #[test]
    fn a_pod_that_goes_while_the_watch_is_broken_is_gone_after_the_next_listing() {
        let mut recorder = Recorder::default();
        let mut lives = HashMap::new();
        let before = [Init, InitApply(pod("goes")), InitDone, Apply(pod("stays"))];
        let after = [Init, InitApply(pod("stays")), InitDone];
        for event in before.into_iter().chain(after) {
            recorder.apply(event, &mut lives);
        }
        assert!(lives["goes"].deleted.is_some() && lives["goes"].gone.is_some());
        assert_eq!(lives["stays"].gone, None);
    }
}
