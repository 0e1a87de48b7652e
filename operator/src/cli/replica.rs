//! One replica of the operator: its flags, and the tasks that it runs until SIGTERM.

use super::settings;
use crate::{
    api,
    catalog::Catalog,
    certificate::Certificate,
    controller, election, metrics, server,
    webhook::{self, Configurations, Webhook},
};
use axum_server::Handle;
use kube::{Api, Client};
use lull_resolve::{Allowances, Chart, MissingPolicy, Settings};
use std::{net::SocketAddr, ops::RangeInclusive, sync::Arc, time::Duration};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::watch,
};

/// After SIGTERM, how long API servers may go on calling a replica that has left its Service.
const LINGER: Duration = Duration::from_secs(8);
/// After that, how long the reviews that are under way have to finish.
const FINISH_LIMIT: Duration = Duration::from_secs(8);
const CERTIFICATE_LIFETIMES: RangeInclusive<Duration> =
    Duration::from_secs(30)..=Duration::from_secs(10 * 366 * 86_400);

#[derive(clap::Args)]
pub struct Run {
    /// The name of the webhook's Service, Secret and configuration, and of the Lease. With `-brief`, it names the
    /// Secret of the key that signs briefs.
    #[arg(long)]
    name: String,
    /// The name of the early webhook's configuration, which needs the caBundle too.
    #[arg(long)]
    early_configuration: Option<String>,
    /// This replica's name in the Lease.
    #[arg(long, env = "LULL_POD_NAME")]
    identity: String,
    /// The agent's image and the fleet's defaults, as JSON.
    #[arg(long, value_parser = settings::parse)]
    settings: Settings,
    /// What becomes of a pod whose policy is missing or unreadable: Refuse or Admit.
    #[arg(long, default_value = "Refuse")]
    missing_policy: MissingPolicy,
    /// Whether a policy is trimmed to fit a pod, and which agent images it may name, as JSON.
    #[arg(long, default_value = "{}", value_parser = |json: &str| serde_json::from_str::<Allowances>(json))]
    allowances: Allowances,
    /// How long each certificate and its CA are valid.
    #[arg(long, default_value = "8760h", value_parser = parse_lifetime)]
    certificate_lifetime: Duration,
    /// Serve the certificate in this Secret, and leave it and the caBundle to another controller.
    #[arg(long)]
    external_secret: Option<String>,
    /// The HTTPS port of the webhook and of /readyz.
    #[arg(long, default_value_t = 8443)]
    port: u16,
    /// The HTTP port of /metrics.
    #[arg(long, default_value_t = 8080)]
    metrics_port: u16,
}

fn parse_lifetime(text: &str) -> anyhow::Result<Duration> {
    let lifetime = humantime::parse_duration(text)?;
    anyhow::ensure!(CERTIFICATE_LIFETIMES.contains(&lifetime), "write from 30s to 10 years");
    Ok(lifetime)
}

impl Run {
    pub(crate) async fn run(self) -> anyhow::Result<()> {
        let replica = Arc::new(self);
        let sigterm = signal(SignalKind::terminate())?;
        let client = api::client()?;
        let catalog = Arc::<Catalog>::default();
        let (stop, stopping) = watch::channel(false);
        let webhook_server = Handle::new();

        let metrics_listener = server::listen(replica.metrics_port)?;
        let controllers = replica.clone().run_controllers(catalog.clone(), stopping.clone());

        let result = tokio::select! {
            result = replica.serve_webhook(&client, catalog.clone(), stopping, webhook_server.clone()) => result,
            result = server::serve_http("metrics", metrics_listener, metrics::routes()) => result,
            () = catalog.follow(&client) => Ok(()),
            () = stop_on_signal(sigterm, &stop, &webhook_server) => Ok(()),
            // The controllers end well as soon as a stop begins, while the webhook must go on.
            Err(error) = controllers => Err(error),
        };
        stop.send_replace(true);
        result
    }

    async fn serve_webhook(
        &self,
        client: &Client,
        catalog: Arc<Catalog>,
        stopping: watch::Receiver<bool>,
        handle: Handle<SocketAddr>,
    ) -> anyhow::Result<()> {
        let mut certificate =
            Certificate::new(client, &self.name, self.certificate_lifetime, self.external_secret.clone())
                .with_early_configuration(self.early_configuration.clone());
        let tls = certificate.establish().await;
        let configurations =
            Configurations::new(client, &self.name, self.early_configuration.clone(), catalog.grants());
        configurations.establish().await;
        let (secrets, key_secret) = (Api::default_namespaced(client.clone()), format!("{}-brief", self.name));
        catalog.brief_key.establish(&secrets, &key_secret).await;
        let webhook = Webhook::new(client.clone(), catalog.clone(), self.chart());
        let routes = webhook::routes(webhook, configurations.paths(), stopping);
        let listener = server::listen(self.port)?;
        tracing::info!(port = self.port, "serving the webhook");
        tokio::select! {
            result = server::serve_https("webhook", listener, routes, tls.clone(), handle) => result,
            () = certificate.maintain(&tls) => Ok(()),
            () = configurations.maintain() => Ok(()),
            () = catalog.brief_key.maintain(&secrets, &key_secret) => Ok(()),
        }
    }

    /// The controllers have a thread of their own, where a listing of thousands of pods can't delay an admission.
    async fn run_controllers(
        self: Arc<Self>,
        catalog: Arc<Catalog>,
        stopping: watch::Receiver<bool>,
    ) -> anyhow::Result<()> {
        let thread = tokio::task::spawn_blocking(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(self.control_while_leading(&catalog, stopping))
        });
        thread.await?
    }

    async fn control_while_leading(
        &self,
        catalog: &Catalog,
        mut stopping: watch::Receiver<bool>,
    ) -> anyhow::Result<()> {
        let client = api::client()?;
        let chart = self.chart();
        let controllers = async || controller::run(&client, catalog, &chart).await;
        let stop = stopping.wait_for(|is_stopping| *is_stopping);
        tokio::select! {
            () = election::lead(&client, &self.name, &self.identity, controllers, stop) => {}
            // Every replica needs the workloads, to warn the author of a policy.
            () = catalog.follow_workloads(&client) => {}
        }
        Ok(())
    }

    fn chart(&self) -> Chart {
        Chart {
            settings: self.settings.clone(),
            missing_policy: self.missing_policy,
            allowances: self.allowances.clone(),
            brief_key: None,
        }
    }
}

/// Returns only if the webhook's server has not ended by itself in the time that it was given.
async fn stop_on_signal(mut sigterm: Signal, stop: &watch::Sender<bool>, webhook_server: &Handle<SocketAddr>) {
    sigterm.recv().await;
    tracing::debug!("received SIGTERM, and will answer for {LINGER:?} more");
    stop.send_replace(true);
    tokio::time::sleep(LINGER).await;
    webhook_server.graceful_shutdown(None);
    tokio::time::sleep(FINISH_LIMIT).await;
}
