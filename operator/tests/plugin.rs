//! `kubectl lull` against a stand-in for the API server, on loopback.
#![cfg(test)]

use axum::{
    Json, Router,
    http::{StatusCode, Uri},
};
use serde_json::{Value, json};
use std::{collections::HashMap, process::Command};

const CONFIGURATION: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/lull-operator";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const POLICIES: &str = "/apis/lull.dev/v1alpha1/namespaces/default/gracefulpolicies";
const PODS: &str = "/api/v1/namespaces/default/pods";

/// The answer to each path.
#[derive(Clone)]
struct Cluster(HashMap<String, Value>);

impl Cluster {
    /// Kubernetes 1.32 with Lull installed, and a Deployment `web` that names the policy `web`, which is missing.
    fn new() -> Self {
        let container = json!({"name": "app", "ports": [{"name": "http", "containerPort": 8080}]});
        let deployment = json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "web", "namespace": "default", "annotations": {"lull.dev/policy": "web"}},
            "spec": {"template": {"spec": {"containers": [container]}}},
        });
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}});
        let answers = HashMap::from([
            ("/version".into(), json!({"major": "1", "minor": "32"})),
            ("/api/v1/namespaces/default".into(), namespace),
            (format!("{DEPLOYMENTS}/web"), deployment.clone()),
        ]);
        Self(answers)
            .with_chart(json!({}))
            .with_list(DEPLOYMENTS, &[deployment])
            .with_list(POLICIES, &[])
            .with_list(PODS, &[])
            .with_list("/apis/apps/v1/namespaces/default/statefulsets", &[])
            .with_list("/apis/apps/v1/namespaces/default/daemonsets", &[])
            .with_list("/api/v1/namespaces/default/limitranges", &[])
            .with_list("/api/v1/namespaces/default/services", &[])
    }

    fn with_list(mut self, path: &str, items: &[Value]) -> Self {
        self.0.insert(path.into(), json!({"apiVersion": "v1", "kind": "List", "metadata": {}, "items": items}));
        self
    }

    fn with_policy(self, spec: Value) -> Self {
        self.with_list(POLICIES, &[json!({"metadata": {"name": "web", "namespace": "default"}, "spec": spec})])
    }

    /// `changes` are merged into the annotations of the webhook's configuration.
    fn with_chart(mut self, changes: Value) -> Self {
        let allowances = json!({"unfitPolicy": "Refuse"}).to_string();
        let mut annotations =
            json!({"lull.dev/settings": "{}", "lull.dev/missing-policy": "Refuse", "lull.dev/allowances": allowances});
        json_patch::merge(&mut annotations, &changes);
        self.0.insert(CONFIGURATION.into(), json!({"metadata": {"annotations": annotations}}));
        self
    }

    /// Returns the exit code and the first item of the output.
    async fn run(self, arguments: &[&str]) -> (Option<i32>, Value) {
        let (code, mut output) = self.output(arguments).await;
        (code, output["items"][0].take())
    }

    async fn output(self, arguments: &[&str]) -> (Option<i32>, Value) {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = format!("--server=http://{}", listener.local_addr().unwrap());
        let answer = async move |uri: Uri| self.0.get(uri.path()).cloned().map(Json).ok_or(StatusCode::NOT_FOUND);
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());

        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-lull"));
        command.args(arguments).args([&server, "--output=json"]).env("KUBECONFIG", "absent");
        let ended = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
        let output: Value = serde_json::from_slice(&ended.stdout).unwrap_or_else(|_| panic!("{ended:?}"));
        (ended.status.code(), output)
    }
}

#[tokio::test]
async fn explain_treats_a_missing_policy_as_the_chart_says() {
    for (missing_policy, code, outcome) in [("Refuse", 1, "Refused"), ("Admit", 0, "Skipped")] {
        let annotations = json!({"lull.dev/missing-policy": missing_policy});
        let (ended, item) = Cluster::new().with_chart(annotations).run(&["explain", "deploy/web"]).await;
        assert_eq!((ended, &item["outcome"]), (Some(code), &json!(outcome)), "{item}");
        assert_eq!(item["reason"], r#"GracefulPolicy "web" does not exist in namespace default"#);
    }
}

#[tokio::test]
async fn status_says_that_pods_without_their_policy_are_let_in_unprotected() {
    let admits = json!({"lull.dev/settings": "{}", "lull.dev/missing-policy": "Admit"});
    let (_, row) = Cluster::new().with_chart(admits).run(&["status"]).await;
    let problem = r#"new pods are not injected: GracefulPolicy "web" does not exist in namespace default"#;
    assert_eq!(row["problems"], json!([problem]));
}

#[tokio::test]
async fn status_and_explain_both_know_that_the_cluster_is_too_old_for_the_proxy() {
    let cluster = Cluster::new().with_policy(json!({"proxy": [{"port": "http"}]}));
    let (_, item) = cluster.clone().run(&["explain", "deploy/web"]).await;
    assert!(item["reason"].as_str().unwrap().contains("needs Kubernetes 1.33"), "{item}");
    let (_, row) = cluster.run(&["status"]).await;
    assert_eq!(row["problems"], json!([item["reason"]]));
}

#[tokio::test]
async fn status_ranks_workloads_by_requests_lost_and_then_by_time_held_in_vain() {
    let pool = json!([{"port": 8080, "reason": "OldConnections"}]);
    let stops = [
        ("a-clean", json!({"heldMs": 90_000, "verdict": {}})),
        ("b-in-vain", json!({"heldMs": 31_000, "lagMs": 1000, "verdict": {}, "waitedInVainFor": pool})),
        ("c-unclear", json!({"heldMs": 0, "verdict": {"unclear": 1}})),
        ("d-lossy", json!({"heldMs": 0, "verdict": {"cut": 2, "refused": 1}})),
    ];
    let time = k8s_openapi::jiff::Timestamp::now().to_string();
    let deployments = stops.clone().map(|(name, _)| json!({"metadata": {"name": name, "namespace": "default"}}));
    let records = stops.map(|(name, mut stop)| {
        json_patch::merge(&mut stop, &json!({"pod": "", "uid": "", "time": time, "outcome": "", "message": ""}));
        json!({"metadata": {"name": format!("deployment.{name}"), "namespace": "default"}, "status": {"stops": [stop]}})
    });
    let cluster = Cluster::new().with_list(DEPLOYMENTS, &deployments);
    let cluster = cluster.with_list("/apis/lull.dev/v1alpha1/namespaces/default/lagrecords", &records);
    let rows = cluster.output(&["status"]).await.1["items"].take();
    let ranking =
        rows.as_array().unwrap().iter().map(|row| json!([row["workload"], row["lost"], row["inVainSeconds"]]));
    let expected = [("d-lossy", 3, 0.0), ("c-unclear", 0, 0.0), ("b-in-vain", 0, 30.0), ("a-clean", 0, 0.0)];
    assert_eq!(
        Vec::from_iter(ranking),
        expected.map(|(name, lost, vain)| json!([format!("deployment/{name}"), lost, vain]))
    );
}

#[tokio::test]
async fn advise_attaches_nothing_to_a_workload_that_has_opted_out() {
    let mut cluster = Cluster::new();
    cluster.0.get_mut(&format!("{DEPLOYMENTS}/web")).unwrap()["metadata"]["annotations"]["lull.dev/policy"] =
        json!("none");
    let (code, advice) = cluster.run(&["advise", "deploy/web", "--yes"]).await;
    assert!(code == Some(0) && advice["optedOut"] == true && advice["policy"].is_null(), "{advice}");
}

#[tokio::test]
async fn status_counts_a_pod_as_skipped_if_the_fleets_defaults_disable_its_policy() {
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1", "controller": true});
    let pod = json!({
        "metadata": {"name": "web-1", "namespace": "default", "annotations": {"lull.dev/policy": "web"}, "ownerReferences": [owner]},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    });
    let settings = json!({"policyDefaults": {"enabled": false}}).to_string();
    let cluster = Cluster::new().with_policy(json!({})).with_chart(json!({"lull.dev/settings": settings}));
    let (_, row) = cluster.with_list(PODS, &[pod]).run(&["status"]).await;
    assert_eq!([&row["skipped"], &row["missed"]], [1, 0], "{row}");
}
