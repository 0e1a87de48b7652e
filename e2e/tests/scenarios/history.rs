//! A stop's verdict, and what its workload remembers of it. `make test-history` has the slow cases.

use anyhow::Result;
use lull_e2e::{
    App, Namespace,
    history::Series,
    operator::{self, sum},
    rows::{self, Row},
    stream,
};
use lull_fixture::{Connections, Stream};
use serde_json::json;
use std::time::Duration;

/// One kept connection, which nearly always has a request open.
fn pooled(app: App) -> Row {
    Row {
        app,
        streams: vec![Stream { connections: Connections::Single, ..stream(3.0, 330) }],
        policy: Some(json!({"shutdown": {"maxWait": "10s"}})),
        run_up: Duration::from_secs(5),
        ..rows::fresh()
    }
}

#[tokio::test]
async fn a_stop_that_waited_in_vain_teaches_a_running_pod_until_the_record_is_deleted() -> Result<()> {
    let namespace = Namespace::new("learns").await?;
    let mut series = Series::start(&namespace, &pooled(App::plain(&["--drains"]))).await?;
    let first = series.stop().await?;
    assert!(first.failed == 0 && first.record.outcome == "Drained", "{:?}", first.record);
    assert!(first.record.held_ms >= 10_000, "{:?}", first.record);
    let history = operator::plugin(&["history", "deploy/app", "-n", &namespace.name], "").await?.1;
    assert!(history.contains(&first.exit.name) && history.contains("won't wait for busy keep-alive"), "{history}");

    let second = series.stop().await?;
    assert!(second.failed == 0 && !second.record.shortcuts.is_empty(), "{:?}", second.record);

    let pod = namespace.app_pods().remove(0);
    let has_brief = |pod: &serde_json::Value| pod["metadata"]["annotations"]["lull.dev/brief"].is_string();
    namespace.pod_when(&pod, "its brief", has_brief).await?;
    namespace.kubectl(&["delete", "lagrecord", "deployment.app"], "").await?;
    namespace.pod_when(&pod, "its brief to go", |pod| !has_brief(pod)).await.map(drop)
}

#[tokio::test]
async fn what_a_blunt_app_loses_is_counted_in_the_event_the_metric_and_the_status() -> Result<()> {
    let namespace = Namespace::new("loses").await?;
    // With a request open on each of several connections, some are cut whenever SIGTERM comes.
    let row = Row { streams: vec![pooled(App::plain(&[])).streams[0].clone(); 3], ..pooled(App::plain(&[])) };
    let stop = Series::start(&namespace, &row).await?.stop().await?;
    let lost = stop.record.verdict.unwrap().lost();
    assert!((1..=stop.failed).contains(&lost.into()), "{} failed: {:?}", stop.failed, stop.record);
    let event = namespace.event("DrainCutShort").await?;
    assert!(event.starts_with(&format!("Lost at least {lost} ")) && event.contains("spec.proxy"), "{event}");

    let counted = async || {
        let total = sum(&operator::metrics().await?, &["lull_workload_requests_lost_total", &namespace.name]);
        Ok((total == f64::from(lost)).then_some(()))
    };
    namespace.wait("the metric", counted).await?;
    let status = operator::plugin(&["status", "-n", &namespace.name], "").await?.1;
    assert!(status.contains(&format!("lost {lost}")), "{status}");
    Ok(())
}

#[tokio::test]
async fn the_probes_that_a_hung_app_never_took_are_no_lost_requests() -> Result<()> {
    let namespace = Namespace::new("never-took").await?;
    namespace.apply_policy("short", &json!({"shutdown": {"maxWait": "10s", "timeout": "15s"}})).await?;
    let impatient = json!({"readinessProbe": {"timeoutSeconds": 1}});
    namespace.deploy(&App::protected(&[]).policy("short").with_container(&impatient)).await?;
    let pod = namespace.app_pods().remove(0);
    namespace.call_inside(&pod, 8080, "/hang").await?;
    namespace.event("Unhealthy").await?;
    tokio::time::sleep(Duration::from_secs(12)).await;

    let report = namespace.end(&pod).await?.report()?;
    assert!(report.verdict.is_some_and(|verdict| verdict.is_clean()), "{report:?}");
    assert!(report.cut_off.is_empty() && report.waiting < Duration::from_secs(10), "{report:?}");
    Ok(())
}
