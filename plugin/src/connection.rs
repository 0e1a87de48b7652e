//! kubectl's flags for reaching a cluster, and reading from it.

use crate::{reference::parse_name, workload::is_terminating};
use anyhow::Context;
use http::{HeaderName, HeaderValue};
use k8s_openapi::api::{admissionregistration::v1::MutatingWebhookConfiguration, core::v1::Pod};
use kube::{
    Api, Client, Config, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams},
    config::{KubeConfigOptions, Kubeconfig},
    core::GroupVersion,
    discovery,
};
use lull_admission::names::{ALLOWANCES, MISSING_POLICY, SETTINGS};
use lull_resolve::Chart;
use serde_json::{Value, json};
use std::{path::PathBuf, time::Duration};

#[derive(clap::Args)]
pub struct Flags {
    /// Default: that of the context.
    #[arg(short, long, global = true, value_parser = parse_name)]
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
    request_timeout: Duration,
}

impl Flags {
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let mut config = self.load_config().await?;
        if let Some(server) = &self.server {
            config.cluster_url = server.clone();
        }
        if let Some(token) = &self.token {
            config.auth_info = kube::config::AuthInfo { token: Some(token.clone().into()), ..Default::default() };
        }
        if let Some(user) = &self.as_user {
            config.headers.push((HeaderName::from_static("impersonate-user"), user.clone()));
        }
        for group in &self.as_group {
            config.headers.push((HeaderName::from_static("impersonate-group"), group.clone()));
        }
        config.accept_invalid_certs |= self.insecure_skip_tls_verify;
        config.default_retry = false;
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let request_timeout = if self.request_timeout.is_zero() { Duration::MAX } else { self.request_timeout };
        Ok(Cluster { client: Client::try_from(config)?, namespace, request_timeout })
    }

    async fn load_config(&self) -> anyhow::Result<Config> {
        // Without a kubeconfig, kubectl uses --server, and else the service account of the pod that it runs in.
        if self.kubeconfig.is_none() && Kubeconfig::read().is_err() {
            if let Some(server) = &self.server {
                return Ok(Config::new(server.clone()));
            }
            if let Ok(config) = Config::incluster() {
                return Ok(config);
            }
        }
        let options =
            KubeConfigOptions { context: self.context.clone(), cluster: self.cluster.clone(), user: self.user.clone() };
        let config = match &self.kubeconfig {
            Some(path) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await,
            None => Config::from_kubeconfig(&options).await,
        };
        config.context("no cluster to ask")
    }
}

impl Cluster {
    pub async fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> anyhow::Result<T> {
        Ok(tokio::time::timeout(self.request_timeout, request).await.context("the API server did not answer")??)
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
        let api = self.api(resource, namespace);
        let mut page = params.limit(500);
        let mut objects = Vec::new();
        loop {
            let listed = self.call(api.list(&page)).await.with_context(|| format!("listing {}", resource.plural))?;
            for mut item in listed.items {
                item.metadata.managed_fields = None;
                let mut object = json!(item);
                // The API server leaves the kind out of a list's items.
                object["kind"] = json!(resource.kind);
                object["apiVersion"] = json!(resource.api_version);
                objects.push(object);
            }
            match listed.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => page = page.continue_token(&token),
                None => return Ok(objects),
            }
        }
    }

    /// The resource of a kind, or `None` if its objects are in no namespace.
    pub async fn discover(&self, api_version: &str, kind: &str) -> anyhow::Result<Option<ApiResource>> {
        // An owner's API version is any text, and goes into a URL.
        api_version.split('/').try_for_each(|part| parse_name(part).map(drop))?;
        let kind = api_version.parse::<GroupVersion>()?.with_kind(kind);
        let (resource, capabilities) = self.call(discovery::pinned_kind(&self.client, &kind)).await?;
        Ok((capabilities.scope == discovery::Scope::Namespaced).then_some(resource))
    }

    /// Narrows a listing of pods to those that have not ended, deleted or not.
    pub fn not_ended(params: ListParams) -> ListParams {
        params.fields("status.phase!=Succeeded,status.phase!=Failed")
    }

    /// The pods that have neither ended nor been deleted.
    pub async fn running_pods(&self, namespace: Option<&str>, params: ListParams) -> anyhow::Result<Vec<Value>> {
        let mut pods = self.list(&ApiResource::erase::<Pod>(&()), namespace, Self::not_ended(params)).await?;
        pods.retain(|pod| !is_terminating(pod));
        Ok(pods)
    }

    /// Prints a warning and returns `None` if the user may not read the values, or the cluster has no Lull.
    pub async fn chart(&self) -> Option<Chart> {
        let error = match self.read_chart().await {
            Ok(chart) => return Some(chart),
            Err(error) => error,
        };
        if is_not_found(&error) {
            eprintln!("warning: Lull is not installed in this cluster, so no new pod is injected");
        } else if is_forbidden(&error) {
            eprintln!("warning: only administrators can read the chart's settings, so its default values are assumed");
        } else {
            eprintln!(
                "warning: the chart's settings are not known, so the fleet's defaults and agent are left out: {}",
                describe(&error)
            );
        }
        None
    }

    async fn read_chart(&self) -> anyhow::Result<Chart> {
        let configurations = Api::<MutatingWebhookConfiguration>::all(self.client.clone());
        let configuration = self.call(configurations.get("lull-operator")).await?;
        let annotation = |key: &str| configuration.annotations().get(key).with_context(|| format!("it has no {key}"));
        Ok(Chart {
            settings: serde_json::from_str(annotation(SETTINGS)?).context(SETTINGS)?,
            missing_policy: annotation(MISSING_POLICY)?.parse().context(MISSING_POLICY)?,
            allowances: serde_json::from_str(annotation(ALLOWANCES)?).context(ALLOWANCES)?,
            brief_key: None,
        })
    }
}

pub fn is_not_found(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 404)
}

pub fn is_forbidden(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 403)
}

/// An error with its causes, each once. kube's own text repeats them, and dumps the API server's answer.
pub fn describe(error: &anyhow::Error) -> String {
    let mut parts: Vec<String> = Vec::new();
    let mut add = |words: String| {
        if !parts.join(": ").contains(&words) {
            parts.push(words);
        }
    };
    for cause in error.chain() {
        if let Some(kube::Error::Api(status)) = cause.downcast_ref() {
            add(status.message.clone());
            break;
        }
        add(cause.to_string());
    }
    parts.join(": ")
}
