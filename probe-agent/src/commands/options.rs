//! The command line.

use super::{load::Load, look::Look, redirect::Redirect, require_version::RequireVersion, sidecar::Sidecar};
use crate::{run::Run, runtime::logging::Logging};

/// The exit code of the agent's own failures. As with `docker run`, it can be told from the app's codes.
const OWN_FAILURE: u8 = 125;

/// Gives an app a graceful start and stop. Without a command it is the sidecar that Lull's operator adds to a pod.
#[derive(clap::Parser)]
#[command(name = "lull-agent", version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten, next_help_heading = "As a sidecar")]
    sidecar: Option<Sidecar>,
    // This is outside `Sidecar`, or its variable would make clap ask `lull-agent run` for a plan.
    #[command(flatten)]
    logging: Logging,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run a command outside Kubernetes, and drain it before it gets SIGTERM.
    Run(Run),
    /// Fail unless this agent is at least the given version.
    RequireVersion(RequireVersion),
    /// Make the load of `kubectl lull verify`.
    #[command(hide = true)]
    Load(Load),
    /// Watch a pod for `kubectl lull advise`.
    #[command(hide = true)]
    Look(Look),
    /// Redirect a pod's ports to the proxy.
    #[command(hide = true)]
    Redirect(Redirect),
}

impl Options {
    /// Returns the exit code.
    pub async fn run(self) -> u8 {
        let ended = match (self.command, self.sidecar) {
            (Some(Command::Run(run)), _) => run.run().await,
            (Some(Command::RequireVersion(check)), _) => check.run(),
            (Some(Command::Load(load)), _) => load.run().await.map(|()| 0),
            (Some(Command::Look(look)), _) => look.run().await.map(|()| 0),
            (Some(Command::Redirect(redirect)), _) => {
                redirect.run();
                Ok(0)
            }
            (None, Some(sidecar)) => sidecar.run(self.logging).await.map(|()| 0),
            (None, None) => Err(anyhow::anyhow!("write lull-agent run -- COMMAND, or see --help")),
        };
        ended.unwrap_or_else(|error| {
            eprintln!("lull-agent: {error:#}");
            OWN_FAILURE
        })
    }
}
