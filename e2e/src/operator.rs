//! The installed chart and its operator.

use crate::{
    cluster::{SYSTEM, on_node, run},
    exits::has_condition,
    waiting::until,
};
use anyhow::{Context, Result};
use serde_json::{Value, json};

/// The early webhook's configuration, and the main one.
pub const CONFIGURATIONS: [&str; 2] = ["00-lull-operator", "lull-operator"];

pub const ACCOUNT: &str = "system:serviceaccount:lull-system:lull-operator";

/// Installs the chart with these flags of Helm. Returns once only new replicas are left, and one leads.
pub async fn install(values: &[&str]) -> Result<()> {
    helm_install(values).await?;
    scale(2).await?;
    leader().await.map(drop)
}

pub async fn helm_install(values: &[&str]) -> Result<()> {
    let upgrade = ["helm", "upgrade", "--install", "lull", "charts/lull", "-n", SYSTEM, "--wait", "--timeout=90s"];
    // The scenarios scale the operator behind Helm's back, which only Helm 4 takes for a conflict.
    let is_helm_3 = std::env::var("LULL_HELM").is_ok_and(|version| version == "3");
    let force: &[&str] = if is_helm_3 { &[] } else { &["--force-conflicts"] };
    run(&[&upgrade[..], &["--reset-values"], force, values].concat(), "").await.map(drop)
}

pub async fn kubectl(arguments: &[&str]) -> Result<String> {
    Ok(run(&[&["kubectl", "-n", SYSTEM], arguments].concat(), "").await?.stdout)
}

pub async fn scale(replicas: usize) -> Result<()> {
    kubectl(&["scale", "deployment/lull-operator", &format!("--replicas={replicas}")]).await?;
    let settled = |pods: Vec<Value>| pods.len() == replicas && pods.iter().all(|pod| has_condition(pod, "Ready"));
    until("the operator to scale", async || Ok(settled(pods().await?).then_some(()))).await
}

pub async fn pods() -> Result<Vec<Value>> {
    let listed = kubectl(&["get", "pods", "-l", "app.kubernetes.io/name=lull-operator", "-o", "json"]).await?;
    Ok(serde_json::from_value(serde_json::from_str::<Value>(&listed)?["items"].take())?)
}

pub fn name(pod: &Value) -> &str {
    pod["metadata"]["name"].as_str().unwrap_or_default()
}

/// Waits for a running replica to hold the Lease.
pub async fn leader() -> Result<Value> {
    until("a leader", async || {
        let holder = kubectl(&["get", "lease", "lull-operator", "-o", "jsonpath={.spec.holderIdentity}"]).await?;
        Ok(pods().await?.into_iter().find(|pod| name(pod) == holder))
    })
    .await
}

pub async fn configuration(name: &str) -> Result<Value> {
    Ok(serde_json::from_str(&kubectl(&["get", "mutatingwebhookconfiguration", name, "-o", "json"]).await?)?)
}

/// The path of every webhook, of the main configuration first.
pub async fn webhook_paths() -> Result<Vec<String>> {
    let paths = "jsonpath={.items[*].webhooks[*].clientConfig.service.path}";
    let [early, main] = CONFIGURATIONS;
    let listed = kubectl(&["get", "mutatingwebhookconfiguration", main, early, "-o", paths]).await?;
    Ok(listed.split_whitespace().map(str::to_owned).collect())
}

/// Calls a replica's webhook port from the node, with no credentials. Returns the status and the body.
pub async fn call_webhook(replica: &Value, path: &str, curl_options: &[&str]) -> Result<(u16, String)> {
    let url = format!("https://{}:8443{path}", replica["status"]["podIP"].as_str().context("it has no address")?);
    let curl = ["curl", "-sk", "--noproxy", "*", "-m", "20", "-w", " %{http_code}", &url];
    let answer = on_node(&[&curl[..], curl_options].concat(), "").await?;
    let (body, status) = answer.rsplit_once(' ').context("curl gave no status")?;
    Ok((status.parse()?, body.into()))
}

pub async fn page(pod: &Value) -> Result<String> {
    kubectl(&["get", "--raw", &format!("/api/v1/namespaces/{SYSTEM}/pods/{}:8080/proxy/metrics", name(pod))]).await
}

/// The /metrics of every replica.
pub async fn metrics() -> Result<String> {
    Ok(futures::future::try_join_all(pods().await?.iter().map(page)).await?.concat())
}

/// Adds up the series whose lines have all these words.
pub fn sum(metrics: &str, words: &[&str]) -> f64 {
    let series = metrics.lines().filter(|line| !line.starts_with('#') && words.iter().all(|word| line.contains(word)));
    series.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}

/// Has the API server put these calls of the operator in a priority level, and count them under `name`.
pub fn flow_schema(name: &str, level: &str, verbs: &[&str], groups: &[&str]) -> Value {
    let account = json!({"kind": "ServiceAccount", "serviceAccount": {"namespace": SYSTEM, "name": "lull-operator"}});
    let calls =
        json!({"verbs": verbs, "apiGroups": groups, "resources": ["*"], "namespaces": ["*"], "clusterScope": true});
    json!({
        "apiVersion": "flowcontrol.apiserver.k8s.io/v1",
        "kind": "FlowSchema",
        "metadata": {"name": name},
        "spec": {"matchingPrecedence": 50, "priorityLevelConfiguration": {"name": level}, "rules": [{"subjects": [account], "resourceRules": [calls]}]},
    })
}

pub fn is_switched_off(pod: &Value) -> bool {
    let brief = pod["metadata"]["annotations"]["lull.dev/brief"].as_str().unwrap_or_default();
    serde_json::from_str::<lull_plan::Brief>(brief).is_ok_and(|brief| brief.off)
}

pub fn is_injected(pod: &Value) -> bool {
    pod["metadata"]["labels"]["lull.dev/injected"] == "true"
}

/// `kubectl lull`, found by kubectl as a plugin. Returns its exit code, output and errors.
pub async fn plugin(arguments: &[&str], input: &str) -> Result<(i32, String, String)> {
    let script = r#"PATH=$PWD/target/debug:$PATH kubectl lull "$@"; printf '\n%s' $?"#;
    let output = run(&[&["sh", "-c", script, "sh"], arguments].concat(), input).await?;
    let (stdout, code) = output.stdout.rsplit_once('\n').context("no exit code")?;
    Ok((code.parse()?, stdout.into(), output.stderr))
}
