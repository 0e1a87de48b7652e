use clap::Parser;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    // The ZooKeeper client needs a default provider. Installing fails only if there is one already.
    drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
    let code = lull_agent::Options::parse().run().await;
    // Returning from `main` would wait for any blocking task that still runs.
    std::process::exit(code.into())
}
