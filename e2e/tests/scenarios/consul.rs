//! An entry that the agent owns, in a real Consul. The other registries need Java, and are among
//! the frameworks' tests.

use anyhow::Result;
use lull_e2e::{
    App, Namespace, cluster, has_condition, merged,
    registries::{Kind, access},
};
use lull_plan::WaitEnd;
use serde_json::{Value, json};

fn policy(changes: &Value) -> Value {
    let consul =
        json!({"address": "http://registry:8500", "service": "app", "tags": ["v1"], "metadata": {"zone": "a \"b\""}});
    merged(json!({"registry": {"consul": consul, "callerLag": "3s"}}), changes)
}

async fn listed(namespace: &Namespace, consul: &Value, pod: &Value, wanted: bool) -> Result<String> {
    let id = format!("\"{}.{}\"", pod["metadata"]["name"].as_str().unwrap(), namespace.name);
    namespace
        .page_when(consul, 8500, "/v1/health/service/app?passing&token=root", |status, page| {
            status == 200 && page.contains(&id) == wanted
        })
        .await
}

#[tokio::test]
async fn the_entry_follows_readiness_the_annotation_and_restarts_and_goes_before_any_other_step() -> Result<()> {
    let namespace = Namespace::new("consul").await?;
    let consul = Kind::Consul.start(&namespace).await?;
    // It fails, and is reported, if the entry has gone by then.
    let look = json!({"http": {"method": "GET", "host": "registry", "port": 8500, "path": format!("/v1/agent/service/listed.{}", namespace.name)}});
    namespace.set_policy("default", &policy(&json!({"shutdown": {"onStop": [look]}}))).await?;
    let pod = namespace.ready(&namespace.apply(&App::protected(&[]).pod("listed")).await?).await?;
    let service = &serde_json::from_str::<Value>(&listed(&namespace, &consul, &pod, true).await?)?[0]["Service"];
    assert_eq!(
        json!([service["Address"], service["Port"], service["Tags"], service["Meta"]]),
        json!([pod["status"]["podIP"], 8080, ["v1"], {"zone": "a \"b\""}])
    );

    for (path, wanted) in [("/break/ready", false), ("/mend", true)] {
        namespace.call(&pod, 8080, path, None).await?;
        listed(&namespace, &consul, &pod, wanted).await?;
    }
    for (annotation, wanted) in [("lull.dev/out-of-service=true", false), ("lull.dev/out-of-service-", true)] {
        namespace.kubectl(&["annotate", "pod", "listed", annotation], "").await?;
        listed(&namespace, &consul, &pod, wanted).await?;
        namespace.pod_when(&pod, "as annotated", |pod| has_condition(pod, "Ready") == wanted).await?;
        assert_eq!(namespace.call(&pod, 5855, "/readyz", None).await?.1.contains("OUT_OF_SERVICE"), !wanted);
    }
    // In development mode it keeps nothing.
    cluster::signal_container(&consul, "registry", "KILL").await?;
    namespace
        .pod_when(&consul, "restarted", |consul| cluster::container_status(consul, "registry")["restartCount"] == 1)
        .await?;
    listed(&namespace, &consul, &pod, true).await?;
    cluster::signal_container(&pod, "app", "KILL").await?;
    namespace
        .pod_when(&pod, "Ready again", |pod| {
            cluster::container_status(pod, "app")["restartCount"] == 1 && has_condition(pod, "Ready")
        })
        .await?;
    listed(&namespace, &consul, &pod, true).await?;

    let report = namespace.end(&pod).await?.report()?;
    assert!(
        matches!(&report.failed_steps.words()[..], [step] if step.starts_with("onStop[0]") && step.ends_with("404")),
        "{report:?}"
    );
    listed(&namespace, &consul, &pod, false).await.map(drop)
}

#[tokio::test]
async fn a_registry_that_is_down_blocks_a_start_and_one_that_hangs_does_not_hold_a_stop() -> Result<()> {
    let namespace = Namespace::new("consul-down").await?;
    namespace.set_policy("default", &policy(&json!({}))).await?;
    let pod = namespace.apply(&App::protected(&[]).pod("listed")).await?;
    namespace
        .agent_when(&pod, "the registry to be named", |status| {
            status["blockers"].to_string().contains("consul: resolving registry")
        })
        .await?;
    let consul = Kind::Consul.start(&namespace).await?;
    namespace.ready(&pod).await?;

    cluster::signal_container(&consul, "registry", "STOP").await?;
    let exit = namespace.end(&pod).await?;
    assert_eq!(exit.exit_code("app"), Some(0));
    assert!(namespace.event("DrainCutShort").await?.contains("deregistration: consul: no answer within 5s"));
    Ok(())
}

#[tokio::test]
async fn a_pod_that_is_deleted_in_a_stage_leaves_at_once_and_was_never_registered() -> Result<()> {
    let namespace = Namespace::new("consul-never").await?;
    Kind::Consul.start(&namespace).await?;
    let stages = json!([{"name": "never", "checks": [{"httpGet": {"path": "/absent"}}]}]);
    namespace
        .set_policy("default", &policy(&json!({"startup": {"stages": stages}, "registry": {"callerLag": "1h"}})))
        .await?;
    let pod = namespace.apply(&App::protected(&[]).pod("starting")).await?;
    namespace.agent_when(&pod, "the stage", |status| status["blockers"].to_string().contains("404")).await?;

    assert_eq!(namespace.end(&pod).await?.report()?.wait_ended, Some(WaitEnd::NeverServed));
    let log = namespace.kubectl(&["logs", "registry"], "").await?.stdout;
    assert!(log.contains("/v1/agent/service/starting") && !log.contains("/v1/agent/service/register"), "{log}");
    Ok(())
}

#[tokio::test]
async fn a_token_and_certificates_come_from_secrets_and_a_server_that_is_not_trusted_gets_nothing() -> Result<()> {
    let namespace = Namespace::new("consul-tls").await?;
    let (consul, guarded) = Kind::Consul.start_guarded(&namespace).await?;
    let cases = [
        ("good", json!({}), None),
        ("untrusted", json!({"tls": {"ca": access("other-ca")}}), Some("UnknownIssuer")),
        ("denied", json!({"token": access("wrong")}), Some("403")),
    ];
    for (name, changes, blocker) in cases {
        namespace.set_policy(name, &policy(&Kind::Consul.with_entry(guarded.clone(), &changes))).await?;
        let pod = namespace.apply(&App::plain(&[]).policy(name).pod(name)).await?;
        match blocker {
            Some(words) => namespace.blocked_by(&pod, words).await?,
            None => drop(namespace.ready(&pod).await?),
        }
        listed(&namespace, &consul, &pod, blocker.is_none()).await?;
    }
    Ok(())
}

/// The app passes each probe once it has the note of that name, and loses its notes when it restarts.
#[tokio::test]
async fn no_step_runs_and_no_entry_is_made_while_a_startup_or_exec_probe_fails_and_the_entry_follows() -> Result<()> {
    let exec = |path: &str| json!({"httpGet": null, "exec": {"command": ["/lull-fixture", "get", "8080", path]}});
    let http = |path: &str| json!({"httpGet": {"port": 8080, "path": path}});
    let patient = |probe| merged(probe, &json!({"periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 300}));
    let cases = [
        ("http-startup", json!({"startupProbe": patient(http("/check/up"))}), "its startup probe failed"),
        ("exec-startup", json!({"startupProbe": patient(exec("/check/up")), "readinessProbe": null}), "container app"),
        ("exec-readiness", json!({"readinessProbe": exec("/check/up")}), "failed: exit status: 1"),
    ];
    let namespace = Namespace::new("own-probes").await?;
    let consul = Kind::Consul.start(&namespace).await?;
    let steps = json!({"startup": {"onReady": [{"http": {"path": "/note/step"}}]}});
    namespace.set_policy("default", &policy(&steps)).await?;

    let cases = cases.map(async |(name, probes, blocker)| {
        let pod = namespace.apply(&App::protected(&[]).with_container(&probes).pod(name)).await?;
        for is_restart in [false, true] {
            if is_restart {
                namespace.crash(&pod, "app").await?;
            }
            namespace.page_when(&pod, 8080, "/ready", |status, _| status == 200).await?;
            namespace.blocked_by(&pod, blocker).await?;
            listed(&namespace, &consul, &pod, false).await?;
            assert_eq!(namespace.call(&pod, 5855, "/readyz", None).await?.0, 503, "{name}");
            namespace.call(&pod, 8080, "/note/up", None).await?;
            listed(&namespace, &consul, &pod, true).await?;
            assert_eq!(namespace.call(&pod, 8080, "/notes", None).await?.1, r#"["up","step"]"#, "{name}");
            namespace.ready(&pod).await?;
        }
        anyhow::Ok(())
    });
    futures::future::try_join_all(cases).await.map(drop)
}

#[tokio::test]
async fn a_ramp_begins_again_when_the_app_restarts_and_not_when_the_agent_does() -> Result<()> {
    let namespace = Namespace::new("ramp").await?;
    let consul = Kind::Consul.start(&namespace).await?;
    namespace.set_policy("default", &policy(&json!({"registry": {"ramp": "20s"}}))).await?;
    let pod = namespace.apply(&App::protected(&[]).pod("ramped")).await?;
    let weight = async || {
        let service = &serde_json::from_str::<Value>(&listed(&namespace, &consul, &pod, true).await?)?[0]["Service"];
        assert_eq!(service["Meta"]["weight"], service["Weights"]["Passing"].to_string());
        anyhow::Ok(service["Weights"]["Passing"].as_u64().unwrap())
    };
    assert!(weight().await? < 100);
    namespace.wait("the full weight", async || Ok((weight().await? == 100).then_some(()))).await?;

    namespace.crash(&pod, "lull-agent").await?;
    assert_eq!(namespace.agent_when(&pod, "an answer", |_| true).await?["weightPercent"], 100);
    assert_eq!(weight().await?, 100);
    namespace.crash(&pod, "app").await?;
    namespace.wait("a lower weight", async || Ok((weight().await? < 100).then_some(()))).await
}
