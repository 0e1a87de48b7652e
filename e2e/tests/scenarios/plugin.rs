//! `kubectl lull` against the cluster. Its reading of files is tested in the operator's crate.

use anyhow::Result;
use lull_e2e::{
    App, Namespace,
    operator::{name, plugin},
};
use serde_json::{Value, json};

async fn json_of(namespace: &Namespace, arguments: &[&str]) -> Result<(i32, Value)> {
    let (code, output, errors) = plugin(&[arguments, &["-n", &namespace.name, "-o", "json"]].concat(), "").await?;
    Ok((code, serde_json::from_str(&output).map_err(|_| anyhow::anyhow!("{errors}"))?))
}

#[tokio::test]
async fn status_gives_each_workloads_protection_and_why_a_pod_is_not_ready() -> Result<()> {
    let namespace = Namespace::new("plugin-status").await?;
    namespace.set_policy("web", &json!({})).await?;
    namespace.deploy(&App::plain(&[]).policy("web")).await?;
    namespace
        .set_policy(
            "web",
            &json!({"startup": {"stages": [{"name": "cache", "checks": [{"httpGet": {"path": "/absent"}}]}]}}),
        )
        .await?;
    let blocked = namespace.apply(&App::plain(&[]).policy("web").pod("blocked")).await?;
    namespace.agent_when(&blocked, "the stage", |status| status["blockers"].to_string().contains("404")).await?;
    namespace.pod_when(&blocked, "running", |pod| pod["status"]["phase"] == "Running").await?;
    namespace
        .apply(&App::plain(&[]).policy("absent").with(&json!({"metadata": {"name": "refused"}})).deployment)
        .await?;

    let (code, table, _) = plugin(&["status", "-n", &namespace.name], "").await?;
    let rows: Vec<String> =
        table.lines().take(4).map(|line| line.split_whitespace().skip(1).collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(
        rows,
        [
            "WORKLOAD POLICY READY PROTECTED OBSERVED STALE MISSED STOPS LOST IN-VAIN LAG LAST-STOP",
            "deployment/app web 1/1 1 0 1 0",
            "deployment/refused absent 0/1 0 0 0 0",
            "pod/blocked web 0/1 1 0 0 0"
        ]
    );
    assert!(
        code == 0
            && table.contains("blocked is not Ready: stage cache: GET /absent")
            && table.contains("does not exist"),
        "{table}"
    );
    let everywhere = json_of(&namespace, &["status", "-A"]).await?.1;
    assert!(everywhere["items"].as_array().unwrap().iter().any(|row| row["workload"] == "deployment/lull-operator"));

    let (code, _, refusal) = plugin(&["status", "--as", "nobody"], "").await?;
    assert!(code == 2 && refusal.contains("forbidden"), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn explain_gives_the_patch_that_the_webhook_makes() -> Result<()> {
    let namespace = Namespace::new("plugin-explain").await?;
    namespace.set_policy("web", &json!({"presets": ["nginx"], "shutdown": {"timeout": "10s"}})).await?;
    let pod = namespace.deploy(&App::plain(&[]).policy("web")).await?;
    let explained = json_of(&namespace, &["explain", "deploy/app"]).await?.1["items"][0].take();
    let mut patched = namespace.get("apps/v1", "Deployment", "app").await?["spec"]["template"].take();
    json_patch::patch(&mut patched, &serde_json::from_value::<json_patch::Patch>(explained["patch"].clone())?)?;
    for field in [
        "/metadata/annotations",
        "/spec/terminationGracePeriodSeconds",
        "/spec/containers/0/lifecycle",
        "/spec/initContainers/0/env/0",
    ] {
        assert!(pod.pointer(field).is_some() && patched.pointer(field) == pod.pointer(field), "{field}");
    }
    assert_eq!(
        explained["gracePeriod"],
        json!({"seconds": 105, "sum": "maxWait 30s + timeout 10s + Finishing 30s + exitTimeout 30s + margin 5s"})
    );
    Ok(())
}

#[tokio::test]
async fn verify_passes_with_lull_and_fails_without() -> Result<()> {
    let stateful =
        App::protected(&["--boot-seconds=5"]).with(&json!({"kind": "StatefulSet", "spec": {"strategy": null}}));
    let cases = [(App::protected(&[]), 0), (stateful, 0), (App::plain(&[]), 1)].map(async |(app, expected)| {
        let namespace = Namespace::new("plugin-verify").await?;
        let workload = format!("{}/app", app.deployment["kind"].as_str().unwrap());
        namespace.deploy(&app.with(&json!({"spec": {"replicas": 2}}))).await?;
        let (code, verdict) = json_of(&namespace, &["verify", &workload, "--yes", "--path=/work?ms=3000"]).await?;
        assert_eq!(namespace.app_pods().iter().filter(|pod| lull_e2e::has_condition(pod, "Ready")).count(), 2);
        let pods = verdict["pods"].as_array().unwrap();
        assert!(
            code == expected
                && (verdict["failed"] == 0) == (expected == 0)
                && verdict["succeeded"].as_u64() > Some(100),
            "{verdict}"
        );
        assert!(
            pods.len() == 2
                && pods.iter().all(|pod| pod["report"].is_object() == (expected == 0) && pod["goneAt"].is_number()),
            "{verdict}"
        );
        anyhow::Ok(())
    });
    futures::future::try_join_all(cases).await.map(drop)
}

#[tokio::test]
async fn verify_counts_the_requests_that_find_no_pod_behind_a_headless_services_name() -> Result<()> {
    let namespace = Namespace::new("plugin-headless").await?;
    let no_surge = json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}});
    // The gap outlasts the DNS server's cache.
    let late = json!({"readinessProbe": {"initialDelaySeconds": 8}});
    namespace.deploy(&App::protected(&[]).with(&no_surge).with_container(&late)).await?;
    let (code, verdict) = json_of(&namespace, &["verify", "deploy/app", "--service=app-pods", "--yes"]).await?;
    assert!(code == 1 && verdict["failures"].to_string().contains("resolving app-pods."), "{verdict}");
    Ok(())
}

#[tokio::test]
async fn verify_rolls_nothing_unless_it_is_told_to_and_the_load_is_healthy() -> Result<()> {
    let namespace = Namespace::new("plugin-asks").await?;
    let pod = namespace.deploy(&App::protected(&[])).await?;
    for (answer, path, words) in [
        ("n\n", "/", "nothing was changed"),
        ("", "/", "nothing was changed"),
        ("y\n", "/check/absent", "nothing was rolled"),
    ] {
        let (code, _, errors) =
            plugin(&["verify", "deployment", "app", "-n", &namespace.name, "--path", path], answer).await?;
        assert!(code == 2 && errors.contains(words), "{errors}");
    }
    let left = async || {
        Ok((namespace.kubectl(&["get", "pods", "-o", "name"], "").await?.stdout.trim()
            == format!("pod/{}", name(&pod)))
        .then_some(()))
    };
    namespace.wait("only the app's first pod to be left", left).await
}
