//! The command line, and what each command starts.

use crate::{
    api,
    catalog::Catalog,
    certificate::Certificate,
    controller, leader, metrics, ping, release,
    resolve::Settings,
    webhook::{self, MissingPolicy, Webhook},
};
use anyhow::Context;
use lull_crds::GracefulPolicySpec;
use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

/// After SIGTERM, how long API servers may go on calling a replica that has left its Service.
const LINGER: Duration = Duration::from_secs(8);
const LIFETIMES: std::ops::RangeInclusive<Duration> = Duration::from_secs(30)..=Duration::from_secs(10 * 366 * 86_400);

/// Lull's operator. It runs only inside a cluster, as its chart sets it up.
#[derive(clap::Parser)]
#[command(name = "lull-operator", version)]
pub enum Command {
    /// Serve the webhook and run the controllers.
    Run(Box<Run>),
    /// Wait until the API server reaches the webhook.
    Ping {
        /// Seconds to wait before failing.
        #[arg(long, default_value_t = 120)]
        timeout_seconds: u64,
    },
    /// Open the readiness gate of every injected pod, after an uninstall.
    ReleaseGates,
}

#[derive(clap::Args)]
pub struct Run {
    /// The name of the webhook's Service, Secret and configuration, and of the Lease.
    #[arg(long)]
    name: String,
    /// This replica's name in the Lease.
    #[arg(long, env = "LULL_POD_NAME")]
    identity: String,
    /// The agent's image and the fleet's defaults, as JSON.
    #[arg(long, value_parser = parse_settings)]
    settings: Settings,
    /// What becomes of a pod whose policy is missing or unreadable.
    #[arg(long, default_value = "Refuse")]
    missing_policy: MissingPolicy,
    /// Of each certificate and its CA.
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

fn parse_settings(json: &str) -> anyhow::Result<Settings> {
    let settings: serde_json::Value = serde_json::from_str(json)?;
    GracefulPolicySpec::parse(&settings["policyDefaults"])
        .map_err(|error| anyhow::anyhow!("policyDefaults: {error}"))?;
    let settings: Settings = serde_json::from_value(settings)?;
    settings.agent_resources.check().map_err(|problem| anyhow::anyhow!("agent.resources: {problem}"))?;
    Ok(settings)
}

fn parse_lifetime(text: &str) -> anyhow::Result<Duration> {
    Some(humantime::parse_duration(text)?)
        .filter(|lifetime| LIFETIMES.contains(lifetime))
        .context("write from 30s to 10 years")
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Ping { timeout_seconds } => {
                ping::wait_for_webhook(api::client()?, Duration::from_secs(timeout_seconds)).await
            }
            Self::ReleaseGates => release::open_gates(api::client()?).await,
            Self::Run(options) => Arc::<Run>::from(options).run().await,
        }
    }
}

impl Run {
    async fn run(self: Arc<Self>) -> anyhow::Result<()> {
        let mut terminate = signal(SignalKind::terminate())?;
        let (client, catalog, (stop, stopping)) = (api::client()?, Arc::<Catalog>::default(), watch::channel(false));
        tokio::spawn(axum_server::from_tcp(listen(self.metrics_port)?)?.serve(metrics::routes().into_make_service()));
        // On a thread of their own, where a listing of thousands of pods can't delay an admission.
        let controllers = tokio::task::spawn_blocking({
            let (options, catalog, stopping) = (self.clone(), catalog.clone(), stopping.clone());
            move || {
                tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()?
                    .block_on(options.control(&catalog, stopping))
            }
        });

        let mut certificate =
            Certificate::new(&client, &self.name, self.certificate_lifetime, self.external_secret.clone());
        let webhook = Webhook::new(client.clone(), catalog.clone(), self.settings.clone(), self.missing_policy);
        let handle = axum_server::Handle::new();
        let serve = async {
            let tls = certificate.establish().await;
            let server = axum_server::from_tcp_rustls(listen(self.port)?, tls.clone())?.handle(handle.clone());
            tracing::info!(port = self.port, "serving the webhook");
            tokio::select! {
                ended = server.serve(webhook::routes(webhook, stopping).into_make_service()) => anyhow::Ok(ended?),
                () = certificate.maintain(&tls) => Ok(()),
            }
        };
        let linger = async {
            terminate.recv().await;
            stop.send_replace(true);
            tokio::time::sleep(LINGER).await;
            handle.graceful_shutdown(None);
            // A server that has begun ends first.
            tokio::time::sleep(LINGER).await;
        };
        let ended = tokio::select! {
            ended = serve => ended,
            () = linger => Ok(()),
            () = catalog.follow(&client) => Ok(()),
            Err(error) = async { controllers.await? } => Err(error),
        };
        stop.send_replace(true);
        ended
    }

    async fn control(&self, catalog: &Catalog, mut stopping: watch::Receiver<bool>) -> anyhow::Result<()> {
        let client = api::client()?;
        let work = async || controller::run(&client, catalog, &self.settings).await;
        leader::lead(api::impatient_client()?, &self.name, &self.identity, work, stopping.wait_for(|stop| *stop)).await;
        Ok(())
    }
}

fn listen(port: u16) -> anyhow::Result<TcpListener> {
    let any = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))];
    let listener = TcpListener::bind(&any[..]).with_context(|| format!("listening on port {port}"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}
