use clap::Parser;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    // For the ZooKeeper client. It fails only if a provider is installed already.
    drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
    tracing_subscriber::fmt().init();
    lull_agent::Options::parse().run().await
}
