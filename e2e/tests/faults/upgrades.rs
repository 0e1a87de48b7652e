//! `helm upgrade` and `helm uninstall` under load.

use anyhow::Result;
use lull_e2e::{
    App, Namespace,
    cluster::{SYSTEM, run},
    faults::{assert_injects, drain_through, missed_during},
    operator::{self, helm_install, install, is_injected},
};
use serde_json::json;

#[tokio::test]
async fn an_upgrade_from_a_packaged_chart_misses_no_pod_loses_no_request_and_marks_older_pods_stale() -> Result<()> {
    install(&[]).await?;
    let dir = tempfile::tempdir()?;
    run(&["helm", "package", "charts/lull", "-d", dir.path().to_str().unwrap()], "").await?;
    let chart = dir.path().join(concat!("lull-", env!("CARGO_PKG_VERSION"), ".tgz"));
    let upgrade = async {
        let changed = "--set=policyDefaults.shutdown.timeout=61s";
        run(
            &["helm", "upgrade", "lull", chart.to_str().unwrap(), "-n", SYSTEM, "--wait", "--force-conflicts", changed],
            "",
        )
        .await?;
        operator::scale(2).await
    };
    let namespace = drain_through(async |_| {
        assert_eq!(missed_during(upgrade).await?, 0);
        Ok(())
    })
    .await?;

    namespace.apply_policy("default", &json!({})).await?;
    namespace.policy_when("default", |status| status["pods"]["stale"] == 1).await?;
    namespace.roll().await?;
    namespace
        .policy_when("default", |status| status["pods"]["stale"] == 0 && status["pods"]["protected"] == 1)
        .await
        .map(drop)
}

#[tokio::test]
async fn an_uninstall_opens_every_gate_lets_pods_drain_and_keeps_policies_for_the_next_install() -> Result<()> {
    install(&[]).await?;
    let waiting = Namespace::new("reinstall").await?;
    waiting.set_policy("default", &json!({"shutdown": {"timeout": "1s"}})).await?;
    let held = App::protected(&[]).with_pod(&json!({"schedulingGates": [{"name": "test"}]}));
    let pod = waiting.apply(&held.pod("held")).await?;
    let namespace =
        drain_through(async |_| run(&["helm", "uninstall", "lull", "-n", SYSTEM, "--wait"], "").await.map(drop))
            .await?;

    waiting.kubectl(&["patch", "pod", "held", "-p", r#"{"spec": {"schedulingGates": null}}"#], "").await?;
    assert!(is_injected(&waiting.ready(&pod).await?));
    assert!(namespace.end(&namespace.app_pods()[0]).await?.report()?.finished);
    assert!(!is_injected(&waiting.admit(&App::protected(&[]).pod("p")).await?));
    assert!(
        !operator::kubectl(&["get", "clusterroles,clusterrolebindings,jobs", "-o", "name"]).await?.contains("lull")
    );

    helm_install(&[]).await?;
    assert_injects(&waiting).await?;
    assert_eq!(waiting.admit(&App::protected(&[]).pod("p")).await?["spec"]["terminationGracePeriodSeconds"], 66);
    Ok(())
}
