//! Deletions on a node that is short of CPU, where the agent's own preStop hook comes late or never.
//! Each must get a deletion's full drain, and an Event.

use anyhow::Result;
use futures::future::try_join_all;
use lull_e2e::{
    App, Load, Namespace, container, merged,
    operator::{install, name},
    stream,
};
use lull_fixture::Stream;
use serde_json::{Value, json};
use std::time::Duration;

/// A restart's drain gives work in flight only 5 s, so it would cut a request this long.
const SLOW_REQUEST: Duration = Duration::from_secs(20);
const CROWD: usize = 12;
const BUSY_LOOPS: usize = 16;

#[tokio::test]
async fn a_deletion_drains_in_full_when_the_agents_own_hook_is_late_or_never_comes() -> Result<()> {
    install(&[]).await?;
    // The first hook finds no agent beside its program, so it sleeps and then runs the real one.
    let delay = ["/lull-hook", "hold", "none", "13000ms", "13000ms", "--after"];
    let command = [&delay[..], &["/lull-hook", "pod-ending", "/.lull"]].concat();
    let late = json!({"preStop": {"exec": {"command": command}}});
    let never = Value::Null;
    // With a liveness probe, the app's hook alone could also mean a restart.
    let liveness = json!({"livenessProbe": {"httpGet": {"path": "/live", "port": "http"}, "timeoutSeconds": 10}});
    let cases = [
        ("late", &late, App::protected(&[])),
        ("never", &never, App::protected(&[])),
        ("late-probed", &late, App::protected(&[]).with_container(&liveness)),
        ("never-probed", &never, App::protected(&[]).with_container(&liveness)),
    ];
    let namespace = Namespace::new("late-hook").await?;
    let start = async |(name, lifecycle, app): (&str, &Value, App)| {
        // The webhook leaves the agent's container as it is in a pod that already has one.
        let injected = namespace.admit(&app.pod(name)).await?;
        let mut pod = merged(injected, &json!({"metadata": {"uid": null, "managedFields": null}, "status": null}));
        pod["spec"]["initContainers"][0]["lifecycle"] = lifecycle.clone();
        let pod = namespace.ready(&namespace.apply(&pod).await?).await?;
        assert_eq!(&pod["spec"]["initContainers"][0]["lifecycle"], lifecycle);
        anyhow::Ok(pod)
    };
    let pods = try_join_all(cases.map(start)).await?;
    let load = start_slow_requests(&namespace, &pods).await?;
    assert_all_drain(&namespace, &pods, load).await
}

#[tokio::test]
async fn pods_that_are_deleted_at_once_on_a_starved_node_each_drain_in_full() -> Result<()> {
    install(&[]).await?;
    let namespace = Namespace::new("starved").await?;
    let best_effort = App::protected(&[]).with_resources(&json!({}));
    namespace.deploy(&best_effort.with(&json!({"spec": {"replicas": CROWD}}))).await?;
    let pods = namespace.app_pods();
    // Without their Deployment, the pods get no successors.
    namespace.kubectl(&["delete", "deployments,replicasets", "--all", "--cascade=orphan"], "").await?;
    let load = start_slow_requests(&namespace, &pods).await?;

    let busy = namespace.ready(&namespace.apply(&busy_pod()).await?).await?;
    assert_all_drain(&namespace, &pods, load).await?;
    assert_eq!(namespace.get("v1", "Pod", "busy").await?["status"]["phase"], "Running");
    namespace.end(&busy).await.map(drop)
}

/// Keeps every core busy, and outweighs the BestEffort pods under test. The kubelet ends it in time.
fn busy_pod() -> Value {
    let script = format!("{} wait", "while :; do :; done & ".repeat(BUSY_LOOPS));
    let changes = json!({"image": "localhost/shell:test"});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "busy"},
        "spec": {
            "containers": [merged(container("busy", &["-c", &script]), &changes)],
            "activeDeadlineSeconds": 240,
            "terminationGracePeriodSeconds": 1,
        },
    })
}

/// Returns once each pod has enough slow requests in flight for its agent to know their rhythm.
async fn start_slow_requests<'a>(namespace: &'a Namespace, pods: &[Value]) -> Result<Load<'a>> {
    let to_pod = |pod: &Value| Stream {
        host: pod["status"]["podIP"].as_str().unwrap().into(),
        ..stream(5.0, SLOW_REQUEST.as_millis() as u64)
    };
    let load = Load::start(namespace, &pods.iter().map(to_pod).collect::<Vec<_>>()).await?;
    for pod in pods {
        namespace
            .agent_when(pod, "requests", |status| status["traffic"]["openConnections"].as_u64() >= Some(30))
            .await?;
    }
    Ok(load)
}

/// Deletes the pods just as the last requests are sent, so that those have all their time still to run.
async fn assert_all_drain(namespace: &Namespace, pods: &[Value], load: Load<'_>) -> Result<()> {
    let (tally, exits) = tokio::try_join!(load.stop(), try_join_all(pods.iter().map(|pod| namespace.end(pod))))?;
    let reports: Vec<_> =
        exits.iter().map(|exit| (&exit.name, exit.sigterm_after().ok(), exit.report().ok())).collect();
    assert!(tally.failed == 0 && tally.last_response.len() == pods.len(), "{:?} {reports:?}", tally.failures);
    for exit in &exits {
        let report = exit.report()?;
        assert!(report.finished && !report.restart && report.cut_off.is_empty(), "{}: {report:?}", exit.name);
        assert!(report.verdict.is_none_or(|verdict| verdict.lost() == 0), "{}: {report:?}", exit.name);
    }
    let each_has_an_event = async || {
        let events = namespace.events("Drained").await?;
        let has_event = |pod: &Value| events.iter().any(|event| event["involvedObject"]["name"] == name(pod));
        Ok(pods.iter().all(has_event).then_some(()))
    };
    namespace.wait("an Event Drained for each pod", each_has_an_event).await
}
