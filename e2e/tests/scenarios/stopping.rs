//! How a deleted pod ends.

use crate::assert_nothing_lost;
use anyhow::Result;
use lull_e2e::{App, Load, Namespace, cluster, container, has_condition, history::record_of, rows, stream};
use lull_fixture::{Connections, Stream};
use lull_plan::WaitEnd;
use serde_json::{Value, json};
use std::time::Duration;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn one_request(millis: u64) -> Stream {
    Stream { connections: Connections::Idle(1), ..stream(1.0, millis) }
}

fn own_hook(handler: Value) -> Value {
    json!({"lifecycle": {"preStop": handler}})
}

#[tokio::test]
async fn a_scratch_app_that_is_non_root_and_read_only_drains_and_one_event_tells_of_it() -> Result<()> {
    let namespace = Namespace::new("scratch").await?;
    let pod = namespace.deploy(&App::protected(&[])).await?;
    let exit = namespace.end(&pod).await?;

    assert!(exit.sigterm_after()? > seconds(1));
    assert_eq!(exit.report()?.wait_ended, Some(WaitEnd::NoTraffic));
    assert_eq!([exit.exit_code("app"), exit.exit_code("lull-agent")], [Some(0); 2]);
    assert!(namespace.event("Drained").await?.contains("The pod had no traffic"));
    assert_eq!(namespace.events("Drained").await?.len(), 1);
    assert_eq!(namespace.events("FailedPreStopHook").await?, [] as [Value; 0]);
    Ok(())
}

#[tokio::test]
async fn readyz_flips_at_once_while_the_kubelet_is_told_as_keep_serving_says() -> Result<()> {
    for keep_serving in [true, false] {
        let namespace = Namespace::new("flip").await?;
        namespace.set_policy("default", &json!({"shutdown": {"minWait": "20s", "keepServing": keep_serving}})).await?;
        let pod = namespace.deploy(&App::protected(&[])).await?;
        assert_eq!(namespace.call(&pod, 5855, "/readyz", None).await?, (200, r#"{"status":"UP"}"#.into()));

        namespace.delete(&pod).await?;
        namespace.agent_when(&pod, "the wait", |status| status["phase"] == "Waiting").await?;
        assert_eq!(namespace.call(&pod, 5855, "/readyz", None).await?, (503, r#"{"status":"OUT_OF_SERVICE"}"#.into()));
        tokio::time::sleep(seconds(5)).await;
        namespace.pod_when(&pod, "as the policy says", |pod| has_condition(pod, "Ready") == keep_serving).await?;
        assert_eq!(namespace.agent_status(&pod).await?["phase"], "Waiting");
    }
    Ok(())
}

#[tokio::test]
async fn a_drain_of_40s_and_an_exit_of_20s_fit_in_the_grace_period() -> Result<()> {
    let namespace = Namespace::new("long").await?;
    let pod = namespace.deploy(&App::protected(&["--exit-seconds=20"])).await?;
    let load = Load::start(&namespace, &[one_request(50_000)]).await?;
    namespace.agent_when(&pod, "the request", |status| status["traffic"]["openConnections"] == 1).await?;
    let exit = namespace.end(&pod).await?;

    assert!(exit.sigterm_after()? >= seconds(40), "{:?}", exit.report());
    assert_eq!(exit.exit_code("app"), Some(0));
    assert_nothing_lost(load).await
}

#[tokio::test]
async fn a_pod_that_asked_for_600s_still_has_them_after_the_longest_drain() -> Result<()> {
    let namespace = Namespace::new("patient").await?;
    let pod =
        namespace.admit(&App::protected(&[]).with_pod(&json!({"terminationGracePeriodSeconds": 600})).pod("p")).await?;
    assert_eq!(pod["spec"]["terminationGracePeriodSeconds"], 30 + 60 + 600 + 5);
    Ok(())
}

#[tokio::test]
async fn a_scraper_an_idle_socket_and_probes_do_not_hold_the_pod() -> Result<()> {
    let namespace = Namespace::new("noise").await?;
    namespace.set_policy("default", &json!({"ignorePorts": ["metrics"]})).await?;
    let probe = json!({"httpGet": {"path": "/live", "port": "http"}, "periodSeconds": 3, "timeoutSeconds": 5});
    let app = App::protected(&["--port=8080", "--port=9090"]).with_container(&json!({
        "ports": [{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}],
        "livenessProbe": probe,
        "startupProbe": probe,
    }));
    let pod = namespace.deploy(&app).await?;
    let scraper = Stream { host: pod["status"]["podIP"].as_str().unwrap().into(), port: 9090, ..stream(2.0, 0) };
    let load = Load::start(&namespace, &[one_request(0), scraper]).await?;
    load.answered(24).await?;
    assert_eq!(namespace.agent_status(&pod).await?["traffic"]["openConnections"], 1);

    let report = namespace.end(&pod).await?.report()?;
    assert!(report.wait_ended == Some(WaitEnd::Lull) && report.cut_off.is_empty(), "{report:?}");
    Ok(())
}

#[tokio::test]
async fn an_agent_that_is_killed_during_the_drain_loses_nothing() -> Result<()> {
    let namespace = Namespace::new("killed").await?;
    namespace.set_policy("default", &json!({"shutdown": {"maxWait": "15s"}})).await?;
    let pod = namespace.deploy(&App::protected(&[])).await?;
    let load = Load::start(&namespace, &rows::lagging().streams).await?;
    let kill = async {
        namespace.agent_when(&pod, "the early report", |status| status["lastStop"].is_object()).await?;
        cluster::signal_container(&pod, "lull-agent", "KILL").await
    };
    let (exits, ()) = tokio::try_join!(namespace.roll(), kill)?;

    assert!(exits[0].sigterm_after()? >= seconds(14));
    assert!(!exits[0].report()?.finished);
    namespace.event("DrainInterrupted").await?;
    assert_nothing_lost(load).await
}

#[tokio::test]
async fn an_agent_that_is_dead_before_the_drain_still_holds_sigterm_back() -> Result<()> {
    let namespace = Namespace::new("dead").await?;
    namespace.set_policy("default", &json!({"shutdown": {"maxWait": "10s"}})).await?;
    let pod = namespace.deploy(&App::protected(&[])).await?;
    // The kubelet restarts it at once the first time, and backs off the second.
    cluster::signal_container(&pod, "lull-agent", "KILL").await?;
    let pod = namespace.pod_when(&pod, "restarted", agent_has_restarted).await?;
    cluster::signal_container(&pod, "lull-agent", "KILL").await?;
    let exit = namespace.end(&pod).await?;

    assert_eq!(exit.exit_code("lull-agent"), Some(137));
    assert!(exit.sigterm_after()? >= seconds(9));
    Ok(())
}

fn agent_has_restarted(pod: &Value) -> bool {
    let agent = cluster::container_status(pod, "lull-agent");
    agent["restartCount"] == 1 && agent["state"]["running"].is_object()
}

#[tokio::test]
async fn an_agent_that_has_just_restarted_waits_the_full_max_wait_and_says_so() -> Result<()> {
    let namespace = Namespace::new("restarted").await?;
    namespace.set_policy("default", &json!({"shutdown": {"maxWait": "8s"}})).await?;
    let pod = namespace.deploy(&App::protected(&[])).await?;
    cluster::signal_container(&pod, "lull-agent", "KILL").await?;
    namespace.pod_when(&pod, "Ready again", |pod| agent_has_restarted(pod) && has_condition(pod, "Ready")).await?;

    let report = namespace.end(&pod).await?.report()?;
    assert!(report.wait_ended == Some(WaitEnd::AgentRestarted) && report.waiting >= seconds(8), "{report:?}");
    Ok(())
}

#[tokio::test]
async fn a_job_that_is_annotated_finishes_and_keeps_its_exit_code() -> Result<()> {
    let namespace = Namespace::new("job").await?;
    // If the Job's end were held at all, it would be for longer than this scenario waits.
    namespace.set_policy("default", &json!({"shutdown": {"minWait": "10m"}})).await?;
    let template = json!({
        "metadata": {"labels": {"app": "app"}, "annotations": {"lull.dev/policy": "default"}},
        "spec": {"restartPolicy": "Never", "containers": [container("app", &["exit", "3"])]},
    });
    let spec = json!({"backoffLimit": 0, "template": template});
    namespace
        .apply(&json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": spec}))
        .await?;

    let ended = async || Ok(namespace.app_pods().pop().filter(|pod| pod["status"]["phase"] == "Failed"));
    let pod = namespace.wait("the Job to end", ended).await?;
    assert_eq!(cluster::container_status(&pod, "app")["state"]["terminated"]["exitCode"], 3);
    let agent = &cluster::container_status(&pod, "lull-agent")["state"]["terminated"];
    assert!(agent["exitCode"] == 0 && agent["message"].is_null(), "{agent}");
    Ok(())
}

#[tokio::test]
async fn a_helper_container_answers_the_app_until_the_drain_is_over() -> Result<()> {
    let row = rows::Row {
        name: "helper",
        app: App::plain(&[]).beside(container("helper", &["serve", "--port=9000"])),
        streams: vec![Stream { path: "/work?ms=4000&then=9000".into(), ..stream(10.0, 0) }],
        ..rows::fresh()
    };
    // The control holds the app for long enough, and only the app.
    let (with_lull, control) = tokio::try_join!(row.run(rows::Method::Lull), row.run(rows::Method::Sleep(10)))?;
    assert_eq!(with_lull.tally.failed, 0, "{:?}", with_lull.tally);
    assert!(control.tally.failures.keys().any(|failure| failure.contains("503")), "{:?}", control.tally);
    Ok(())
}

#[tokio::test]
async fn two_pods_on_the_host_network_each_watch_and_drain_their_own_port() -> Result<()> {
    let namespace = Namespace::labelled("host", &json!({"pod-security.kubernetes.io/enforce": "privileged"})).await?;
    let on_port = |port: u16| {
        let ports = json!({"ports": [{"name": "http", "containerPort": port}]});
        App::protected(&[&format!("--port={port}")]).with_container(&ports).with_pod(&json!({"hostNetwork": true}))
    };
    let busy = namespace.ready(&namespace.apply(&on_port(18080).pod("busy")).await?).await?;
    let quiet = namespace.ready(&namespace.apply(&on_port(18081).pod("quiet")).await?).await?;
    let request = Stream { host: busy["status"]["podIP"].as_str().unwrap().into(), port: 18080, ..one_request(20_000) };
    let load = Load::start(&namespace, &[request]).await?;
    let (busy, quiet) = tokio::try_join!(namespace.end(&busy), namespace.end(&quiet))?;

    assert!(busy.report()?.draining > seconds(1), "{:?}", busy.report());
    assert!(
        quiet.report()?.wait_ended == Some(WaitEnd::NoTraffic) && quiet.gone < busy.farewell("app")?.sigterm,
        "{:?}",
        quiet.report()
    );

    let portless = on_port(18082).with_container(&json!({"ports": null, "readinessProbe": null}));
    let skipped = namespace.admit(&portless.pod("portless")).await?;
    assert!(skipped["metadata"]["annotations"]["lull.dev/skipped"].as_str().unwrap().contains("hostNetwork"));
    assert!(skipped["spec"]["initContainers"].is_null());
    assert_nothing_lost(load).await
}

#[tokio::test]
async fn an_app_that_listens_on_ipv6_drains() -> Result<()> {
    let row =
        rows::Row { name: "ipv6", app: App::plain(&["--bind=::"]), streams: vec![stream(20.0, 5000)], ..rows::fresh() };
    let (with_lull, control) = tokio::try_join!(row.run(rows::Method::Lull), row.run(rows::Method::NoHook))?;
    assert!(with_lull.tally.failed == 0 && control.tally.failed > 0, "{:?} {:?}", with_lull.tally, control.tally);
    assert_eq!(with_lull.exits[0].report()?.wait_ended, Some(WaitEnd::Lull));
    Ok(())
}

#[tokio::test]
async fn a_pod_that_is_deleted_while_starting_does_not_wait() -> Result<()> {
    let namespace = Namespace::new("starting").await?;
    namespace.set_policy("default", &json!({"shutdown": {"minWait": "10m"}})).await?;
    let pod = namespace.apply(&App::protected(&["--unready-seconds=600"]).pod("starting")).await?;
    namespace.agent_when(&pod, "a failed probe", |status| status["blockers"].to_string().contains("503")).await?;
    assert_eq!(namespace.end(&pod).await?.report()?.wait_ended, Some(WaitEnd::NeverServed));
    Ok(())
}

#[tokio::test]
async fn a_containers_own_hook_runs_once_after_the_drain_or_before_it() -> Result<()> {
    let exec = json!({"exec": {"command": ["/lull-fixture", "get", "8080", "/note/$(HOSTNAME)"]}});
    let http = json!({"httpGet": {"port": "http", "path": "/note/$(HOSTNAME)"}});
    let cases =
        [("After", &exec), ("Before", &exec), ("After", &http), ("Before", &http)].map(async |(when, handler)| {
            let namespace = Namespace::new("own-hook").await?;
            namespace
                .set_policy("default", &json!({"shutdown": {"minWait": "6s", "maxWait": "6s", "existingHook": when}}))
                .await?;
            let pod =
                namespace.apply(&App::protected(&[]).with_container(&own_hook(handler.clone())).pod("hooked")).await?;
            let exit = namespace.end(&namespace.ready(&pod).await?).await?;

            let farewell = exit.farewell("app")?;
            let [(note, at)] = &farewell.notes[..] else { panic!("{when} {handler}: {farewell:?}") };
            assert_eq!(note, "$(HOSTNAME)");
            let before_it = at.saturating_sub(exit.deleted);
            let after_it = farewell.sigterm - *at;
            assert!(
                if when == "Before" { after_it } else { before_it } >= seconds(5),
                "{when} {handler}: {before_it:?} {after_it:?}"
            );
            assert!(exit.report()?.failed_hooks.is_empty());
            anyhow::Ok(())
        });
    futures::future::try_join_all(cases).await.map(drop)
}

#[tokio::test]
async fn a_native_sleep_is_a_floor() -> Result<()> {
    let namespace = Namespace::new("floor").await?;
    let pod =
        namespace.deploy(&App::protected(&[]).with_container(&own_hook(json!({"sleep": {"seconds": 7}})))).await?;
    assert!(namespace.end(&pod).await?.report()?.waiting >= seconds(7));
    Ok(())
}

#[tokio::test]
async fn connections_that_stay_busy_end_the_wait_at_its_limit_and_are_named() -> Result<()> {
    let namespace = Namespace::new("pinned").await?;
    namespace.set_policy("default", &json!({"shutdown": {"maxWait": "5s", "timeout": "10m"}})).await?;
    namespace.deploy(&App::protected(&[])).await?;
    let load = Load::start(&namespace, &[Stream { connections: Connections::Pooled, ..stream(50.0, 20) }]).await?;
    load.answered(100).await?;

    let exit = namespace.roll().await?.remove(0);
    let report = exit.report()?;
    assert!(report.wait_ended == Some(WaitEnd::MaxWait) && !report.stayed_busy.is_empty(), "{report:?}");
    assert!(record_of(&namespace, &exit).await?.detail.contains(&report.stayed_busy.words()[0]));
    Ok(())
}
