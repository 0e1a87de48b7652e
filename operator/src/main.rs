use clap::Parser;
use lull_operator::Command;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    // Fails only if a provider is installed already.
    drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
    tracing_subscriber::fmt().json().flatten_event(true).init();
    Command::parse().run().await
}
