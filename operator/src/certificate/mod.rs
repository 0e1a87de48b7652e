//! The webhook's certificate. It is kept in a Secret that all replicas share, and trusted through the webhook
//! configuration's `caBundle`. A webhook must not wait for an election, so any replica may write either one.
//! Each write is tied to the version that the replica read.

mod rotation;

use crate::{
    api::{self, mirror::changes, named},
    metrics::METRICS,
};
use anyhow::Context;
use axum_server::tls_rustls::RustlsConfig;
use backon::BackoffBuilder;
use futures::{StreamExt, stream};
use k8s_openapi::{
    ByteString,
    api::{admissionregistration::v1::MutatingWebhookConfiguration, core::v1::Secret},
};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use rotation::{CERTIFICATE, Files, KEY, Rotation};
use serde_json::json;
use std::time::{Duration, SystemTime};
use tokio::time::Instant;

pub struct Certificate {
    secrets: Api<Secret>,
    configurations: Api<MutatingWebhookConfiguration>,
    /// The name of the Service, of the webhook configuration, and of the operator's own Secret.
    name: String,
    /// The name of the early webhook's configuration. Pods are admitted without it too, so it may be missing.
    early_configuration: Option<String>,
    /// If this is set, another controller fills the Secret of this name and the `caBundle`.
    external_secret: Option<String>,
    rotation: Rotation,
    trusted: Option<TrustedBundle>,
    /// As of the last check.
    time_left: Option<Duration>,
}

/// The `caBundle` that is in place.
struct TrustedBundle {
    bundle: ByteString,
    /// When this replica first knew that it was in place.
    since: Instant,
}

impl Certificate {
    pub fn new(client: &Client, name: &str, lifetime: Duration, external_secret: Option<String>) -> Self {
        Self {
            secrets: Api::default_namespaced(client.clone()),
            configurations: Api::all(client.clone()),
            name: name.into(),
            early_configuration: None,
            external_secret,
            rotation: Rotation { host: format!("{name}.{}.svc", client.default_namespace()), lifetime },
            trusted: None,
            time_left: None,
        }
    }

    #[must_use]
    pub fn with_early_configuration(self, name: Option<String>) -> Self {
        Self { early_configuration: name, ..self }
    }

    /// Returns once the certificate is stored and trusted, however long that takes.
    pub async fn establish(&mut self) -> RustlsConfig {
        let mut delays = api::backoff().build();
        loop {
            match self.reconcile().await {
                Ok(config) => return config,
                Err(error) => api::note_failure("certificate", &error),
            }
            tokio::time::sleep(delays.next().unwrap_or_default()).await;
        }
    }

    /// Rotates the certificate for ever, and keeps `served` and the `caBundle` in step with the Secret.
    pub async fn maintain(&mut self, served: &RustlsConfig) {
        let secret = changes(api::watch(self.secrets.clone(), named(self.secret_name())));
        let configuration = |name: &String| changes(api::watch(self.configurations.clone(), named(name))).boxed();
        let configurations = stream::select_all(self.early_configuration.iter().chain([&self.name]).map(configuration));
        let mut changes = std::pin::pin!(stream::select(secret, configurations));
        loop {
            tokio::select! {
                _ = changes.next() => tracing::debug!("the Secret or the webhook configuration has changed"),
                () = tokio::time::sleep(self.rotation.pause(self.time_left)) => {}
            }
            let current = self.establish().await;
            served.reload_from_config(current.get_inner());
        }
    }

    fn secret_name(&self) -> &str {
        self.external_secret.as_ref().unwrap_or(&self.name)
    }

    /// Brings the Secret and the `caBundle` up to date, and returns what to serve.
    async fn reconcile(&mut self) -> anyhow::Result<RustlsConfig> {
        let secret = api::call(self.secrets.get(self.secret_name())).await.context("reading the Secret")?;
        let stored = Files(secret.data.unwrap_or_default());
        let loaded = load(&stored).await;
        if self.external_secret.is_some() {
            // The loader's error could quote the key, so it is left out.
            return loaded.ok().context("the Secret has no usable tls.crt and tls.key");
        }

        // If a step below fails, the bundle's state is unknown, and its time starts again.
        let trusted = self.trusted.take().filter(|trusted| trusted.bundle == stored.bundle());
        let trusted_for = trusted.as_ref().map_or(Duration::ZERO, |trusted| trusted.since.elapsed());
        let now = SystemTime::UNIX_EPOCH.elapsed()?;
        let files = self.rotation.next(&stored, loaded.is_ok(), trusted_for, now)?;
        self.time_left = files.time_left(now);
        if files != stored {
            self.store(&files, &stored, secret.metadata.resource_version).await.context("storing it")?;
            tracing::info!(expires = files.expires(), "renewed the webhook's certificates");
        }

        let bundle = files.bundle();
        let was_in_place = self.set_ca_bundles(&bundle).await.context("setting the caBundle")?;
        let since = match trusted {
            Some(trusted) if was_in_place && trusted.bundle == bundle => trusted.since,
            _ => Instant::now(),
        };
        self.trusted = Some(TrustedBundle { bundle, since });
        METRICS.certificate_expiry.set(files.expires().unwrap_or(0).cast_signed());
        Ok(load(&files).await?)
    }

    async fn store(&self, files: &Files, replaced: &Files, resource_version: Option<String>) -> kube::Result<()> {
        // In a merge patch, null removes a file.
        let mut data = serde_json::Map::new();
        for name in replaced.0.keys() {
            data.insert(name.clone(), json!(null));
        }
        for (name, file) in &files.0 {
            data.insert(name.clone(), json!(file));
        }
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": resource_version}, "data": data}));
        METRICS.count_write("certificate");
        api::call(self.secrets.patch(&self.name, &PatchParams::default(), &patch)).await?;
        Ok(())
    }

    /// Returns whether every webhook had this bundle already.
    async fn set_ca_bundles(&self, bundle: &ByteString) -> kube::Result<bool> {
        let main_had_it = self.set_ca_bundle(&self.name, bundle).await?;
        let Some(early) = &self.early_configuration else { return Ok(main_had_it) };
        match self.set_ca_bundle(early, bundle).await {
            // An upgrade that turns the early webhook off takes it away, and the right to read it, before this replica.
            Err(kube::Error::Api(status)) if [403, 404].contains(&status.code) => Ok(main_had_it),
            early_had_it => Ok(early_had_it? && main_had_it),
        }
    }

    async fn set_ca_bundle(&self, name: &str, bundle: &ByteString) -> kube::Result<bool> {
        let configuration = api::call(self.configurations.get(name)).await?;
        let mut updates = Vec::new();
        for webhook in configuration.webhooks.unwrap_or_default() {
            if webhook.client_config.ca_bundle.as_ref() != Some(bundle) {
                updates.push(json!({"name": webhook.name, "clientConfig": {"caBundle": bundle}}));
            }
        }
        if updates.is_empty() {
            return Ok(true);
        }
        tracing::debug!(webhooks = updates.len(), "setting the caBundle");
        let patch =
            json!({"metadata": {"resourceVersion": configuration.metadata.resource_version}, "webhooks": updates});
        METRICS.count_write("certificate");
        api::call(self.configurations.patch(name, &PatchParams::default(), &Patch::Strategic(patch))).await?;
        Ok(false)
    }
}

async fn load(files: &Files) -> std::io::Result<RustlsConfig> {
    RustlsConfig::from_pem(files.get(CERTIFICATE), files.get(KEY)).await
}
