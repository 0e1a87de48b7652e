//! The command line, and what each command starts.

use super::{logging, ping, release_gates, replica::Run};
use crate::api;
use lull_plan::LogLevel;
use std::time::Duration;

/// Lull's operator. It runs only inside a cluster, as its chart sets it up.
#[derive(clap::Parser)]
#[command(name = "lull-operator", version)]
pub struct CommandLine {
    /// How much to log: error, warn, info or debug.
    #[arg(long, global = true, env = "LULL_LOG_LEVEL", default_value = "info")]
    log_level: LogLevel,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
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

impl CommandLine {
    /// Starts the process's log, and runs the command.
    pub async fn run(self) -> anyhow::Result<()> {
        logging::init(self.log_level);
        self.command.run().await
    }
}

impl Command {
    async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Ping { timeout_seconds } => {
                ping::wait_for_webhook(api::client()?, Duration::from_secs(timeout_seconds)).await
            }
            Self::ReleaseGates => release_gates::open_gates(api::client()?).await,
            Self::Run(replica) => replica.run().await,
        }
    }
}
