//! `kubectl lull`: what Lull protects, what a stop would do, and proof on one's own app.

mod connection;
mod explain;
mod files;
mod objects;
mod status;
mod timeline;
mod verify;
mod workload;

use clap::Parser;
use serde::Serialize;
use std::{fmt::Display, io::Write, process::ExitCode};

/// Shows and proves what Lull does for your workloads.
#[derive(Parser)]
#[command(name = "kubectl lull", bin_name = "kubectl lull", version)]
struct Options {
    #[command(subcommand)]
    command: Command,
    /// Print JSON in place of text.
    #[arg(short, long, global = true, value_parser = ["json"])]
    output: Option<String>,
    #[command(flatten, next_help_heading = "As for kubectl")]
    connection: connection::Flags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List workloads with their protection, and say why any pod is not Ready.
    Status(status::Options),
    /// Show the timeline of a stop, the grace period's sum, the patch and any warnings.
    Explain(explain::Options),
    /// Roll a workload under load from inside the cluster, and fail if any request is lost.
    Verify(verify::Options),
}

/// What a command found.
trait Finding: Serialize + Display {
    fn is_good(&self) -> bool {
        true
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // Fails only if a provider is installed already.
    drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
    let Options { command, output, connection } = Options::parse();
    let ended = match command {
        Command::Status(options) => print(options.run(&connection).await, output.is_some()),
        Command::Explain(options) => print(options.run(&connection).await, output.is_some()),
        Command::Verify(options) => print(options.run(&connection).await, output.is_some()),
    };
    ended.unwrap_or_else(|error| {
        eprintln!("error: {}", connection::describe(&error));
        ExitCode::from(2)
    })
}

fn print(finding: anyhow::Result<impl Finding>, json: bool) -> anyhow::Result<ExitCode> {
    let finding = finding?;
    let text = if json { serde_json::to_string_pretty(&finding)? + "\n" } else { finding.to_string() };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(u8::from(!finding.is_good()).into()),
    }
}

/// Columns as kubectl sets them.
fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    table.trim_fmt()
}
