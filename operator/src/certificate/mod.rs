//! The webhook's certificate: kept in a Secret that all replicas share, and trusted through the webhook
//! configuration's `caBundle`. Any replica may write either, tied to the version that it read, since a
//! webhook must not wait for an election.

mod rotation;

use crate::{api, metrics::METRICS, mirror::changes};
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
    runtime::watcher,
};
use rotation::{CERTIFICATE, Files, KEY, Rotation};
use serde_json::{Value, json};
use std::time::{Duration, SystemTime};
use tokio::time::Instant;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Certificate {
    secrets: Api<Secret>,
    configurations: Api<MutatingWebhookConfiguration>,
    /// Of the Service and the webhook configuration, and of the Secret unless that is another's.
    name: String,
    /// Another controller fills this Secret and the `caBundle`.
    external: Option<String>,
    rotation: Rotation,
    /// The bundle that is in place, and since when this replica has known that.
    trusted: Option<(ByteString, Instant)>,
}

impl Certificate {
    pub fn new(client: &Client, name: &str, lifetime: Duration, external: Option<String>) -> Self {
        Self {
            secrets: Api::default_namespaced(client.clone()),
            configurations: Api::all(client.clone()),
            name: name.into(),
            external,
            rotation: Rotation { host: format!("{name}.{}.svc", client.default_namespace()), lifetime },
            trusted: None,
        }
    }

    /// Returns once the certificate is stored and trusted, however long that takes.
    pub async fn establish(&mut self) -> RustlsConfig {
        let mut delays = api::backoff().build();
        loop {
            match self.reconcile().await {
                Ok(config) => return config,
                Err(error) => api::failed("certificate", &error),
            }
            tokio::time::sleep(delays.next().unwrap_or_default()).await;
        }
    }

    /// Rotates it, and keeps `served` and the `caBundle` in step with the Secret.
    pub async fn maintain(&mut self, served: &RustlsConfig) {
        let named = |name: &str| watcher::Config::default().fields(&format!("metadata.name={name}"));
        let secret = changes(api::watch(self.secrets.clone(), named(self.secret_name()))).map(drop);
        let configuration = changes(api::watch(self.configurations.clone(), named(&self.name))).map(drop);
        let mut changes = std::pin::pin!(stream::select(secret, configuration));
        loop {
            drop(tokio::time::timeout((self.rotation.lifetime / 30).min(LONGEST_PAUSE), changes.next()).await);
            served.reload_from_config(self.establish().await.get_inner());
        }
    }

    fn secret_name(&self) -> &str {
        self.external.as_ref().unwrap_or(&self.name)
    }

    async fn reconcile(&mut self) -> anyhow::Result<RustlsConfig> {
        let secret = api::call(self.secrets.get(self.secret_name())).await.context("reading the Secret")?;
        let stored = Files(secret.data.unwrap_or_default());
        let load = |files: &Files| RustlsConfig::from_pem(files.get(CERTIFICATE), files.get(KEY));
        let loaded = load(&stored).await;
        if self.external.is_some() {
            return loaded.ok().context("the Secret has no usable tls.crt and tls.key");
        }

        let trusted = self.trusted.take().filter(|(bundle, _)| *bundle == stored.bundle());
        let trusted_for = trusted.as_ref().map_or(Duration::ZERO, |(_, since)| since.elapsed());
        let files = self.rotation.next(&stored, loaded.is_ok(), trusted_for, SystemTime::UNIX_EPOCH.elapsed()?)?;
        if files != stored {
            let data: Value = stored
                .0
                .keys()
                .chain(files.0.keys())
                .map(|name| (name.clone(), files.0.get(name).map(|file| json!(file))))
                .collect();
            let patch =
                Patch::Merge(json!({"metadata": {"resourceVersion": secret.metadata.resource_version}, "data": data}));
            METRICS.count_write("certificate");
            api::call(self.secrets.patch(&self.name, &PatchParams::default(), &patch)).await.context("storing it")?;
            tracing::info!(expires = files.expires(), "renewed the webhook's certificates");
        }
        let was_in_place = self.trust(&files.bundle()).await.context("setting the caBundle")?;
        let trusted = trusted.filter(|(bundle, _)| was_in_place && *bundle == files.bundle());
        self.trusted = trusted.or_else(|| Some((files.bundle(), Instant::now())));
        METRICS.certificate_expiry.set(files.expires().unwrap_or(0).cast_signed());
        Ok(load(&files).await?)
    }

    /// Returns whether the bundle was there already.
    async fn trust(&self, bundle: &ByteString) -> kube::Result<bool> {
        let configuration = api::call(self.configurations.get(&self.name)).await?;
        let stale = configuration
            .webhooks
            .iter()
            .flatten()
            .filter(|webhook| webhook.client_config.ca_bundle.as_ref() != Some(bundle));
        let webhooks: Vec<_> =
            stale.map(|webhook| json!({"name": webhook.name, "clientConfig": {"caBundle": bundle}})).collect();
        if webhooks.is_empty() {
            return Ok(true);
        }
        let patch =
            json!({"metadata": {"resourceVersion": configuration.metadata.resource_version}, "webhooks": webhooks});
        METRICS.count_write("certificate");
        api::call(self.configurations.patch(&self.name, &PatchParams::default(), &Patch::Strategic(patch)))
            .await
            .map(|_| false)
    }
}
