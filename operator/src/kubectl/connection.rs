//! kubectl's flags for reaching a cluster, and reading from it.

use anyhow::Context;
use http::HeaderValue;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::{
    Api, Client, Config, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use lull_operator::{names::SETTINGS, resolve::Settings};
use serde_json::{Value, json};
use std::{path::PathBuf, time::Duration};

#[derive(clap::Args)]
pub struct Flags {
    /// Default: that of the context.
    #[arg(short, long, global = true, value_parser = crate::workload::parse_name)]
    pub namespace: Option<String>,
    /// The kubeconfig file, in place of $KUBECONFIG and ~/.kube/config.
    #[arg(long, global = true)]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use.
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig's cluster to use.
    #[arg(long, global = true)]
    cluster: Option<String>,
    /// The kubeconfig's user to use.
    #[arg(long, global = true)]
    user: Option<String>,
    /// The API server's URL.
    #[arg(short, long, global = true)]
    server: Option<http::Uri>,
    /// A bearer token, in place of the user's credentials.
    #[arg(long, global = true)]
    token: Option<String>,
    /// A user to impersonate.
    #[arg(long = "as", global = true)]
    as_user: Option<HeaderValue>,
    /// A group to impersonate. It can be repeated.
    #[arg(long, global = true)]
    as_group: Vec<HeaderValue>,
    /// Don't verify the API server's certificate.
    #[arg(long, global = true)]
    insecure_skip_tls_verify: bool,
    /// The limit of each request, or 0 for none.
    #[arg(long, global = true, default_value = "60s", value_parser = humantime::parse_duration)]
    request_timeout: Duration,
}

pub struct Cluster {
    pub client: Client,
    pub namespace: String,
    limit: Duration,
}

impl Flags {
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let options =
            KubeConfigOptions { context: self.context.clone(), cluster: self.cluster.clone(), user: self.user.clone() };
        let config = match (&self.kubeconfig, &self.server) {
            (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await,
            (None, Some(server)) if Kubeconfig::read().is_err() => Ok(Config::new(server.clone())),
            // As kubectl does in a pod.
            (None, None)
                if Kubeconfig::read().is_err()
                    && let Ok(config) = Config::incluster() =>
            {
                Ok(config)
            }
            (None, _) => Config::from_kubeconfig(&options).await,
        };
        let mut config = config.context("no cluster to ask")?;
        config.cluster_url = self.server.clone().unwrap_or(config.cluster_url);
        if let Some(token) = &self.token {
            config.auth_info = kube::config::AuthInfo { token: Some(token.clone().into()), ..Default::default() };
        }
        let impersonation = self
            .as_user
            .iter()
            .map(|user| ("impersonate-user", user))
            .chain(self.as_group.iter().map(|group| ("impersonate-group", group)));
        config.headers.extend(impersonation.map(|(name, value)| (http::HeaderName::from_static(name), value.clone())));
        config.accept_invalid_certs |= self.insecure_skip_tls_verify;
        config.default_retry = false;
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let limit = if self.request_timeout.is_zero() { Duration::MAX } else { self.request_timeout };
        Ok(Cluster { client: Client::try_from(config)?, namespace, limit })
    }
}

impl Cluster {
    pub async fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> anyhow::Result<T> {
        Ok(tokio::time::timeout(self.limit, request).await.context("the API server did not answer")??)
    }

    pub fn api(&self, resource: &ApiResource, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, resource),
            None => Api::all_with(self.client.clone(), resource),
        }
    }

    pub async fn get(&self, resource: &ApiResource, name: &str) -> anyhow::Result<Value> {
        Ok(json!(self.call(self.api(resource, Some(&self.namespace)).get(name)).await?))
    }

    pub async fn list(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
        params: ListParams,
    ) -> anyhow::Result<Vec<Value>> {
        let (api, mut page, mut objects) = (self.api(resource, namespace), params.limit(500), Vec::new());
        loop {
            let listed = self.call(api.list(&page)).await.with_context(|| format!("listing {}", resource.plural))?;
            objects.extend(listed.items.into_iter().map(|mut object| {
                object.metadata.managed_fields = None;
                let mut object = json!(object);
                object["kind"] = json!(resource.kind);
                object
            }));
            match listed.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => page = page.continue_token(&token),
                None => return Ok(objects),
            }
        }
    }

    /// `None`, with a warning, for a user who may not read them or a cluster without Lull.
    pub async fn settings(&self) -> Option<Settings> {
        let read = async {
            let configuration =
                self.call(Api::<MutatingWebhookConfiguration>::all(self.client.clone()).get("lull-operator")).await?;
            anyhow::Ok(serde_json::from_str(configuration.annotations().get(SETTINGS).context("it has no settings")?)?)
        };
        let warn = |error: &anyhow::Error| match error.downcast_ref() {
            Some(kube::Error::Api(status)) if status.code == 404 => {
                eprintln!("warning: Lull is not installed in this cluster, so no new pod is injected")
            }
            _ => eprintln!(
                "warning: the chart's settings are not known, so the fleet's defaults and agent are left out: {}",
                describe(error)
            ),
        };
        read.await.inspect_err(warn).ok()
    }
}

/// An error with its causes, each once. kube's own text repeats them, and dumps the API server's answer.
pub fn describe(error: &anyhow::Error) -> String {
    let mut text = String::new();
    for cause in error.chain() {
        let (words, last) = match cause.downcast_ref() {
            Some(kube::Error::Api(status)) => (status.message.clone(), true),
            _ => (cause.to_string(), false),
        };
        if !text.contains(&words) {
            text = if text.is_empty() { words } else { format!("{text}: {words}") };
        }
        if last {
            break;
        }
    }
    text
}
