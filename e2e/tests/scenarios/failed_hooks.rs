//! Stops whose preStop hook can't be started, or only just. Each must be told of as what it was.

use anyhow::Result;
use futures::future::try_join_all;
use lull_e2e::{App, Namespace, cluster};

#[tokio::test]
async fn a_stop_whose_hook_cannot_start_is_told_as_interrupted() -> Result<()> {
    let namespace = Namespace::new("no-hook").await?;
    let pod = namespace.ready(&namespace.apply(&App::protected(&[]).pod("app")).await?).await?;
    let volumes = format!("/var/lib/kubelet/pods/{}/volumes", pod["metadata"]["uid"].as_str().unwrap());
    cluster::on_node(&["find", &volumes, "-name", "lull-hook", "-delete"], "").await?;

    namespace.end(&pod).await?;
    namespace.event("FailedPreStopHook").await?;
    assert!(namespace.event("DrainInterrupted").await?.contains("left no drain report"));
    Ok(())
}

/// The container runtime needs threads of its own to start a hook, and at the limit it gets them only at times.
#[tokio::test]
async fn at_its_pids_limit_a_pod_drains_if_its_hook_starts_and_is_told_as_interrupted_if_not() -> Result<()> {
    let namespace = &Namespace::new("pids").await?;
    let cases = ["a", "b", "c", "d"].map(async |name| {
        let pod = namespace.ready(&namespace.apply(&App::protected(&[]).pod(name)).await?).await?;
        cluster::limit_pids(&pod).await?;
        let reasons = match namespace.end(&pod).await?.report() {
            Ok(report) => {
                assert!(report.finished, "{report:?}");
                vec!["Drained"]
            }
            Err(_) => vec!["FailedPreStopHook", "DrainInterrupted"],
        };
        for reason in reasons {
            let has_event = async || {
                let events = namespace.events(reason).await?;
                Ok(events.iter().any(|event| event["involvedObject"]["name"] == name).then_some(()))
            };
            namespace.wait(&format!("an Event {reason} for {name}"), has_event).await?;
        }
        anyhow::Ok(())
    });
    try_join_all(cases).await.map(drop)
}
