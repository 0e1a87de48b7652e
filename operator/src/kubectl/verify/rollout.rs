//! Restarts a workload, and watches each of its old pods go.

use crate::{
    connection::Cluster,
    workload::{Reference, has_condition, text, title},
};
use anyhow::{Context, ensure};
use futures::StreamExt;
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::LabelSelector, jiff::Timestamp};
use kube::{
    ResourceExt,
    api::{ApiResource, ListParams, Patch, PatchParams},
    core::Selector,
    runtime::{WatchStreamExt, watcher},
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use tokio::{sync::watch, time::Instant};

pub struct Rollout {
    pub workload: Value,
    reference: Reference,
    selector: Selector,
    pub began: Instant,
    /// By UID, since a StatefulSet's pods keep their names.
    pub old: BTreeMap<String, Life>,
}

pub struct Life {
    pub last: Value,
    pub deleted: Option<Instant>,
    pub gone: Option<Instant>,
}

impl Rollout {
    pub async fn prepare(cluster: &Cluster, reference: Reference) -> anyhow::Result<Self> {
        let workload = cluster.get(&reference.resource, &reference.name).await?;
        let (spec, title) = (&workload["spec"], title(&workload));
        let strategy = &spec["updateStrategy"];
        ensure!(spec["paused"] != true, "{title} is paused");
        ensure!(strategy["type"] != "OnDelete", "{title} has the strategy OnDelete, so it can't be rolled");
        ensure!(
            strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0) == 0,
            "{title} has a partition, so not all of it would roll"
        );
        let selector: Selector = LabelSelector::deserialize(&spec["selector"])?.try_into()?;

        let selected =
            ListParams::default().labels_from(&selector).fields("status.phase!=Succeeded,status.phase!=Failed");
        let mut pods = cluster.list(&ApiResource::erase::<Pod>(&()), Some(&cluster.namespace), selected).await?;
        pods.retain(|pod| {
            pod["metadata"]["deletionTimestamp"].is_null() && !pod["metadata"]["ownerReferences"].is_null()
        });
        ensure!(
            !pods.is_empty() && pods.iter().all(|pod| has_condition(pod, "Ready")),
            "{title} must have pods, and all Ready: see kubectl lull status"
        );
        let old = pods
            .into_iter()
            .map(|last| (text(&last["metadata"]["uid"]).into(), Life { last, deleted: None, gone: None }));
        Ok(Self { workload, reference, selector, began: Instant::now(), old: old.collect() })
    }

    /// Returns once the old pods have gone and every new one is Ready.
    pub async fn run(&mut self, cluster: &Cluster, progress: &watch::Sender<String>) -> anyhow::Result<()> {
        let pods = cluster.api(&ApiResource::erase::<Pod>(&()), Some(&cluster.namespace));
        let mut events =
            std::pin::pin!(watcher(pods, watcher::Config::default().labels_from(&self.selector)).default_backoff());
        let (mut restarted, mut listed, mut new) = (false, BTreeSet::new(), BTreeMap::new());
        loop {
            match events.next().await.context("the watch of the pods ended")? {
                Ok(watcher::Event::Init) => (listed, new) = Default::default(),
                Ok(watcher::Event::InitDone) => {
                    let missing = self.old.iter_mut().filter(|(uid, _)| !listed.contains(*uid));
                    missing.for_each(|(_, life)| life.gone = life.gone.or(Some(Instant::now())));
                    if !std::mem::replace(&mut restarted, true) {
                        self.restart(cluster).await?;
                    }
                }
                Ok(watcher::Event::InitApply(pod) | watcher::Event::Apply(pod)) => {
                    let uid = pod.uid().unwrap_or_default();
                    listed.insert(uid.clone());
                    self.note(uid, json!(pod), false, &mut new);
                }
                Ok(watcher::Event::Delete(pod)) => self.note(pod.uid().unwrap_or_default(), json!(pod), true, &mut new),
                Err(error) if !restarted => return Err(error.into()),
                Err(_) => {}
            }
            let (gone, ready) = (
                self.old.values().filter(|life| life.gone.is_some()).count(),
                new.values().filter(|ready| **ready).count(),
            );
            progress.send_replace(format!("{gone} of {} old pods gone, {ready} new ones Ready", self.old.len()));
            // Only a Deployment makes a pod's successor before that has gone.
            let least = if self.workload["kind"] == "Deployment" { 1 } else { self.old.len() };
            if gone == self.old.len() && ready >= least && ready == new.len() {
                return Ok(());
            }
        }
    }

    /// `new` is whether each new pod is Ready.
    fn note(&mut self, uid: String, pod: Value, gone: bool, new: &mut BTreeMap<String, bool>) {
        let deleted = gone || !pod["metadata"]["deletionTimestamp"].is_null();
        match self.old.get_mut(&uid) {
            Some(life) => {
                *life = Life {
                    last: pod,
                    deleted: life.deleted.or(deleted.then(Instant::now)),
                    gone: gone.then(Instant::now),
                }
            }
            None if deleted || ["Succeeded", "Failed"].contains(&text(&pod["status"]["phase"])) => _ = new.remove(&uid),
            None => _ = new.insert(uid, has_condition(&pod, "Ready")),
        }
    }

    async fn restart(&mut self, cluster: &Cluster) -> anyhow::Result<()> {
        let annotations = json!({"kubectl.kubernetes.io/restartedAt": Timestamp::now().to_string()});
        let patch = Patch::Merge(json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}));
        let workloads = cluster.api(&self.reference.resource, Some(&cluster.namespace));
        self.began = Instant::now();
        cluster.call(workloads.patch(&self.reference.name, &PatchParams::default(), &patch)).await.map(drop)
    }
}
