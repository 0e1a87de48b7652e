//! `kubectl lull`: what Lull protects, what a stop would do, and proof on one's own app.

mod advise;
mod agent;
mod autoscaler;
mod connection;
mod explain;
mod files;
mod history;
mod inventory;
mod irreplaceable;
mod limit_defaults;
mod objects;
mod output;
mod owners;
mod reference;
mod routes;
mod status;
mod terminal;
mod timeline;
mod verify;
mod workload;

use clap::Parser;
use std::process::ExitCode;

/// Shows and proves what Lull does for your workloads.
#[derive(Parser)]
#[command(name = "kubectl lull", bin_name = "kubectl lull", version)]
struct Options {
    #[command(subcommand)]
    command: Command,
    /// Print JSON in place of text. With advise, yaml prints only the policies.
    #[arg(short, long, global = true, value_parser = ["json", "yaml"])]
    output: Option<String>,
    #[command(flatten, next_help_heading = "As for kubectl")]
    connection: connection::Flags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Watch live traffic, forecast what a stop would lose, and say what would help. Nothing restarts.
    Advise(advise::Options),
    /// Rank workloads by what their stops lost, and say why any pod is not Ready or has not gone.
    Status(status::Options),
    /// List what Lull would change in each workload. For a named one, show its stop, its grace period and its patch.
    Explain(explain::Options),
    /// List a workload's last stops with what each lost, and say what the next one will do and why.
    History(history::Options),
    /// Roll a workload under load from inside the cluster, and fail if any request is lost.
    Verify(verify::Options),
}

/// Runs the command line of this process.
pub async fn main() -> ExitCode {
    // This fails only if a provider is installed already.
    drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
    run(Options::parse()).await.unwrap_or_else(|error| {
        eprintln!("error: {}", connection::describe(&error));
        ExitCode::from(2)
    })
}

async fn run(Options { command, output, connection }: Options) -> anyhow::Result<ExitCode> {
    let as_json = output.as_deref() == Some("json");
    let as_yaml = output.as_deref() == Some("yaml");
    match command {
        Command::Advise(options) if as_yaml => {
            let report = options.run(&connection).await?;
            output::print_text(&report, &report.to_yaml()?)
        }
        _ if as_yaml => anyhow::bail!("only advise prints YAML: write -o json"),
        Command::Advise(options) => output::print(&options.run(&connection).await?, as_json),
        Command::Status(options) => options.run(&connection, as_json).await,
        Command::Explain(options) => output::print(&options.run(&connection).await?, as_json),
        Command::History(options) => output::print(&options.run(&connection).await?, as_json),
        Command::Verify(options) => output::print(&options.run(&connection).await?, as_json),
    }
}
