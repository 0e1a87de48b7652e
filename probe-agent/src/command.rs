//! The command line.

use crate::{load::Load, run::Run, sidecar::Sidecar};

/// As for `docker run`, so that it can be told from the app's own codes.
const OWN_FAILURE: u8 = 125;

/// Gives an app a graceful start and stop. Without a command it is the sidecar that Lull's operator adds to a pod.
#[derive(clap::Parser)]
#[command(name = "lull-agent", version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten, next_help_heading = "As a sidecar")]
    sidecar: Option<Sidecar>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run a command outside Kubernetes, and drain it before it gets SIGTERM.
    Run(Run),
    /// Make the load of `kubectl lull verify`.
    #[command(hide = true)]
    Load(Load),
}

impl Options {
    /// Returns the exit code.
    pub async fn run(self) -> u8 {
        let ended = match (self.command, self.sidecar) {
            (Some(Command::Run(run)), _) => {
                // Standard output is the app's.
                tracing_subscriber::fmt().with_writer(std::io::stderr).log_internal_errors(false).init();
                run.run().await
            }
            (Some(Command::Load(load)), _) => load.run().await.map(|()| 0),
            (None, Some(sidecar)) => {
                tracing_subscriber::fmt().json().flatten_event(true).init();
                sidecar.run().await.map(|()| 0)
            }
            (None, None) => Err(anyhow::anyhow!("write lull-agent run -- COMMAND, or see --help")),
        };
        ended.unwrap_or_else(|error| {
            eprintln!("lull-agent: {error:#}");
            OWN_FAILURE
        })
    }
}
