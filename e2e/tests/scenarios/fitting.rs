//! A cluster's policies, and edits that would keep a policy from fitting its workloads.

use anyhow::Result;
use lull_e2e::{
    App, Namespace, cluster,
    operator::{self, is_injected, plugin, sum},
};
use serde_json::{Value, json};

fn policy(kind: &str, name: &str, spec: &Value) -> String {
    json!({"apiVersion": "lull.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}).to_string()
}

/// Returns the warnings.
async fn apply(namespace: &Namespace, manifest: &str) -> Result<String> {
    Ok(namespace.kubectl(&["apply", "-f", "-"], manifest).await?.stderr)
}

async fn unfit_metric(namespace: &Namespace, effect: &str, expected: f64) -> Result<()> {
    let words = ["lull_workload_unfit", &namespace.name, "deployment/app", effect];
    namespace
        .wait("the metric", async || Ok((sum(&operator::metrics().await?, &words) == expected).then_some(())))
        .await
}

#[tokio::test]
async fn an_edit_that_does_not_fit_warns_at_once_and_for_as_long_as_it_lasts_and_pods_start_with_the_rest() -> Result<()>
{
    let namespace = Namespace::new("unfit").await?;
    namespace.set_policy("web", &json!({})).await?;
    namespace.deploy(&App::plain(&[]).policy("web")).await?;

    let unfit = json!({"ports": ["grpc"], "shutdown": {"timeout": "1s"}});
    let warning = apply(&namespace, &policy("GracefulPolicy", "web", &unfit)).await?;
    assert!(warning.contains("deployment/app: in new pods spec.ports[0] is left out"), "{warning}");
    let status =
        namespace.policy_when("web", |status| status["conditions"][3]["status"] == "False").await?["status"].take();
    let (_, table, _) = plugin(&["status", "-n", &namespace.name], "").await?;
    assert!(status["pods"]["stale"] == 1 && status["conditions"][3]["message"].to_string().contains("deployment/app"));
    assert!(!format!("{status}{table}").contains("rollout restart") && table.contains("grpc"), "{status} {table}");
    assert!(namespace.event("PolicyDoesNotFit").await?.contains("grpc"));
    unfit_metric(&namespace, "trimmed", 1.0).await?;

    namespace.roll().await?;
    assert_eq!(namespace.ready_pods(1).await?["spec"]["terminationGracePeriodSeconds"], 66);
    assert!(namespace.event("PolicyLeftOut").await?.contains("spec.ports[0] is left out"));

    assert!(!apply(&namespace, &policy("GracefulPolicy", "web", &json!({}))).await?.contains("Lull"));
    namespace.policy_when("web", |status| status["conditions"][3]["status"] == "True").await?;
    unfit_metric(&namespace, "", 0.0).await?;

    let warning = namespace.kubectl(&["delete", "gp", "web"], "").await?.stderr;
    assert!(
        warning.contains("deployment/app: new pods are refused") && warning.contains("does not exist"),
        "{warning}"
    );
    unfit_metric(&namespace, "refused", 1.0).await
}

#[tokio::test]
async fn a_clusters_policy_serves_every_namespace_without_its_own_and_proxies_wherever_that_fits() -> Result<()> {
    let [one, other] = [Namespace::new("shared").await?, Namespace::new("shared").await?];
    let name = one.name.as_str();
    let portless = App::plain(&[])
        .with_container(&json!({"ports": [{"name": "web", "containerPort": 8080}], "readinessProbe": null}));
    apply(&one, &policy("ClusterGracefulPolicy", name, &json!({"shutdown": {"timeout": "1s"}}))).await?;
    let pod = one.deploy(&App::plain(&[]).policy(name)).await?;
    assert_eq!(pod["spec"]["terminationGracePeriodSeconds"], 66);
    other.deploy(&portless.clone().policy(name)).await?;
    let status_when = async |wanted: &dyn Fn(&Value) -> bool| {
        one.wait("the cluster policy's status", async || {
            let status = one.kubectl(&["get", "cgp", name, "-o=jsonpath={.status}"], "").await?.stdout;
            anyhow::ensure!(wanted(&serde_json::from_str(&status)?), "it is {status}");
            Ok(Some(()))
        })
        .await
    };
    status_when(&|status| status["pods"]["protected"] == 2 && status["pods"]["stale"] == 0).await?;
    one.end(&pod).await?;
    status_when(&|status| status["lastDrain"]["pod"] == format!("{name}/{}", operator::name(&pod))).await?;

    let warning = apply(&one, &policy("ClusterGracefulPolicy", name, &json!({"proxy": [{"port": "http"}]}))).await?;
    assert!(warning.contains(&format!("deployment/app in {}", other.name)), "{warning}");
    assert!(!warning.contains(&format!("in {name}")), "{warning}");
    status_when(&|status| status["conditions"][3]["reason"] == "ProxyLeftOut").await?;
    let proxied = one.admit(&App::plain(&[]).policy(name).pod("p")).await?;
    let unproxied = other.admit(&portless.clone().policy(name).pod("p")).await?;
    assert!(proxied["metadata"]["labels"]["lull.dev/proxied"] == "true" && is_injected(&unproxied));
    assert!(other.events("PolicyDoesNotFit").await?.is_empty());

    other.set_policy(name, &json!({"shutdown": {"timeout": "2s"}})).await?;
    assert_eq!(other.admit(&portless.policy(name).pod("p")).await?["spec"]["terminationGracePeriodSeconds"], 67);
    status_when(&|status| status["pods"]["protected"] == 1 && status["conditions"][3]["status"] == "True").await?;
    let warning = one.kubectl(&["delete", "cgp", name], "").await?.stderr;
    assert!(
        warning.contains(&format!("in {name}: new pods are refused")) && !warning.contains(&other.name),
        "{warning}"
    );
    Ok(())
}

#[tokio::test]
async fn a_clusters_policy_is_checked_like_any_other_and_the_chart_lets_nobody_read_or_write_it() -> Result<()> {
    let namespace = Namespace::new("cluster-rights").await?;
    for (spec, advice) in
        [(json!({"shutdown": {"timeout": 5}}), "duration"), (json!({"ignoreCallers": ["10.0.0.300"]}), "ignoreCallers")]
    {
        let refusal = apply(&namespace, &policy("ClusterGracefulPolicy", &namespace.name, &spec)).await.unwrap_err();
        assert!(refusal.to_string().contains(advice), "{refusal}");
    }
    let rules = cluster::run(&["kubectl", "get", "clusterrole", "edit", "admin", "-o=json"], "").await?.stdout;
    assert!(rules.contains(r#""gracefulpolicies""#) && !rules.contains("clustergracefulpolicies"));
    let can =
        async |verb: &str| cluster::run(&["kubectl", "auth", "can-i", "--as=someone", verb, "cgp"], "").await.is_ok();
    assert!(!can("list").await && !can("create").await);
    Ok(())
}

#[tokio::test]
async fn a_slip_in_a_policy_or_a_pod_gets_a_warning_that_names_it() -> Result<()> {
    let namespace = Namespace::new("slips").await?;
    let ports = json!([{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}]);
    let app = App::protected(&[]).with_container(&json!({"ports": ports})).with_replicas(0);
    apply(&namespace, &app.deployment.to_string()).await?;
    for (spec, words) in [
        (json!({"readinessGates": ["lull.dev/redy"]}), "nothing sets the readiness gate lull.dev/redy"),
        (json!({"ports": ["http"], "ignorePorts": ["http"]}), "port http is in both"),
        (json!({"ignorePorts": ["metrcs"]}), r#"names "metrcs", but none of its workloads"#),
    ] {
        let warning = apply(&namespace, &policy("GracefulPolicy", "default", &spec)).await?;
        assert!(warning.contains(words), "{warning}");
    }

    let mounted = App::protected(&[])
        .with_container(&json!({"volumeMounts": [{"name": "own", "mountPath": "/.lull"}]}))
        .with_pod(&json!({"volumes": [{"name": "own", "emptyDir": {}}]}))
        .pod("mounted");
    let warning = apply(&namespace, &mounted.to_string()).await?;
    assert!(warning.contains("Lull: not injected: container app mounts a volume of its own at /.lull"), "{warning}");
    assert!(!is_injected(&namespace.ready(&mounted).await?));
    assert!(namespace.event("PolicyLeftOut").await?.contains("/.lull"));
    Ok(())
}
