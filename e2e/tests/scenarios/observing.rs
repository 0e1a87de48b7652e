//! `mode: Observe` and `enabled: false`. `make bench ONLY=observe` has the times.

use anyhow::{Context, Result};
use lull_e2e::{
    App, Load, Namespace,
    history::record_of,
    operator::{is_switched_off, plugin},
    stream,
};
use lull_fixture::{Connections, Stream};
use serde_json::json;

/// Requests that are all still in flight when the pod stops.
fn in_flight(count: u32) -> Stream {
    Stream { connections: Connections::Burst(count), ..stream(1.0, 600_000) }
}

#[tokio::test]
async fn an_observed_pod_loses_what_its_control_does_and_its_verdict_has_the_clients_count() -> Result<()> {
    let stop = async |namespace: &Namespace, app: &App| {
        let pod = namespace.deploy(app).await?;
        let load = Load::start(namespace, &[in_flight(7)]).await?;
        tokio::time::sleep(std::time::Duration::from_secs(4)).await;
        let exit = namespace.end(&pod).await?;
        anyhow::Ok((exit, load.stop().await?.failed))
    };
    let sleeps = json!({"lifecycle": {"preStop": {"sleep": {"seconds": 3}}}});
    for app in [App::plain(&[]), App::plain(&[]).with_container(&sleeps)] {
        let namespace = Namespace::labelled("observed", &json!({"lull.dev/policy": "default"})).await?;
        namespace.set_policy("default", &json!({"mode": "Observe"})).await?;
        let control = Namespace::new("unobserved").await?;
        let ((exit, failed), (bare, failed_in_control)) =
            tokio::try_join!(stop(&namespace, &app), stop(&control, &app))?;

        for field in ["readinessGates", "terminationGracePeriodSeconds"] {
            assert_eq!(exit.pod["spec"][field], bare.pod["spec"][field], "{field}");
        }
        let record = record_of(&namespace, &exit).await?;
        assert_eq!((record.verdict.map(|it| it.lost()), failed, failed_in_control), (Some(7), 7, 7), "{record:?}");
        let event = namespace.event("DrainCutShort").await?;
        assert!(event.starts_with("Lost at least 7 ") && event.contains("only observed"), "{event}");
        namespace.policy_when("default", |status| status["pods"]["observed"] == 1).await?;
        let status = plugin(&["status", "-n", &namespace.name, "-o=json"], "").await?.1;
        assert_eq!(serde_json::from_str::<serde_json::Value>(&status)?["items"][0]["lost"], 7, "{status}");
    }
    Ok(())
}

#[tokio::test]
async fn an_observed_app_that_finishes_its_requests_is_not_blamed() -> Result<()> {
    let namespace = Namespace::new("observed-well").await?;
    namespace.set_policy("default", &json!({"mode": "Observe"})).await?;
    let sleeps = json!({"lifecycle": {"preStop": {"sleep": {"seconds": 8}}}});
    namespace.deploy(&App::protected(&["--drains"]).with_container(&sleeps)).await?;
    let load = Load::start(&namespace, &[stream(10.0, 10_000)]).await?;
    load.answered(10).await?;
    let exit = namespace.roll().await?.pop().context("no pod ended")?;
    let record = record_of(&namespace, &exit).await?;
    assert!(record.observed && record.outcome == "Drained", "{record:?}");
    crate::assert_nothing_lost(load).await
}

#[tokio::test]
async fn disabling_a_policy_reaches_running_pods_and_so_does_enabling_it_again() -> Result<()> {
    let namespace = Namespace::new("switched").await?;
    let set = async |enabled: bool| {
        namespace.set_policy("default", &json!({"enabled": enabled, "shutdown": {"minWait": "8s"}})).await?;
        for pod in namespace.app_pods().iter().filter(|pod| pod["spec"]["initContainers"].is_array()) {
            namespace.pod_when(pod, "the switch", |pod| is_switched_off(pod) != enabled).await?;
        }
        anyhow::Ok(())
    };
    set(true).await?;
    namespace.deploy(&App::protected(&[]).with_replicas(2)).await?;
    let pods = namespace.app_pods();

    set(false).await?;
    namespace.agent_when(&pods[0], "the brief", |status| status["observing"] == true).await?;
    let unheld = namespace.end(&pods[0]).await?.report()?;
    assert!(unheld.observed && unheld.held().as_secs() < 8, "{unheld:?}");

    set(true).await?;
    namespace.agent_when(&pods[1], "the brief", |status| status["observing"] != true).await?;
    let held = namespace.end(&pods[1]).await?.report()?;
    assert!(!held.observed && held.held().as_secs() >= 8, "{held:?}");
    Ok(())
}
