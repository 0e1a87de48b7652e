//! When a pod is Ready: its probes, its gates, and restarts of its containers.

use crate::assert_nothing_lost;
use anyhow::Result;
use lull_e2e::{App, Load, Namespace, cluster, container, has_condition, merged, stream};
use serde_json::{Value, json};

fn has_restarted_and_is_ready(pod: &Value, container: &str) -> bool {
    let status = cluster::container_status(pod, container);
    status["restartCount"] == 1 && status["ready"] == true && has_condition(pod, "Ready")
}

fn liveness(port: u16) -> Value {
    json!({"livenessProbe": {"httpGet": {"path": "/live", "port": port}, "initialDelaySeconds": 3, "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 1}})
}

#[tokio::test]
async fn the_agent_copies_each_kind_of_readiness_probe_and_names_the_one_that_fails() -> Result<()> {
    let namespace = &Namespace::new("probes").await?;
    let kinds = [
        ("http", json!({}), "HTTP status 503"),
        ("https", json!({"httpGet": {"port": 8443, "scheme": "HTTPS"}}), "HTTP status 503"),
        ("grpc", json!({"httpGet": null, "grpc": {"port": 9000, "service": "app"}}), "NOT_SERVING"),
    ];
    let cases = kinds.map(async |(name, probe, problem)| {
        let app =
            App::protected(&["--tls-port=8443", "--grpc-port=9000"]).with_container(&json!({"readinessProbe": probe}));
        let pod = namespace.ready(&namespace.apply(&app.pod(name)).await?).await?;
        assert_eq!(namespace.agent_status(&pod).await?["traffic"]["arrivalsSeen"], 0);

        namespace.call(&pod, 8080, "/break/ready", None).await?;
        namespace.pod_when(&pod, "unready", |pod| !has_condition(pod, "Ready")).await?;
        namespace.blocked_by(&pod, problem).await?;
        assert_eq!(namespace.call(&pod, 5855, "/readyz", None).await?, (503, r#"{"status":"DOWN"}"#.into()));

        namespace.call(&pod, 8080, "/mend", None).await?;
        namespace.ready(&pod).await
    });
    futures::future::try_join_all(cases).await.map(drop)
}

#[tokio::test]
async fn a_pod_with_a_tcp_probe_or_none_is_ready_only_once_its_port_listens() -> Result<()> {
    let namespace = &Namespace::new("listening").await?;
    let cases = [("tcp", json!({"httpGet": null, "tcpSocket": {"port": "http"}})), ("none", json!(null))].map(
        async |(name, probe)| {
            let app = App::protected(&["--boot-seconds=12"]).with_container(&json!({"readinessProbe": probe}));
            let pod = namespace.apply(&app.pod(name)).await?;
            namespace
                .agent_when(&pod, "the port to be named", |status| status["blockers"].to_string().contains("8080"))
                .await?;
            namespace.ready(&pod).await?;
            assert_eq!(namespace.call(&pod, 8080, "/work", None).await?.0, 200);
            anyhow::Ok(())
        },
    );
    futures::future::try_join_all(cases).await.map(drop)
}

#[tokio::test]
async fn after_a_failed_liveness_probe_the_app_drains_restarts_and_is_checked_again() -> Result<()> {
    let namespace = Namespace::new("liveness").await?;
    let app = App::protected(&["--unready-seconds=4"])
        .with_container(&liveness(8080))
        .with(&json!({"spec": {"replicas": 2}}));
    let pod = namespace.deploy(&app).await?;
    let load = Load::start(&namespace, &[stream(50.0, 20)]).await?;
    load.answered(200).await?;
    namespace.call(&pod, 8080, "/break/live", None).await?;
    let pod = namespace.pod_when(&pod, "Ready again", |pod| has_restarted_and_is_ready(pod, "app")).await?;
    load.answered(200).await?;

    let status = namespace.agent_status(&pod).await?;
    assert!(status["phase"] == "Serving" && status["lastStop"]["restart"] == true, "{status}");
    assert_eq!(cluster::container_status(&pod, "lull-agent")["restartCount"], 0);
    assert_nothing_lost(load).await?;
    assert!(!namespace.end(&pod).await?.report()?.restart);
    Ok(())
}

#[tokio::test]
async fn a_hung_app_is_held_only_for_the_limits_of_a_restart() -> Result<()> {
    let namespace = Namespace::new("hung").await?;
    // With no readiness probe to fail, the unanswered liveness probe is the only sign of a restart.
    let app = App::protected(&[]).with_container(&liveness(8080)).with_container(&json!({"readinessProbe": null}));
    let pod = namespace.deploy(&app).await?;
    cluster::signal_container(&pod, "app", "STOP").await?;
    let status = namespace.agent_when(&pod, "the release", |status| status["lastStop"]["finished"] == true).await?;
    assert!(status["lastStop"]["restart"] == true && status["lastStop"]["shortened"] == true, "{status}");

    cluster::signal_container(&pod, "app", "CONT").await?;
    namespace.pod_when(&pod, "Ready again", |pod| has_restarted_and_is_ready(pod, "app")).await.map(drop)
}

/// The pod's own readiness is left out, since the kubelet may take a whole period to make its first probe.
#[tokio::test]
async fn after_a_crash_the_agent_checks_the_app_again_however_slow_its_probe() -> Result<()> {
    let namespace = Namespace::new("crash").await?;
    // The port stays closed for longer than the agent's tick, or the crash could pass for a worker's replacement.
    let app = App::protected(&["--boot-seconds=4", "--unready-seconds=8"])
        .with_container(&json!({"readinessProbe": {"periodSeconds": 300}}));
    let pod = namespace.apply(&app.pod("slow")).await?;
    let is_running = |pod: &Value| {
        cluster::container_status(pod, "app")["state"]["running"].is_object() && pod["status"]["podIP"].is_string()
    };
    let pod = namespace.pod_when(&pod, "running", is_running).await?;
    let passes = async || Ok((namespace.call(&pod, 5855, "/readyz", None).await?.0 == 200).then_some(()));
    namespace.wait("/readyz to pass", passes).await?;

    cluster::signal_container(&pod, "app", "KILL").await?;
    // Only a new probe of the new process can find this.
    namespace.blocked_by(&pod, "HTTP status 503").await?;
    namespace.wait("/readyz to pass again", passes).await?;
    assert_eq!(namespace.call(&pod, 8080, "/work", None).await?.0, 200);
    Ok(())
}

#[tokio::test]
async fn the_restart_of_a_helper_container_drains_nothing() -> Result<()> {
    let namespace = Namespace::new("helper-restart").await?;
    let helper = merged(container("helper", &["serve", "--port=9000"]), &liveness(9000));
    let pod = namespace.deploy(&App::protected(&[]).beside(helper)).await?;
    namespace
        .wait("the helper to be broken", async || {
            Ok((namespace.call(&pod, 9000, "/break/live", None).await?.0 == 200).then_some(()))
        })
        .await?;
    namespace.pod_when(&pod, "Ready again", |pod| has_restarted_and_is_ready(pod, "helper")).await?;

    let status = namespace.agent_status(&pod).await?;
    assert!(status["phase"] == "Serving" && status["lastStop"].is_null(), "{status}");
    Ok(())
}

#[tokio::test]
async fn another_controllers_gate_is_added_and_left_to_it() -> Result<()> {
    let namespace = Namespace::new("gates").await?;
    namespace.set_policy("two", &json!({"readinessGates": ["lull.dev/ready", "example.com/balancer"]})).await?;
    namespace.set_policy("gateless", &json!({"readinessGates": []})).await?;
    let gateless = namespace.apply(&App::plain(&[]).policy("gateless").pod("gateless")).await?;
    assert!(namespace.ready(&gateless).await?["spec"]["readinessGates"].is_null());

    let pod = namespace.apply(&App::plain(&[]).policy("two").pod("two")).await?;
    let pod = namespace
        .pod_when(&pod, "through our gate", |pod| {
            has_condition(pod, "lull.dev/ready") && has_condition(pod, "ContainersReady")
        })
        .await?;
    assert!(!has_condition(&pod, "Ready"));
    let open = json!({"status": {"conditions": [{"type": "example.com/balancer", "status": "True"}]}});
    namespace.kubectl(&["patch", "pod", "two", "--subresource=status", "-p", &open.to_string()], "").await?;
    namespace.ready(&pod).await.map(drop)
}

#[tokio::test]
async fn a_pod_whose_policy_is_deleted_while_it_starts_gets_its_gate() -> Result<()> {
    let namespace = Namespace::new("orphan").await?;
    let policy = namespace.set_policy("web", &json!({})).await?;
    let held = App::plain(&[]).policy("web").with_pod(&json!({"schedulingGates": [{"name": "test"}]}));
    let pod = namespace.apply(&held.pod("orphan")).await?;
    namespace.delete(&policy).await?;
    namespace.kubectl(&["patch", "pod", "orphan", "-p", r#"{"spec": {"schedulingGates": null}}"#], "").await?;
    assert!(has_condition(&namespace.ready(&pod).await?, "lull.dev/ready"));
    Ok(())
}
