//! Real Istio, with its retries off. `make bench-istio` times these stops.

use crate::beside_control;
use anyhow::{Result, ensure};
use lull_e2e::{
    App, Load, Namespace,
    cluster::{container_status, run, signal_container},
    has_condition,
    istio::{self, Mtls, PROXY, Sidecar, busy},
    merged,
    operator::plugin,
    rows::{self, Method, Outcome, Row},
    stream,
};
use lull_fixture::{Connections, Stream};
use lull_plan::{WaitEnd, names::AGENT_CONTAINER};
use serde_json::{Value, json};
use std::time::Duration;

const SIDECAR_KINDS: [Sidecar; 2] = [Sidecar::Native, Sidecar::Regular];

/// Rolls the row's app in the mesh, beside a control with no hook.
async fn roll_in_mesh(name: &str, mtls: Mtls, row: &Row) -> Result<Outcome> {
    beside_control(name, Method::NoHook, async |method| {
        row.run_in(&istio::namespace("istio", mtls).await?, method).await
    })
    .await
}

async fn roll_busy_app(mtls: Mtls, sidecar: Sidecar) -> Result<()> {
    let outcome = roll_in_mesh(&format!("{mtls:?}, {sidecar:?}"), mtls, &busy(sidecar)).await?;
    let list = if matches!(sidecar, Sidecar::Native) { "initContainers" } else { "containers" };
    assert!(outcome.exits[0].pod["spec"][list].as_array().unwrap().iter().any(|container| container["name"] == PROXY));
    Ok(())
}

#[tokio::test]
async fn a_rollout_loses_nothing_under_strict_mtls_with_a_native_sidecar() -> Result<()> {
    roll_busy_app(Mtls::Strict, Sidecar::Native).await
}

#[tokio::test]
async fn a_rollout_loses_nothing_under_strict_mtls_with_a_regular_sidecar() -> Result<()> {
    roll_busy_app(Mtls::Strict, Sidecar::Regular).await
}

#[tokio::test]
async fn a_rollout_loses_nothing_under_permissive_mtls_with_a_native_sidecar() -> Result<()> {
    roll_busy_app(Mtls::Permissive, Sidecar::Native).await
}

#[tokio::test]
async fn a_rollout_loses_nothing_under_permissive_mtls_with_a_regular_sidecar() -> Result<()> {
    roll_busy_app(Mtls::Permissive, Sidecar::Regular).await
}

#[tokio::test]
async fn requests_of_20_seconds_finish_among_fast_ones_on_envoys_pool() -> Result<()> {
    for sidecar in SIDECAR_KINDS {
        roll_in_mesh(&format!("20 s requests, {sidecar:?}"), Mtls::Strict, &istio::slow(sidecar)).await?;
    }
    Ok(())
}

/// Envoy sends these requests over its pool, so the app sees no new connection however long they go on.
#[tokio::test]
async fn an_app_that_drains_itself_is_held_for_a_lagging_balancer_outside_the_mesh() -> Result<()> {
    let row = Row {
        app: App::plain(&["--drains"]),
        streams: vec![rows::lagged(stream(30.0, 0))],
        caller: istio::opt_out_changes(),
        policy: Some(json!({"shutdown": {"appDrains": true}})),
        run_up: Duration::from_secs(20),
        ..rows::fresh()
    };
    roll_in_mesh("appDrains", Mtls::Permissive, &row).await.map(drop)
}

#[tokio::test]
async fn the_proxy_works_behind_envoy() -> Result<()> {
    roll_in_mesh("The proxy", Mtls::Strict, &rows::pooled()).await.map(drop)
}

#[tokio::test]
async fn the_merged_metrics_scrape_is_a_monitor_and_does_not_hold_a_stop() -> Result<()> {
    let report =
        roll_in_mesh("Merged metrics", Mtls::Strict, &istio::scraped(Sidecar::Native)).await?.exits[0].report()?;
    assert_eq!(report.passed_over.words(), ["monitor 127.0.0.1 on port 8080"]);
    Ok(())
}

#[tokio::test]
async fn exec_start_steps_run_and_the_pod_registers_and_leaves_through_the_mesh() -> Result<()> {
    let outside = Namespace::new("registry").await?;
    let agent = json!({"args": ["agent", "-dev", "-client=0.0.0.0", "-bind=127.0.0.1"]});
    let consul = outside.serve("registry", "consul", &agent, &[8500]).await?;
    let entry = json!({"address": format!("http://registry.{}:8500", outside.name), "service": "app"});
    let step = json!({"exec": {"command": ["/lull-fixture", "get", "8080", "/note/started"]}});
    let policy = json!({"startup": {"onReady": [step]}, "registry": {"consul": entry, "callerLag": "2s"}});

    for sidecar in SIDECAR_KINDS {
        let namespace = istio::namespace("steps", Mtls::Strict).await?;
        namespace.set_policy("default", &policy).await?;
        let startup = json!({"httpGet": {"port": 8080, "path": "/ready"}, "periodSeconds": 1, "failureThreshold": 120});
        let app = App::protected(&[]).with_container(&json!({"startupProbe": startup}));
        let pod = namespace.ready(&namespace.apply(&sidecar.apply_to(app).pod("p")).await?).await?;
        let listed = async |wanted: bool| {
            let is_as_wanted = |status, page: &str| status == 200 && page.contains(&namespace.name) == wanted;
            outside.page_when(&consul, 8500, "/v1/catalog/service/app", is_as_wanted).await
        };
        listed(true).await?;
        let exit = namespace.end(&pod).await?;
        exit.ensure_clean()?;
        assert!(exit.report()?.failed_steps.is_empty(), "{:?}", exit.report()?);
        assert_eq!(exit.farewell("app")?.notes[0].0, "started");
        listed(false).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_crash_and_a_liveness_restart_are_seen_as_with_no_mesh() -> Result<()> {
    for sidecar in SIDECAR_KINDS {
        survives_restarts(&istio::namespace("restarts", Mtls::Strict).await?, sidecar).await?;
    }
    Ok(())
}

async fn survives_restarts(namespace: &Namespace, sidecar: Sidecar) -> Result<()> {
    let note = json!({"http": {"path": "/note/ready"}});
    // The scenario's own calls, from inside the pod, would pass for a sparse client's.
    namespace.set_policy("default", &json!({"startup": {"onReady": [note]}, "ignoreCallers": ["127.0.0.1"]})).await?;
    let live = json!({"httpGet": {"path": "/live", "port": "http"}, "periodSeconds": 2, "timeoutSeconds": 10});
    let app = sidecar.apply_to(App::protected(&[])).with_container(&json!({"livenessProbe": live})).with_replicas(2);
    let pod = namespace.deploy(&app).await?;
    let is_back = |restarts: u32| {
        move |pod: &Value| {
            let app = container_status(pod, "app");
            app["restartCount"] == restarts && app["ready"] == true && has_condition(pod, "Ready")
        }
    };
    // The start steps run again only for a process that the agent knows to be new.
    let has_run_its_steps = async || {
        let notes = namespace.call_inside(&pod, 8080, "/notes").await?;
        ensure!(notes == r#"["ready"]"#, "{sidecar:?}: {notes}");
        Ok(Some(()))
    };

    let load = Load::start(namespace, &busy(sidecar).streams).await?;
    load.answered(200).await?;
    namespace.call_inside(&pod, 8080, "/break/live").await?;
    let restarted = namespace.pod_when(&pod, "Ready again", is_back(1)).await?;
    has_run_its_steps().await?;
    load.answered(100).await?;
    let tally = load.stop().await?;
    ensure!(tally.failed == 0, "{sidecar:?}: a liveness restart lost {:?}", tally.failures);

    signal_container(&restarted, "app", "KILL").await?;
    let last = namespace.pod_when(&pod, "Ready after its crash", is_back(2)).await?;
    namespace.wait("the start steps", has_run_its_steps).await?;
    assert_eq!(container_status(&last, AGENT_CONTAINER)["restartCount"], 0);
    namespace.end(&pod).await?.ensure_clean()
}

#[tokio::test]
async fn a_pod_that_istio_has_injected_first_works_all_the_same() -> Result<()> {
    for sidecar in SIDECAR_KINDS {
        let (namespace, configuration) = namespace_where_istio_is_first().await?;
        let outcome = busy(sidecar).run_in(&namespace, Method::Lull).await?;
        println!("Istio first, {sidecar:?}. Lull: {outcome}.");
        outcome.ensure_clean()?;
        namespace.delete(&configuration).await?;
    }
    let (namespace, configuration) = namespace_where_istio_is_first().await?;
    survives_restarts(&namespace, Sidecar::Native).await?;
    namespace.delete(&configuration).await
}

/// Istio's own webhook, under a name that sorts before all of Lull's.
async fn namespace_where_istio_is_first() -> Result<(Namespace, Value)> {
    istio::install().await?;
    let namespace = Namespace::privileged("istio-first", &json!({})).await?;
    let get =
        ["kubectl", "get", "mutatingwebhookconfiguration/istio-sidecar-injector", "-o", "jsonpath={.webhooks[0]}"];
    let here = json!({"matchExpressions": null, "matchLabels": {"kubernetes.io/metadata.name": namespace.name}});
    let webhook = serde_json::from_str(&run(&get, "").await?.stdout)?;
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": format!("0-{}", namespace.name)},
        "webhooks": [merged(webhook, &json!({"namespaceSelector": here, "objectSelector": null}))],
    });
    namespace.apply(&configuration).await?;
    istio::set_mtls(&namespace, Mtls::Strict).await?;
    istio::wait_for_injector(&namespace).await?;
    Ok((namespace, configuration))
}

/// A container of this name with the image `auto` is how users change Istio's proxy.
#[tokio::test]
async fn a_pod_that_customises_its_proxy_keeps_istios_own_hook() -> Result<()> {
    let namespace = istio::namespace("custom", Mtls::Strict).await?;
    let custom =
        json!({"name": PROXY, "image": "auto", "imagePullPolicy": "Never", "resources": {"requests": {"cpu": "30m"}}});
    let pod = namespace.deploy(&App::protected(&[]).beside(custom)).await?;
    let proxy = pod["spec"]["initContainers"].as_array().unwrap().iter().find(|container| container["name"] == PROXY);
    assert_eq!(proxy.unwrap()["lifecycle"]["preStop"]["exec"]["command"][0], "pilot-agent");
    namespace.end(&pod).await?.ensure_clean()
}

#[tokio::test]
async fn the_plugin_verifies_a_rollout_from_inside_the_mesh() -> Result<()> {
    let namespace = istio::namespace("verify", Mtls::Strict).await?;
    namespace.deploy(&App::protected(&[])).await?;
    let verify = ["verify", "deploy/app", "-n", &namespace.name, "--service=app", "--path=/work?ms=500", "--yes"];
    let (code, text, errors) = plugin(&verify, "").await?;
    assert_eq!(code, 0, "{text}{errors}");
    Ok(())
}

/// Envoy takes a whole answer from the app at once, so the app is idle while a slow client still reads.
#[tokio::test]
async fn an_answer_that_envoy_still_holds_reaches_a_slow_client() -> Result<()> {
    for sidecar in SIDECAR_KINDS {
        let row = Row {
            streams: vec![
                stream(30.0, 20),
                Stream { path: "/download".into(), connections: Connections::SlowReader, ..stream(3.0, 0) },
            ],
            caller: istio::opt_out_changes(),
            ..busy(sidecar)
        };
        beside_control(&format!("Slow readers, {sidecar:?}"), Method::NoHook, async |method| {
            let namespace = istio::namespace("istio", Mtls::Permissive).await?;
            namespace.kubectl(&["apply", "-f", "-"], include_str!("../../apps/istio-slow-clients.yaml")).await?;
            row.run_in(&namespace, method).await
        })
        .await?;
    }
    Ok(())
}

/// Until the app's postStart hook has ended there is no proxy, and so every probe of the agent fails.
#[tokio::test]
async fn a_regular_sidecar_that_starts_late_costs_the_agent_no_restart_and_its_probes_are_no_traffic() -> Result<()> {
    let namespace = istio::namespace("late", Mtls::Strict).await?;
    let changes = json!({
        "lifecycle": {"postStart": {"sleep": {"seconds": 70}}},
        "livenessProbe": {"httpGet": {"path": "/live", "port": "http"}, "periodSeconds": 1, "failureThreshold": 60},
    });
    let app = Sidecar::Regular.apply_to(App::protected(&[])).with_container(&changes);
    let pod = namespace.deploy(&app.with_pod(&json!({"terminationGracePeriodSeconds": 70}))).await?;
    tokio::time::sleep(Duration::from_secs(10)).await;
    let exit = namespace.end(&pod).await?;
    assert_eq!(container_status(&exit.pod, AGENT_CONTAINER)["restartCount"], 0);
    assert_eq!(exit.report()?.wait_ended, Some(WaitEnd::NoTraffic), "{:?}", exit.report()?);
    Ok(())
}
