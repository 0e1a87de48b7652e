use clap::Parser;
use lull_operator::Command;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();
    Command::parse().run().await
}
