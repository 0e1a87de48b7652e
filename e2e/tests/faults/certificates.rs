//! The webhook's certificate and its secret paths.

use anyhow::Result;
use lull_e2e::{
    App, Namespace,
    faults::{assert_injects, assert_webhook_turns_strangers_away, missed_during},
    operator::{CONFIGURATIONS, install, is_injected, kubectl, webhook_paths},
    until,
};
use serde_json::json;
use std::collections::HashSet;

#[tokio::test]
async fn certificates_and_their_cas_rotate_across_two_replicas_with_every_pod_injected() -> Result<()> {
    install(&["--set=certificate.lifetime=30s"]).await?;
    let mut seen = HashSet::new();
    // By the fourth CA, the first short one has expired.
    let rotate = until("three rotations", async || {
        seen.insert(kubectl(&["get", "secret", "lull-operator", "-o", r"jsonpath={.data.ca\.crt}"]).await?);
        Ok((seen.len() > 3).then_some(()))
    });
    assert_eq!(missed_during(rotate).await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_short_certificate_is_replaced_in_time_after_the_lifetime_is_raised() -> Result<()> {
    install(&["--set=certificate.lifetime=30s"]).await?;
    let is_short = async || {
        let file = r#"go-template={{index .data "expires" | base64decode}}"#;
        let expires: u64 = kubectl(&["get", "secret", "lull-operator", "-o", file]).await?.parse()?;
        anyhow::Ok(expires <= lull_fixture::wall_clock().as_secs() + 30)
    };
    until("a short certificate", async || Ok(is_short().await?.then_some(()))).await?;
    let replace = async {
        install(&[]).await?;
        until("a long certificate", async || Ok((!is_short().await?).then_some(()))).await
    };
    assert_eq!(missed_during(replace).await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_ca_bundle_or_a_secret_that_is_wiped_is_restored() -> Result<()> {
    install(&[]).await?;
    let namespace = Namespace::new("wiped").await?;
    let bundles =
        CONFIGURATIONS.map(|name| ("mutatingwebhookconfiguration", name, "/webhooks/0/clientConfig/caBundle"));
    for (kind, name, path) in bundles.into_iter().chain([("secret", "lull-operator", "/data")]) {
        kubectl(&["patch", kind, name, "--type=json", "-p", &json!([{"op": "remove", "path": path}]).to_string()])
            .await?;
        let restored = async || {
            let object: serde_json::Value = serde_json::from_str(&kubectl(&["get", kind, name, "-o", "json"]).await?)?;
            let mut all_injected = object.pointer(path).is_some();
            for _ in 0..10 {
                all_injected &= is_injected(&namespace.admit(&App::protected(&[]).pod("p")).await?);
            }
            Ok(all_injected.then_some(()))
        };
        until(path, restored).await?;
    }
    assert_injects(&namespace).await
}

#[tokio::test]
async fn paths_that_are_removed_are_replaced_by_new_ones_and_no_pod_is_missed() -> Result<()> {
    install(&[]).await?;
    let namespace = Namespace::new("paths").await?;
    let replace_paths = async {
        for _ in 0..5 {
            let old = webhook_paths().await?;
            // A client-side apply of the chart does this once, after an upgrade from a release that had paths of its own.
            let remove = r#"{"webhooks": [{"name": "pod.lull.dev", "clientConfig": {"service": {"path": null}}}]}"#;
            for name in CONFIGURATIONS {
                kubectl(&["patch", "mutatingwebhookconfiguration", name, "-p", remove]).await?;
            }
            let is_replaced = |paths: Vec<String>| paths.len() == old.len() && !paths.contains(&old[0]);
            until("new paths", async || Ok(is_replaced(webhook_paths().await?).then_some(()))).await?;
        }
        assert_webhook_turns_strangers_away(&namespace).await
    };
    assert_eq!(missed_during(replace_paths).await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_path_that_a_refusal_has_quoted_is_replaced_once_the_outage_is_over() -> Result<()> {
    install(&["--set=webhook.failurePolicy=Fail"]).await?;
    let namespace = Namespace::new("quoted").await?;
    lull_e2e::operator::scale(0).await?;
    let path = webhook_paths().await?.remove(0);
    let refusal = namespace.admit(&App::protected(&[]).pod("p")).await.unwrap_err().to_string();
    assert!(refusal.contains(&path), "{refusal}");

    lull_e2e::operator::scale(2).await?;
    until("the webhook", async || assert_injects(&namespace).await.map(Some)).await?;
    let quoted_last = webhook_paths().await?.remove(0);
    until("a new path", async || Ok((webhook_paths().await?[0] != quoted_last).then_some(()))).await?;
    assert_injects(&namespace).await
}
