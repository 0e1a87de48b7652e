//! Pods whose readiness Lull could get wrong.

use anyhow::{Context, Result, ensure};
use lull_e2e::{App, has_condition, never_worse::compare};
use serde_json::json;
use std::time::Duration;

#[tokio::test]
async fn a_declared_port_that_never_listens_does_not_keep_a_pod_unready() -> Result<()> {
    let app = App::plain(&["--port=8081"]).with_container(&json!({"readinessProbe": null}));
    let times = compare("wrong-port", async |namespace| {
        namespace.time_to_ready(&namespace.deploy(&app).await?).context("it was never Ready")
    });
    times.await?.ensure_at_most_more(10, "a pod that declares the wrong port was Ready after", |time| *time)
}

#[tokio::test]
async fn a_pod_stays_ready_while_its_workers_take_over_from_each_other() -> Result<()> {
    let app = App::plain(&[])
        .with_container(&json!({"args": ["reuse-port", "8080"], "readinessProbe": {"successThreshold": 2}}));
    let pair = compare("reuse-port", async |namespace| {
        namespace.set_policy("default", &json!({"startup": {"warmup": {"requests": [{"path": "/work"}]}}})).await?;
        let pod = namespace.deploy(&app).await?;
        tokio::time::sleep(Duration::from_secs(20)).await;
        let later = namespace.pod_when(&pod, "there", |_| true).await?;
        ensure!(
            has_condition(&later, "Ready") && later["status"]["conditions"] == pod["status"]["conditions"],
            "{later}"
        );
        Ok(())
    });
    pair.await.map(drop)
}
