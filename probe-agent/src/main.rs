use clap::Parser;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // For the ZooKeeper client. It fails only if a provider is installed already.
    drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
    // Not by returning, which would wait for any step that still runs.
    std::process::exit(lull_agent::Options::parse().run().await.into())
}
