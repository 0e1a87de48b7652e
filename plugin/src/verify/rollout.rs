//! Restarts a workload, and watches each of its old pods go.

use crate::{
    connection::Cluster,
    reference::Reference,
    workload::{can_be_rolled, has_condition, is_terminating, text, title},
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
    resource: ApiResource,
    selector: Selector,
    pub began: Instant,
    /// The pods to replace, by UID, since a StatefulSet's pods keep their names.
    pub old: BTreeMap<String, OldPod>,
    /// Whether each new pod is Ready, by UID.
    new: BTreeMap<String, bool>,
}

pub struct OldPod {
    pub last_seen: Value,
    pub deleted_at: Option<Instant>,
    pub gone_at: Option<Instant>,
}

impl Rollout {
    pub async fn prepare(cluster: &Cluster, reference: &Reference) -> anyhow::Result<Self> {
        let workload = reference.fetch(cluster).await?;
        let spec = &workload["spec"];
        let title = title(&workload);
        ensure!(
            can_be_rolled(&workload),
            "{title} can't be rolled: that takes a pod template whose change replaces its pods"
        );
        let resource = cluster.discover(text(&workload["apiVersion"]), text(&workload["kind"])).await?;
        let resource = resource.context("a workload is in a namespace")?;
        let strategy = &spec["updateStrategy"];
        ensure!(spec["paused"] != true, "{title} is paused");
        ensure!(strategy["type"] != "OnDelete", "{title} has the strategy OnDelete, so it can't be rolled");
        ensure!(
            strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0) == 0,
            "{title} has a partition, so not all of it would roll"
        );
        let selector: Selector = LabelSelector::deserialize(&spec["selector"]).context("its selector")?.try_into()?;

        let selected = ListParams::default().labels_from(&selector);
        let mut pods = cluster.running_pods(Some(&cluster.namespace), selected).await?;
        pods.retain(|pod| !pod["metadata"]["ownerReferences"].is_null());
        ensure!(
            !pods.is_empty() && pods.iter().all(|pod| has_condition(pod, "Ready")),
            "{title} must have pods, and all Ready: see kubectl lull status"
        );
        let mut old = BTreeMap::new();
        for pod in pods {
            let uid = text(&pod["metadata"]["uid"]).to_owned();
            old.insert(uid, OldPod { last_seen: pod, deleted_at: None, gone_at: None });
        }
        Ok(Self { workload, resource, selector, began: Instant::now(), old, new: BTreeMap::new() })
    }

    /// Returns once the old pods have gone and every new one is Ready.
    pub async fn run(&mut self, cluster: &Cluster, progress: &watch::Sender<String>) -> anyhow::Result<()> {
        let pods = cluster.api(&ApiResource::erase::<Pod>(&()), Some(&cluster.namespace));
        let mut events =
            std::pin::pin!(watcher(pods, watcher::Config::default().labels_from(&self.selector)).default_backoff());
        let mut has_restarted = false;
        // The UIDs that the watch has shown since its latest listing began.
        let mut listed = BTreeSet::new();
        loop {
            match events.next().await.context("the watch of the pods ended")? {
                Ok(watcher::Event::Init) => {
                    listed.clear();
                    self.new.clear();
                }
                Ok(watcher::Event::InitDone) => {
                    self.note_unlisted_as_gone(&listed);
                    if !has_restarted {
                        self.restart(cluster).await?;
                        has_restarted = true;
                    }
                }
                Ok(watcher::Event::InitApply(pod) | watcher::Event::Apply(pod)) => {
                    let uid = pod.uid().unwrap_or_default();
                    listed.insert(uid.clone());
                    self.note(uid, json!(pod), false);
                }
                Ok(watcher::Event::Delete(pod)) => self.note(pod.uid().unwrap_or_default(), json!(pod), true),
                Err(error) if !has_restarted => return Err(error.into()),
                // The watcher tries again by itself, and the rollout goes on meanwhile.
                Err(_) => {}
            }
            let gone = self.old.values().filter(|pod| pod.gone_at.is_some()).count();
            let ready = self.new.values().filter(|is_ready| **is_ready).count();
            progress.send_replace(format!("{gone} of {} old pods gone, {ready} new ones Ready", self.old.len()));
            // Any other kind makes a pod's successor before the pod has gone, and an autoscaler may change their number.
            let keeps_its_count = ["StatefulSet", "DaemonSet"].contains(&text(&self.workload["kind"]));
            let least_ready = if keeps_its_count { self.old.len() } else { 1 };
            if gone == self.old.len() && ready >= least_ready && ready == self.new.len() {
                return Ok(());
            }
        }
    }

    /// An old pod that a listing lacks went while the watch was broken.
    fn note_unlisted_as_gone(&mut self, listed: &BTreeSet<String>) {
        for (uid, pod) in &mut self.old {
            if !listed.contains(uid) {
                pod.gone_at.get_or_insert_with(Instant::now);
            }
        }
    }

    fn note(&mut self, uid: String, pod: Value, is_gone: bool) {
        let is_deleted = is_gone || is_terminating(&pod);
        let has_ended = ["Succeeded", "Failed"].contains(&text(&pod["status"]["phase"]));
        if let Some(old) = self.old.get_mut(&uid) {
            old.last_seen = pod;
            if is_deleted {
                old.deleted_at.get_or_insert_with(Instant::now);
            }
            old.gone_at = is_gone.then(Instant::now);
        } else if is_deleted || has_ended {
            self.new.remove(&uid);
        } else {
            self.new.insert(uid, has_condition(&pod, "Ready"));
        }
    }

    async fn restart(&mut self, cluster: &Cluster) -> anyhow::Result<()> {
        let annotations = json!({"kubectl.kubernetes.io/restartedAt": Timestamp::now().to_string()});
        let patch = Patch::Merge(json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}));
        let workloads = cluster.api(&self.resource, Some(&cluster.namespace));
        self.began = Instant::now();
        cluster
            .call(workloads.patch(text(&self.workload["metadata"]["name"]), &PatchParams::default(), &patch))
            .await
            .map(drop)
    }
}
