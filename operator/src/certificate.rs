//! The webhook's certificate: made once, kept in a Secret that all replicas share, and trusted
//! through the webhook configuration's `caBundle`.

use anyhow::Context;
use axum_server::tls_rustls::RustlsConfig;
use backon::{ExponentialBuilder, Retryable};
use futures::{StreamExt, stream};
use k8s_openapi::{
    ByteString,
    api::{admissionregistration::v1::MutatingWebhookConfiguration, core::v1::Secret},
};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
    runtime::{WatchStreamExt, watcher},
};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use serde_json::json;
use std::{collections::BTreeMap, time::Duration};

const CA: &str = "ca.crt";
const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";

type Files = BTreeMap<String, ByteString>;

pub struct Certificate {
    secrets: Api<Secret>,
    configurations: Api<MutatingWebhookConfiguration>,
    /// Of the Secret, the Service and the webhook configuration alike.
    name: String,
    host: String,
}

impl Certificate {
    pub fn new(client: &Client, name: &str) -> Self {
        Self {
            secrets: Api::default_namespaced(client.clone()),
            configurations: Api::all(client.clone()),
            name: name.into(),
            host: format!("{name}.{}.svc", client.default_namespace()),
        }
    }

    /// Returns once the certificate is stored and trusted, however long that takes.
    pub async fn establish(&self) -> anyhow::Result<RustlsConfig> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(10));
        (|| self.reconcile())
            .retry(backoff.with_jitter().without_max_times())
            .notify(|error, _| tracing::warn!("the webhook's certificate is not in place yet: {error:#}"))
            .await
    }

    /// Keeps `served` and the `caBundle` in step with the Secret.
    pub async fn maintain(&self, served: &RustlsConfig) -> anyhow::Result<()> {
        let by_name = watcher::Config::default().fields(&format!("metadata.name={}", self.name));
        let secret = watcher(self.secrets.clone(), by_name.clone())
            .default_backoff()
            .touched_objects()
            .map(|change| change.map(drop));
        let configuration = watcher(self.configurations.clone(), by_name)
            .default_backoff()
            .touched_objects()
            .map(|change| change.map(drop));
        let mut changes = std::pin::pin!(stream::select(secret, configuration));
        while let Some(change) = changes.next().await {
            match change {
                Ok(()) => served.reload_from_config(self.establish().await?.get_inner()),
                Err(error) => tracing::warn!("watching the webhook's certificate: {error}"),
            }
        }
        anyhow::bail!("the watch of the webhook's certificate ended")
    }

    async fn reconcile(&self) -> anyhow::Result<RustlsConfig> {
        let secret = self.secrets.get(&self.name).await.context("reading the Secret that the chart makes")?;
        let stored = load(secret.data.unwrap_or_default()).await;
        let (ca, config) = match stored {
            Ok(loaded) => loaded,
            Err(_) => {
                let files = issue(&self.host)?;
                // With the version, only one replica's certificate is ever stored.
                let patch = json!({"metadata": {"resourceVersion": secret.metadata.resource_version}, "data": files});
                self.secrets
                    .patch(&self.name, &PatchParams::default(), &Patch::Merge(patch))
                    .await
                    .context("storing it")?;
                tracing::info!("made a CA and a certificate for {}", self.host);
                load(files).await?
            }
        };
        self.trust(&ca).await.context("setting the caBundle")?;
        Ok(config)
    }

    async fn trust(&self, ca: &ByteString) -> kube::Result<()> {
        let configuration = self.configurations.get(&self.name).await?;
        let stale = configuration
            .webhooks
            .iter()
            .flatten()
            .filter(|webhook| webhook.client_config.ca_bundle.as_ref() != Some(ca));
        let webhooks: Vec<_> =
            stale.map(|webhook| json!({"name": webhook.name, "clientConfig": {"caBundle": ca}})).collect();
        if !webhooks.is_empty() {
            let patch =
                json!({"metadata": {"resourceVersion": configuration.metadata.resource_version}, "webhooks": webhooks});
            self.configurations.patch(&self.name, &PatchParams::default(), &Patch::Strategic(patch)).await?;
        }
        Ok(())
    }
}

async fn load(mut files: Files) -> anyhow::Result<(ByteString, RustlsConfig)> {
    let mut take =
        |name: &str| files.remove(name).filter(|file| !file.0.is_empty()).with_context(|| format!("no {name}"));
    let (ca, certificate, key) = (take(CA)?, take(CERTIFICATE)?, take(KEY)?);
    Ok((ca, RustlsConfig::from_pem(certificate.0, key.0).await?))
}

/// The CA's key signs this one certificate and is thrown away. Neither expires.
fn issue(host: &str) -> Result<Files, rcgen::Error> {
    let mut ca = CertificateParams::default();
    ca.distinguished_name.push(DnType::CommonName, "Lull webhook CA");
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

    let mut server = CertificateParams::new([host.to_owned()])?;
    server.distinguished_name.push(DnType::CommonName, "Lull webhook");
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let key = KeyPair::generate()?;
    let files = [(CA, ca.pem()), (CERTIFICATE, server.signed_by(&key, &ca)?.pem()), (KEY, key.serialize_pem())];
    Ok(files.into_iter().map(|(name, pem)| (name.into(), ByteString(pem.into_bytes()))).collect())
}
