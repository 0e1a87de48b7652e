//! The command line, and what each command starts.

use crate::{
    certificate::Certificate,
    controller, ping,
    resolve::Facts,
    webhook::{self, MissingPolicy, Webhook},
};
use anyhow::Context;
use axum::routing::get;
use kube::Client;
use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    time::Duration,
};
use tokio::signal::unix::{SignalKind, signal};

/// After SIGTERM, how long API servers may go on calling a replica that has left its Service.
const LINGER: Duration = Duration::from_secs(5);

/// Lull's operator. It runs only inside a cluster, as its chart sets it up.
#[derive(clap::Parser)]
#[command(name = "lull-operator", version)]
pub enum Command {
    /// Serve the webhook and run the controllers.
    Run(Run),
    /// Wait until the API server reaches the webhook.
    Ping {
        /// Seconds to wait before failing.
        #[arg(long, default_value_t = 120)]
        timeout_seconds: u64,
    },
}

#[derive(clap::Args)]
pub struct Run {
    /// The name of the webhook's Service, Secret and configuration.
    #[arg(long)]
    name: String,
    /// The image of the sidecar.
    #[arg(long)]
    agent_image: String,
    /// The sidecar's imagePullPolicy.
    #[arg(long, default_value = "IfNotPresent")]
    agent_pull_policy: String,
    /// What becomes of a pod whose policy is missing or unreadable.
    #[arg(long, default_value = "Refuse")]
    missing_policy: MissingPolicy,
    /// The HTTPS port of the webhook and of /readyz.
    #[arg(long, default_value_t = 8443)]
    port: u16,
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        // Never a kubeconfig: its current context may be any cluster.
        let config = kube::Config::incluster().context("lull-operator runs only inside a cluster")?;
        let client = Client::try_from(config)?;
        match self {
            Self::Ping { timeout_seconds } => {
                ping::wait_for_webhook(client, Duration::from_secs(timeout_seconds)).await
            }
            Self::Run(options) => tokio::select! {
                ended = serve(client.clone(), options) => ended,
                ended = controller::run(client) => ended,
            },
        }
    }
}

async fn serve(client: Client, options: Run) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let certificate = Certificate::new(&client, &options.name);
    let tls = tokio::select! {
        tls = certificate.establish() => tls?,
        _ = terminate.recv() => return Ok(()),
    };

    let facts =
        Facts { agent_image: options.agent_image, agent_pull_policy: options.agent_pull_policy, ..Facts::default() };
    let routes = webhook::routes(Webhook { client, facts, missing_policy: options.missing_policy })
        .route("/readyz", get(async || "ok"));
    let any = [
        SocketAddr::from((Ipv6Addr::UNSPECIFIED, options.port)),
        SocketAddr::from((Ipv4Addr::UNSPECIFIED, options.port)),
    ];
    let listener = TcpListener::bind(&any[..]).with_context(|| format!("listening on port {}", options.port))?;
    listener.set_nonblocking(true)?;
    tracing::info!(port = options.port, "serving the webhook");
    let handle = axum_server::Handle::new();
    let server = axum_server::from_tcp_rustls(listener, tls.clone())?.handle(handle.clone());
    tokio::spawn(async move {
        terminate.recv().await;
        tokio::time::sleep(LINGER).await;
        handle.graceful_shutdown(Some(LINGER));
    });
    tokio::select! {
        ended = server.serve(routes.into_make_service()) => Ok(ended?),
        ended = certificate.maintain(&tls) => ended,
    }
}
