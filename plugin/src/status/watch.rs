//! `kubectl lull status --watch`: a line for each step that any pod takes, until Ctrl-C.

use super::{
    terminating::Terminating,
    unready::{NotReady, why_not_ready},
};
use crate::{
    agent::AGENTS_AT_ONCE,
    connection::Cluster,
    output,
    owners::Owners,
    terminal::printable,
    workload::{is_terminating, items, text},
};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    api::{ApiResource, DynamicObject},
    runtime::{WatchStreamExt, watcher},
};
use lull_crds::READY_GATE;
use lull_events::drain;
use lull_plan::{Report, names::AGENT_CONTAINER};
use serde::Serialize;
use serde_json::{Value, json};
use std::{cell::RefCell, collections::BTreeMap, time::Duration};
use tokio::time::{Instant, sleep};

/// How often the agents of pods that are starting or stopping are asked.
const PAUSE: Duration = Duration::from_millis(400);

#[derive(Serialize)]
struct Line<'a> {
    seconds: f64,
    namespace: &'a str,
    workload: String,
    pod: &'a str,
    what: String,
}

struct Followed {
    pod: Value,
    /// The last thing that was said of it, without its figures.
    said: Option<String>,
    /// Something has been said of its stop.
    stop_was_told: bool,
}

struct Timeline<'a> {
    cluster: &'a Cluster,
    owners: RefCell<Owners>,
    as_json: bool,
    began: Instant,
    /// The pods that are starting or stopping, by their UIDs. A pod at rest is no work.
    moving: RefCell<BTreeMap<String, Followed>>,
}

/// Returns once its reader has gone.
pub async fn follow(
    cluster: &Cluster,
    namespace: Option<&str>,
    selector: Option<String>,
    owners: Owners,
    as_json: bool,
) -> anyhow::Result<()> {
    let timeline =
        Timeline { cluster, owners: owners.into(), as_json, began: Instant::now(), moving: RefCell::default() };
    let config = watcher::Config { label_selector: selector, ..watcher::Config::default() };
    let pods = watcher(cluster.api(&ApiResource::erase::<Pod>(&()), namespace), config).default_backoff();
    let ended = tokio::select! {
        ended = timeline.take_changes(pods) => ended,
        ended = timeline.ask_agents() => ended,
    };
    Ok(output::unless_reader_has_gone(ended)?)
}

impl Timeline<'_> {
    async fn take_changes(
        &self,
        changes: impl futures::Stream<Item = watcher::Result<watcher::Event<DynamicObject>>>,
    ) -> std::io::Result<()> {
        let mut changes = std::pin::pin!(changes);
        while let Some(change) = changes.next().await {
            match change {
                Ok(watcher::Event::Apply(pod) | watcher::Event::InitApply(pod)) => {
                    let pod = json!(pod);
                    self.learn_owner(&pod).await;
                    self.note(pod)?;
                }
                Ok(watcher::Event::Delete(pod)) => {
                    let pod = json!(pod);
                    self.moving.borrow_mut().remove(uid(&pod));
                    self.print(&pod, farewell(&pod))?;
                }
                // A listing shows again every pod that is still there.
                Ok(watcher::Event::Init) => self.moving.borrow_mut().clear(),
                Ok(watcher::Event::InitDone) => {}
                Err(error) => eprintln!("warning: the watch broke, and is tried again: {error}"),
            }
        }
        Ok(())
    }

    /// Only JSON names the workload. A pod whose ReplicaSet can't be read is named as far as it shows itself.
    async fn learn_owner(&self, pod: &Value) {
        let unread = self.owners.borrow().unread(pod).filter(|_| self.as_json);
        if let Some(id) = unread
            && let Some(kind) = id.built_in()
            && let Ok(owner) =
                self.cluster.call(self.cluster.api(&kind.resource(), Some(&id.namespace)).get(&id.name)).await
        {
            self.owners.borrow_mut().add(&json!(owner));
        }
    }

    fn note(&self, pod: Value) -> std::io::Result<()> {
        let before = self.moving.borrow_mut().remove(uid(&pod));
        let has_ended = matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed");
        let is_ready = crate::workload::has_condition(&pod, "Ready");
        if is_terminating(&pod) {
            if !before.as_ref().is_some_and(|before| is_terminating(&before.pod)) {
                self.print(&pod, "Deleted".into())?;
            }
        } else if has_ended || is_ready {
            let state = if is_ready { "Ready" } else { text(&pod["status"]["phase"]) };
            return if before.is_some() { self.print(&pod, state.into()) } else { Ok(()) };
        }
        let (said, stop_was_told) = before.map(|before| (before.said, before.stop_was_told)).unwrap_or_default();
        self.moving.borrow_mut().insert(uid(&pod).into(), Followed { pod, said, stop_was_told });
        Ok(())
    }

    async fn ask_agents(&self) -> std::io::Result<()> {
        loop {
            sleep(PAUSE).await;
            let pods: Vec<Value> = self.moving.borrow().values().map(|followed| followed.pod.clone()).collect();
            let ask = async |pod: Value| (self.state_of(&pod).await, pod);
            let mut answers = stream::iter(pods).map(ask).buffer_unordered(AGENTS_AT_ONCE);
            while let Some((state, pod)) = answers.next().await {
                if let Some(state) = state.filter(|state| self.is_news(&pod, state)) {
                    self.print(&pod, state)?;
                }
            }
        }
    }

    async fn state_of(&self, pod: &Value) -> Option<String> {
        if !is_terminating(pod) {
            // A gate is always a moment behind, which is no reason to suspect the operator.
            return Some(match why_not_ready(self.cluster, pod).await? {
                NotReady::AwaitsGate => format!("Not Ready: the gate {READY_GATE} is not set yet"),
                NotReady::Other(reason) => format!("Not Ready: {reason}"),
            });
        }
        let stop = Terminating::of(self.cluster, pod).await;
        // The pod's status lags behind an agent that has just exited.
        let agent_has_gone = stop.phase == "Terminating" && crate::agent::container(pod).is_some();
        let has_spoken = self.moving.borrow().get(uid(pod))?.stop_was_told;
        let has_yet_to_hear = stop.phase == "Serving";
        (!(has_yet_to_hear || (agent_has_gone && has_spoken))).then(|| stop.describe())
    }

    /// A wait's running count is no news.
    fn is_news(&self, pod: &Value, state: &str) -> bool {
        let without_figures = Some(state.replace(|c: char| c.is_ascii_digit() || c == '.', "").replace("ms", "s"));
        let mut moving = self.moving.borrow_mut();
        let Some(followed) = moving.get_mut(uid(pod)) else { return false };
        followed.stop_was_told |= is_terminating(pod);
        std::mem::replace(&mut followed.said, without_figures.clone()) != without_figures
    }

    fn print(&self, pod: &Value, what: String) -> std::io::Result<()> {
        let line = Line {
            seconds: self.began.elapsed().as_millis() as f64 / 1000.0,
            namespace: text(&pod["metadata"]["namespace"]),
            workload: self.owners.borrow().of_pod(pod).to_string(),
            pod: text(&pod["metadata"]["name"]),
            what,
        };
        output::write(&if self.as_json {
            format!("{}\n", json!(line))
        } else {
            format!("{:>7.1}s  {}/{}  {}\n", line.seconds, line.namespace, line.pod, printable(&line.what))
        })
    }
}

fn uid(pod: &Value) -> &str {
    text(&pod["metadata"]["uid"])
}

fn farewell(pod: &Value) -> String {
    let agent = items(&pod["status"]["initContainerStatuses"]).iter().find(|status| status["name"] == AGENT_CONTAINER);
    match agent.and_then(|agent| Report::decode(text(&agent["state"]["terminated"]["message"])).ok()) {
        Some(report) => {
            let notice = drain::notice(&report);
            format!("Gone, {}: {}", notice.reason, notice.note)
        }
        None => "Gone".into(),
    }
}
