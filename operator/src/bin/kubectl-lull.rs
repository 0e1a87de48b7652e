//! The plugin's program is in this package, so that `cargo install` of the operator's brings it too.

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    lull_plugin::main().await
}
