//! `kubectl lull verify` on servers that speak only HTTP/2.

use crate::{PROXIED, blunt, deploy, namespace};
use anyhow::{Result, ensure};
use lull_e2e::{
    operator::plugin,
    protocols::{Protocol, Server},
};
use serde_json::Value;

async fn passes_with_the_proxy_and_fails_without_lull(
    server: Server,
    protocol: Protocol,
    options: &[&str],
) -> Result<()> {
    for (policy, expected) in [(PROXIED, 0), ("none", 1)] {
        let namespace = namespace("verify").await?;
        deploy(&namespace, &blunt(server, protocol).app.policy(policy)).await?;
        let verify = ["verify", "deploy/app", "-n", &namespace.name, "--service=app", "--yes", "-o", "json"];
        let (code, output, errors) = plugin(&[&verify[..], options].concat(), "").await?;
        ensure!(code == expected, "{output}{errors}");
        let verdict: Value = serde_json::from_str(&output)?;
        ensure!(verdict["succeeded"].as_u64() > Some(100) && verdict["rejected"] == 0, "{verdict}");
    }
    Ok(())
}

#[tokio::test]
async fn a_grpc_service_is_known_by_its_probe_and_loaded_with_health_checks() -> Result<()> {
    passes_with_the_proxy_and_fails_without_lull(Server::Go, Protocol::Grpc, &["-H", "ms: 300"]).await
}

#[tokio::test]
async fn a_grpc_method_that_the_server_lacks_rolls_nothing() -> Result<()> {
    let namespace = namespace("no-method").await?;
    deploy(&namespace, &blunt(Server::Go, Protocol::Grpc).app.policy(PROXIED)).await?;
    let verify = ["verify", "deploy/app", "-n", &namespace.name, "--service=app", "--yes", "--path=/no.Such/Method"];
    let (_, output, errors) = plugin(&verify, "").await?;
    ensure!(errors.contains("nothing was rolled") && errors.contains("Unimplemented"), "{output}{errors}");
    Ok(())
}

#[tokio::test]
async fn a_cleartext_http2_service_is_loaded_when_asked() -> Result<()> {
    passes_with_the_proxy_and_fails_without_lull(
        Server::Node,
        Protocol::Http2,
        &["--protocol=http2", "--path=/?ms=300"],
    )
    .await
}
