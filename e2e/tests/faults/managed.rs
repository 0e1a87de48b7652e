//! What managed clusters ask of the chart, and do to it.

use anyhow::Result;
use lull_e2e::{
    App, Namespace,
    cluster::{SYSTEM, run},
    faults::assert_injects,
    has_condition,
    operator::{self, CONFIGURATIONS, configuration, helm_install, install, is_injected, kubectl},
};
use serde_json::{Value, json};

#[tokio::test]
async fn an_upgrade_keeps_a_selector_that_another_manager_has_taken_over() -> Result<()> {
    install(&[]).await?;
    let selector = "/webhooks/1/namespaceSelector";
    let exclusion = json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]});
    let patch =
        json!([{"op": "add", "path": format!("{selector}/matchExpressions/-"), "value": exclusion}]).to_string();
    for name in CONFIGURATIONS {
        let flags = ["--field-manager=admissionsenforcer", "--type=json", "-p", &patch];
        kubectl(&[&["patch", "mutatingwebhookconfiguration", name], &flags[..]].concat()).await?;
    }

    // The second upgrade meets a selector that both managers own.
    for seconds in [11, 12] {
        let timeout = format!("--set=webhook.timeoutSeconds={seconds}");
        run(&["helm", "upgrade", "lull", "charts/lull", "-n", SYSTEM, "--wait", &timeout], "").await?;
        assert_eq!(configuration("lull-operator").await?["webhooks"][1]["timeoutSeconds"], seconds);
    }
    for name in CONFIGURATIONS {
        assert_eq!(configuration(name).await?.pointer(selector).unwrap()["matchExpressions"][3], exclusion);
    }
    let labelled = Namespace::labelled("labelled", &json!({"lull.dev/policy": "default"})).await?;
    assert!(is_injected(&labelled.admit(&App::plain(&[]).pod("p")).await?));
    // The next installation makes them anew, with one manager.
    kubectl(&[&["delete", "mutatingwebhookconfiguration"], &CONFIGURATIONS[..]].concat()).await.map(drop)
}

#[tokio::test]
async fn the_operator_serves_from_the_nodes_network_on_a_chosen_port_and_can_be_upgraded_there() -> Result<()> {
    let values = [
        "--set=operator.replicas=1,operator.hostNetwork=true,webhook.port=10260,operator.metricsPort=10261",
        r"--set=webhook.annotations.admissions\.enforcer/disabled=true",
        r"--set=operator.podLabels.team=platform,operator.podAnnotations.sidecar\.istio\.io/inject=false",
    ];
    let namespace = Namespace::new("host-network").await?;
    // The one node has these ports once, so each replica can start only after the last has gone.
    let upgrade = async |more: &[&str]| helm_install(&[&values[..], more].concat()).await;
    upgrade(&["--set=logLevel=info"]).await?;
    assert_injects(&namespace).await?;

    // A replica on its way out can answer the chart's Job, so Helm's own wait must last until the new one is Ready.
    upgrade(&["--set=logLevel=error", "--no-hooks"]).await?;
    let is_serving = |pod: &Value| has_condition(pod, "Ready") && pod["metadata"]["deletionTimestamp"].is_null();
    assert!(operator::pods().await?.iter().any(is_serving), "Helm returned before the new replica was Ready");

    upgrade(&["--set=logLevel=warn,webhook.early=false"]).await?;
    assert_injects(&namespace).await?;

    let pod = &operator::pods().await?[0];
    assert_eq!(pod["status"]["podIP"], pod["status"]["hostIP"]);
    assert_eq!(pod["spec"]["containers"][0]["ports"][0]["hostPort"], 10260);
    assert_eq!(pod["metadata"]["labels"]["team"], "platform");
    assert_eq!(pod["metadata"]["annotations"]["sidecar.istio.io/inject"], "false");
    let [early, main] = CONFIGURATIONS;
    assert_eq!(configuration(main).await?["metadata"]["annotations"]["admissions.enforcer/disabled"], "true");
    assert!(configuration(early).await.is_err());
    let metrics = format!("/api/v1/namespaces/{SYSTEM}/services/lull-operator:metrics/proxy/metrics");
    assert!(kubectl(&["get", "--raw", &metrics]).await?.contains("lull_admissions_total"));
    // The way back changes the Deployment's strategy too.
    install(&[]).await?;
    assert_injects(&namespace).await
}
