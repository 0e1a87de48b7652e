//! Scenarios that stop the operator or change the installation, and so run one at a time.
//! Each begins by installing the chart as it needs it.

#![cfg(test)]

use anyhow::Result;
use lull_e2e::{
    App, Load, Namespace,
    cluster::{SYSTEM, run},
    faults::assert_injects,
    has_condition,
    operator::{self, install, is_injected, kubectl},
    registries::Kind,
    stream, until,
};
use serde_json::json;

#[tokio::test]
async fn with_no_operator_pods_drain_and_start_and_entries_follow_and_on_its_return_gates_are_set_and_misses_told()
-> Result<()> {
    install(&[]).await?;
    let namespace = Namespace::new("outage").await?;
    let running = namespace.deploy(&App::protected(&[])).await?;
    let load = Load::start(&namespace, &[stream(20.0, 3000)]).await?;
    let held = App::protected(&[]).with_pod(&json!({"schedulingGates": [{"name": "test"}]}));
    let admitted =
        namespace.apply(&lull_e2e::merged(held.pod("admitted"), &json!({"metadata": {"labels": null}}))).await?;
    let registered = Namespace::new("registered").await?;
    let consul = Kind::Consul.start(&registered).await?;
    registered.set_policy("default", &Kind::Consul.policy()).await?;
    let exec = json!({"httpGet": null, "exec": {"command": ["/lull-fixture", "get", "8080", "/ready"]}});
    let probed = registered.deploy(&App::protected(&[]).with_container(&json!({"readinessProbe": exec}))).await?;

    operator::scale(0).await?;
    for (path, wanted) in [("/break/ready", false), ("/mend", true)] {
        registered.call(&probed, 8080, path, None).await?;
        registered.page_when(&consul, 8500, "/v1/agent/services", |_, page| page.contains("app") == wanted).await?;
    }
    let report = namespace.roll().await?[0].report()?;
    let tally = load.stop().await?;
    assert!(report.finished && tally.failed == 0 && tally.succeeded > 0, "{report:?} {tally:?}");
    assert!(is_injected(&running) && !is_injected(&namespace.app_pods()[0]));
    namespace
        .apply(
            &App::protected(&[]).with(&json!({"metadata": {"name": "uncopied"}, "spec": {"replicas": 0}})).deployment,
        )
        .await?;
    namespace.kubectl(&["patch", "pod", "admitted", "-p", r#"{"spec": {"schedulingGates": null}}"#], "").await?;
    let waiting = namespace.pod_when(&admitted, "up", |pod| has_condition(pod, "ContainersReady")).await?;
    assert!(!has_condition(&waiting, "Ready"));

    operator::scale(2).await?;
    namespace.ready(&admitted).await?;
    assert!(namespace.event("NotInjected").await?.contains("not protected"));
    namespace.event("PolicyNotCopied").await?;
    assert_eq!(namespace.events("NotInjected").await?.len(), 1);
    Ok(())
}

/// With `Fail` and no operator, whatever is admitted did not reach the webhook.
#[tokio::test]
async fn failing_closed_stops_only_pods_that_opted_in_and_never_the_system_or_the_operator() -> Result<()> {
    install(&["--set=webhook.failurePolicy=Fail"]).await?;
    let plain = Namespace::new("plain").await?;
    let labelled = Namespace::labelled("labelled", &json!({"lull.dev/policy": "default"})).await?;
    kubectl(&["label", "namespace", "kube-system", SYSTEM, "lull.dev/policy=default"]).await?;
    operator::scale(0).await?;

    plain.admit(&App::plain(&[]).pod("p")).await?;
    plain.admit(&App::plain(&[]).deployment).await?;
    labelled.admit(&App::plain(&[]).policy("none").pod("p")).await?;
    run(
        &["kubectl", "-n", "kube-system", "create", "--dry-run=server", "-f", "-"],
        &App::plain(&[]).pod("p").to_string(),
    )
    .await?;
    for refused in [plain.admit(&App::protected(&[]).pod("p")).await, labelled.admit(&App::plain(&[]).pod("p")).await] {
        assert!(refused.unwrap_err().to_string().contains("failed calling webhook"));
    }
    // This is the manual's command for an emergency.
    kubectl(&["delete", "mutatingwebhookconfiguration", "lull-operator"]).await?;
    until("pods to be admitted", async || plain.admit(&App::protected(&[]).pod("p")).await.map(Some)).await?;
    install(&[]).await?;
    kubectl(&["rollout", "status", "deployment/lull-operator"]).await?;
    kubectl(&["label", "namespace", "kube-system", SYSTEM, "lull.dev/policy-"]).await.map(drop)
}

#[tokio::test]
async fn chart_values_set_the_fleets_defaults_and_agent_and_admit_pods_whose_policy_is_missing() -> Result<()> {
    let agent = "--set=agent.image=example.com/agent:7,agent.pullSecrets={pull},agent.resources.limits.memory=20Mi";
    let strict = "--set=agent.checkImage=false,agent.allowedImages={example.com/agent:*},webhook.unfitPolicy=Refuse";
    install(&["--set=webhook.missingPolicy=Admit,policyDefaults.shutdown.timeout=1s", agent, strict]).await?;
    let namespace = Namespace::new("lenient").await?;
    let spec = &namespace.admit(&App::protected(&[]).pod("p")).await?["spec"];
    let sidecar = &spec["initContainers"][0];
    assert_eq!(
        json!([
            spec["terminationGracePeriodSeconds"],
            spec["imagePullSecrets"],
            sidecar["image"],
            sidecar["resources"]["limits"]
        ]),
        json!([66, [{"name": "pull"}], "example.com/agent:7", {"memory": "20Mi"}])
    );

    let pod = namespace.admit(&App::plain(&[]).policy("absent").pod("p")).await?;
    assert!(
        !is_injected(&pod)
            && pod["metadata"]["annotations"]["lull.dev/skipped"].as_str().unwrap().contains("does not exist")
    );

    namespace.set_policy("canary", &json!({"agent": {"image": "example.com/agent:8"}})).await?;
    let canary = App::plain(&[]).policy("canary").with_replicas(0);
    assert_eq!(namespace.admit(&canary.pod("p")).await?["spec"]["initContainers"][0]["image"], "example.com/agent:8");
    namespace.apply(&canary.deployment).await?;
    namespace.set_policy("canary", &json!({"agent": {"image": "example.com/other:8"}})).await?;
    let refusal = namespace.apply(&canary.pod("p")).await.unwrap_err().to_string();
    assert!(refusal.contains("agent.allowedImages doesn't list"), "{refusal}");
    assert_eq!(operator::sum(&operator::metrics().await?, &["lull_refused_pods_total"]), 1.0);
    namespace.policy_when("canary", |status| status["conditions"][0]["reason"] == "PodsRefused").await?;
    Ok(())
}

#[tokio::test]
async fn one_chart_value_switches_every_running_pod_off_and_on_again() -> Result<()> {
    install(&[]).await?;
    let namespace = Namespace::new("fleet-switch").await?;
    namespace.set_policy("default", &json!({"enabled": true, "shutdown": {"minWait": "4s"}})).await?;
    namespace.deploy(&App::protected(&[]).with_replicas(2)).await?;
    for (pod, is_on) in namespace.app_pods().iter().zip([false, true]) {
        install(&[&format!("--set=policyDefaults.enabled={is_on}")]).await?;
        namespace.agent_when(pod, "the switch", |status| (status["observing"] != true) == is_on).await?;
        assert_eq!(is_injected(&namespace.admit(&App::protected(&[]).pod("p")).await?), is_on);
        assert_eq!(namespace.end(pod).await?.report()?.held().as_secs() >= 4, is_on);
    }
    Ok(())
}

#[tokio::test]
async fn helm_template_is_repeatable_and_applying_it_again_keeps_the_webhook_working() -> Result<()> {
    install(&[]).await?;
    let render = async || anyhow::Ok(run(&["helm", "template", "lull", "charts/lull", "-n", SYSTEM], "").await?.stdout);
    let manifests = render().await?;
    assert_eq!(manifests, render().await?);

    let namespace = Namespace::new("reapply").await?;
    let certificate = async || kubectl(&["get", "secret", "lull-operator", "-o", r"jsonpath={.data.tls\.crt}"]).await;
    let before = certificate().await?;
    for mode in ["--server-side=true", "--server-side=false", "--server-side=false"] {
        run(&["kubectl", "apply", mode, "-f", "-"], &manifests).await?;
        assert_injects(&namespace).await?;
    }
    assert!(!before.is_empty() && before == certificate().await?);
    // kubectl now shares these with Helm, which could change them no more. The next installation makes them anew.
    kubectl(&["delete", "deployment,mutatingwebhookconfiguration", "-l", "app.kubernetes.io/part-of=lull"])
        .await
        .map(drop)
}

#[tokio::test]
async fn an_unreadable_policy_affects_no_other_and_an_upgrade_restores_the_crd() -> Result<()> {
    install(&[]).await?;
    let namespace = Namespace::new("unreadable").await?;
    // As if it had been stored under a looser CRD.
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/shutdown/properties/timeout";
    let loosen = json!([{"op": "remove", "path": format!("{field}/x-kubernetes-validations")}]).to_string();
    kubectl(&["patch", "crd", "gracefulpolicies.lull.dev", "--type=json", "-p", &loosen]).await?;
    let bad = json!({"shutdown": {"timeout": "soon"}});
    until("the looser CRD", async || namespace.set_policy("bad", &bad).await.map(Some)).await?;
    namespace.policy_when("bad", |status| status["conditions"][0]["reason"] == "Unreadable").await?;
    namespace.set_policy("good", &json!({})).await?;

    let refusal = namespace.admit(&App::plain(&[]).policy("bad").pod("p")).await.unwrap_err().to_string();
    assert!(
        refusal.contains(r#"GracefulPolicy "bad" can't be read: spec.shutdown.timeout: write a duration"#),
        "{refusal}"
    );
    assert!(is_injected(&namespace.deploy(&App::plain(&[]).policy("good")).await?));

    install(&[]).await?;
    let refused =
        async || Ok(namespace.apply_policy(&format!("bad-{}", fastrand::u32(..)), &bad).await.err().map(drop));
    until("the chart's CRD", refused).await
}

#[tokio::test]
async fn the_operator_can_read_no_other_secret_and_change_no_workload() -> Result<()> {
    install(&[]).await?;
    let can = async |action: &str| {
        let ask = ["auth", "can-i", "--as=system:serviceaccount:lull-system:lull-operator"];
        kubectl(&[&ask[..], &action.split(' ').collect::<Vec<_>>()].concat()).await.is_ok()
    };
    assert!(can("get secret/lull-operator").await);
    for action in [
        "list secrets",
        "get secret/other",
        "create secrets",
        "create pods",
        "patch pods",
        "patch deployments",
        "patch gracefulpolicies",
        "patch clustergracefulpolicies",
        "patch lease/other",
        "patch mutatingwebhookconfiguration/other",
    ] {
        assert!(!can(action).await, "{action}");
    }
    let refusal = install(&["--set=webhook.failurPolicy=Fail"]).await.unwrap_err().to_string();
    assert!(refusal.contains("schema"), "{refusal}");
    let refusal = install(&["--set=image.tag=0.2.0,agent.image=example.com/agent:9"]).await.unwrap_err().to_string();
    assert!(refusal.contains("older than the chart"), "{refusal}");
    Ok(())
}
