//! Keeps a secret path in each webhook of the operator's configurations, and learns the paths that other replicas wrote.
//! A webhook must not wait for an election, so any replica may write. Each write is tied to the version that it read.

mod paths;
mod wanted;

pub use paths::Paths;

use crate::{
    api::{self, mirror::changes},
    catalog::Grants,
    metrics::METRICS,
};
use anyhow::{Context, anyhow};
use backon::Retryable;
use futures::{StreamExt, future::join_all};
use k8s_openapi::{
    api::{admissionregistration::v1::MutatingWebhookConfiguration, core::v1::Pod},
    jiff::Timestamp,
};
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, PartialObjectMeta, Patch, PatchParams},
    runtime::watcher::{Config, Event},
};
use serde_json::json;
use std::{pin::pin, time::Duration};
use tokio::{sync::Notify, time::sleep};
use wanted::{Situation, path_of};

const FIELD_MANAGER: &str = "lull-webhook-paths";
/// The replicas of these releases answer only at paths with no secret.
const OLD_REPLICAS: &str = "app.kubernetes.io/name=lull-operator,app.kubernetes.io/version in (0.1.0,0.2.0)";
const NOT_ENDED: &str = "status.phase!=Succeeded,status.phase!=Failed";
/// An old replica on a dead node never goes, so its deadline passes with no change to watch.
const RECHECK_PAUSE: Duration = Duration::from_secs(60);

/// By this long after a replica's start every API server reaches it, and so has stopped quoting paths in its refusals.
const SETTLING_TIME: Duration = Duration::from_secs(30);

pub struct Configurations {
    configurations: Api<MutatingWebhookConfiguration>,
    replicas: Api<PartialObjectMeta<Pod>>,
    main: String,
    early: Option<String>,
    grants: Grants,
    paths: Paths,
}

impl Configurations {
    pub fn new(client: &Client, main: &str, early: Option<String>, grants: Grants) -> Self {
        Self {
            configurations: Api::all(client.clone()),
            replicas: Api::default_namespaced(client.clone()),
            main: main.into(),
            early,
            grants,
            paths: Paths::new(main),
        }
    }

    /// They are filled in while `maintain` runs.
    pub fn paths(&self) -> Paths {
        self.paths.clone()
    }

    /// Returns once every webhook has its path, however long that takes.
    pub async fn establish(&self) {
        self.reconcile_until_done(false).await;
    }

    /// Never returns.
    pub async fn maintain(&self) {
        let changed = Notify::new();
        // The paths are followed apart from the writes, so that a write that keeps failing shuts no API server out.
        let follow = join_all(self.names().map(|name| self.follow_paths(name, &changed)));
        let replace_leaked = async {
            sleep(SETTLING_TIME).await;
            self.reconcile_until_done(true).await;
        };
        tokio::join!(follow, self.reconcile_on_change(&changed), replace_leaked);
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        [&self.main].into_iter().chain(&self.early).map(String::as_str)
    }

    async fn follow_paths(&self, name: &str, changed: &Notify) {
        let mut events = pin!(api::watch(self.configurations.clone(), api::named(name)));
        while let Some(event) = events.next().await {
            let webhooks = match event {
                Event::InitApply(configuration) | Event::Apply(configuration) => configuration.webhooks,
                Event::Delete(_) => None,
                Event::Init | Event::InitDone => continue,
            };
            self.paths.set(name, webhooks.iter().flatten().map(|webhook| path_of(webhook).into()).collect());
            changed.notify_one();
        }
    }

    async fn reconcile_on_change(&self, changed: &Notify) {
        let old_replicas = api::watch(self.replicas.clone(), Config::default().labels(OLD_REPLICAS).fields(NOT_ENDED));
        let mut old_replicas = pin!(changes(old_replicas));
        let mut grants = self.grants.clone();
        loop {
            tokio::select! {
                () = changed.notified() => {}
                Some(()) = old_replicas.next() => {}
                Ok(()) = grants.changed() => {}
                () = sleep(RECHECK_PAUSE) => {}
            }
            self.reconcile_until_done(false).await;
        }
    }

    async fn reconcile_until_done(&self, follows_start: bool) {
        let reconcile = || self.reconcile(follows_start);
        // The delays never run out, so this never gives an error.
        drop(reconcile.retry(api::backoff()).notify(|error, _| api::note_failure("configuration", error)).await);
    }

    async fn reconcile(&self, follows_start: bool) -> anyhow::Result<()> {
        let has_old_replicas = self.has_old_replicas().await.context("listing the operator's replicas")?;
        let situation = Situation { has_old_replicas, follows_start, grants: self.grants.borrow().clone() };
        for name in self.names() {
            match api::call(self.configurations.get(name)).await {
                // An upgrade that turns the early webhook off takes it away, and the right to read it, before this
                // replica. A user deletes the main one in an emergency.
                Err(kube::Error::Api(status)) if [403, 404].contains(&status.code) => {}
                read => self.update(read?, &situation).await.with_context(|| format!("setting the paths of {name}"))?,
            }
        }
        Ok(())
    }

    async fn has_old_replicas(&self) -> kube::Result<bool> {
        let listed =
            api::call(self.replicas.list(&ListParams::default().labels(OLD_REPLICAS).fields(NOT_ENDED))).await?;
        let may_run = |pod: &PartialObjectMeta<Pod>| {
            pod.metadata.deletion_timestamp.as_ref().is_none_or(|deadline| deadline.0 > Timestamp::now())
        };
        Ok(listed.items.iter().any(may_run))
    }

    async fn update(
        &self,
        mut configuration: MutatingWebhookConfiguration,
        situation: &Situation,
    ) -> anyhow::Result<()> {
        let name = configuration.name_any();
        let mut changes = Vec::new();
        for webhook in configuration.webhooks.iter().flatten() {
            changes.extend(situation.change(webhook, name != self.main, &new_secret()?));
        }
        if !changes.is_empty() {
            let is_secret = !situation.has_old_replicas;
            tracing::info!(configuration = name, is_secret, "setting the webhooks' paths and rules");
            let patch = json!({"metadata": {"resourceVersion": configuration.resource_version()}, "webhooks": changes});
            configuration = self.patch(&name, &Patch::Strategic(patch)).await?;
        }
        self.disown(configuration).await
    }

    /// Gives up the ownership of what the operator wrote. Otherwise the server-side apply of `helm rollback` would fail
    /// on a conflict, if it went to a revision that has paths of its own.
    async fn disown(&self, mut configuration: MutatingWebhookConfiguration) -> anyhow::Result<()> {
        let managers = configuration.managed_fields_mut();
        let count = managers.len();
        managers.retain(|entry| entry.manager.as_deref() != Some(FIELD_MANAGER));
        // The API server takes an empty list for no change.
        if managers.len() == count || managers.is_empty() {
            return Ok(());
        }
        let metadata = json!({"resourceVersion": configuration.resource_version(), "managedFields": configuration.managed_fields()});
        self.patch(&configuration.name_any(), &Patch::Merge(json!({"metadata": metadata}))).await?;
        Ok(())
    }

    async fn patch(&self, name: &str, patch: &Patch<serde_json::Value>) -> kube::Result<MutatingWebhookConfiguration> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        METRICS.count_write("configuration");
        api::call(self.configurations.patch(name, &params, patch)).await
    }
}

/// 128 random bits, in the characters that a path may have.
fn new_secret() -> anyhow::Result<String> {
    let mut bytes = [0; 16];
    let random = rustls::crypto::aws_lc_rs::default_provider().secure_random;
    random.fill(&mut bytes).map_err(|_| anyhow!("the system has no random numbers"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
