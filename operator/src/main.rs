use clap::Parser;
use lull_operator::CommandLine;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    // This fails only if a provider is installed already, which serves as well.
    drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
    CommandLine::parse().run().await
}
