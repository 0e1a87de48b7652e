//! The key with which the operator signs the briefs that it sends over the network. All replicas share it through a
//! Secret, and each pod gets its public half at admission, so it is never rotated.

use crate::{
    api::{self, mirror::changes, named},
    metrics::METRICS,
};
use anyhow::Context;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use backon::Retryable;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::json;
use std::{
    pin::pin,
    sync::{Arc, Mutex, PoisonError},
};

/// The Secret's one file, which has the key in PKCS #8.
const KEY_FILE: &str = "key";

#[derive(Default)]
pub struct BriefKey(Mutex<Option<Arc<Ed25519KeyPair>>>);

impl BriefKey {
    /// In Base64. `None` until the key is established.
    pub fn public(&self) -> Option<String> {
        Some(BASE64_STANDARD.encode(self.current()?.public_key()))
    }

    /// In Base64. `None` until the key is established.
    pub fn sign(&self, body: &str) -> Option<String> {
        Some(BASE64_STANDARD.encode(self.current()?.sign(body.as_bytes())))
    }

    /// Returns once the Secret of this name has the key, however long that takes.
    pub async fn establish(&self, secrets: &Api<Secret>, name: &str) {
        let tries = (|| self.reconcile(secrets, name)).retry(api::backoff());
        drop(tries.notify(|error, _| api::note_failure("brief key", error)).await);
    }

    /// Never returns.
    pub async fn maintain(&self, secrets: &Api<Secret>, name: &str) {
        let mut changes = pin!(changes(api::watch(secrets.clone(), named(name))));
        while changes.next().await.is_some() {
            self.establish(secrets, name).await;
        }
    }

    /// A Secret that was emptied gets the key that running pods know, if this replica has that.
    async fn reconcile(&self, secrets: &Api<Secret>, name: &str) -> anyhow::Result<()> {
        let secret = api::call(secrets.get(name)).await.with_context(|| format!("reading the Secret {name}"))?;
        let stored = secret.data.as_ref().and_then(|files| Ed25519KeyPair::from_pkcs8(&files.get(KEY_FILE)?.0).ok());
        let key = match stored {
            Some(key) => Arc::new(key),
            None => {
                let key = self.current().map_or_else(|| Ed25519KeyPair::generate().map(Arc::new), Ok)?;
                let file = ByteString(key.to_pkcs8()?.as_ref().to_vec());
                let patch = json!({"metadata": {"resourceVersion": secret.metadata.resource_version}, "data": {KEY_FILE: file}});
                METRICS.count_write("certificate");
                api::call(secrets.patch(name, &PatchParams::default(), &Patch::Merge(patch)))
                    .await
                    .context("storing it")?;
                key
            }
        };
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(key);
        Ok(())
    }

    fn current(&self) -> Option<Arc<Ed25519KeyPair>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::fake_server::ApiServer;

    #[tokio::test(start_paused = true)]
    async fn replicas_share_one_key_and_put_it_back_into_an_emptied_secret() {
        let server = ApiServer::default();
        let secrets = Api::default_namespaced(server.client());
        let empty = || server.apply("secrets", json!({"metadata": {"name": "brief", "namespace": "default"}}));
        let [first, second, later] = [(); 3].map(|()| BriefKey::default());
        empty();
        tokio::join!(first.establish(&secrets, "brief"), second.establish(&secrets, "brief"));
        assert!(first.public().is_some());
        assert_eq!(first.public(), second.public());

        empty();
        first.establish(&secrets, "brief").await;
        later.establish(&secrets, "brief").await;
        assert_eq!(later.public(), second.public());
    }
}
