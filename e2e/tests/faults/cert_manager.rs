//! The chart's cert-manager option, with cert-manager's own CRDs, controllers and CA injector.

use anyhow::{Result, bail};
use lull_e2e::{
    Namespace,
    cluster::{await_crd, neighbour, run},
    faults::{assert_injects, assert_webhook_turns_strangers_away, missed_during},
    operator::{self, CONFIGURATIONS, install, kubectl},
    until,
};

async fn certificate() -> Result<String> {
    kubectl(&["get", "secret", "lull-operator-tls", "-o", r"jsonpath={.data.tls\.crt}"]).await
}

#[tokio::test]
async fn the_operator_serves_and_reloads_a_certificate_that_it_may_not_write() -> Result<()> {
    run(&["kubectl", "apply", "--server-side", "-f", &neighbour("cert-manager/source/deploy/crds")?], "").await?;
    await_crd("--all").await?;
    let cert_manager = [&neighbour("cert-manager/bin/cert-manager")?[..]];
    tokio::select! {
        ended = run(&cert_manager, "") => ended.and_then(|output| bail!("cert-manager has ended: {}", output.stderr)),
        ended = install_and_renew() => ended,
    }
}

async fn install_and_renew() -> Result<()> {
    install(&["--set=certificate.certManager.enabled=true"]).await?;

    let namespace = Namespace::new("external").await?;
    assert_injects(&namespace).await?;
    assert_webhook_turns_strangers_away(&namespace).await?;
    let bundle = "jsonpath={.webhooks[1].clientConfig.caBundle}";
    let read = async |name| kubectl(&["get", "mutatingwebhookconfiguration", name, "-o", bundle]).await;
    let [early, main] = CONFIGURATIONS;
    assert_eq!(read(early).await?, read(main).await?);

    // Another lifetime makes cert-manager issue again. Each replica reloads as soon as the Secret changes.
    let first = certificate().await?;
    let renew = async {
        kubectl(&["patch", "certificate", "lull-operator", "--type=merge", "-p", r#"{"spec": {"duration": "2h"}}"#])
            .await?;
        until("a new certificate", async || Ok((certificate().await? != first).then_some(()))).await?;
        tokio::time::sleep(std::time::Duration::from_secs(3)).await;
        Ok(())
    };
    assert_eq!(missed_during(renew).await?, 0);
    for pod in operator::pods().await? {
        assert_serves(pod["status"]["podIP"].as_str().unwrap(), &certificate().await?).await?;
    }
    assert_eq!(operator::sum(&operator::metrics().await?, &["lull_api_writes_total", "certificate"]), 0.0);
    Ok(())
}

/// `certificate` is as the Secret holds it, in base64.
async fn assert_serves(address: &str, certificate: &str) -> Result<()> {
    let serial =
        async |script: &str, input: &str| anyhow::Ok(run(&["sh", "-c", script, "sh", address], input).await?.stdout);
    let stored = serial("base64 -d | openssl x509 -noout -serial", certificate).await?;
    let served = r#"openssl s_client -connect "$1:8443" 2>/dev/null | openssl x509 -noout -serial"#;
    until("the new certificate to be served", async || Ok((serial(served, "").await? == stored).then_some(()))).await
}
