use clap::Parser;
use lull_operator::Command;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    #[expect(deprecated, reason = "ring lacks only post-quantum key exchange, and is far smaller than aws-lc")]
    drop(rustls::crypto::ring::default_provider().install_default());
    tracing_subscriber::fmt().init();
    Command::parse().run().await
}
