//! A pod's admission, against a stand-in for the API server.

use super::{lookup::Webhook, pods, review::Verdict};
use crate::{admit::MissingPolicy, names::POLICY};
use axum::{Json, Router, routing::get};
use lull_crds::GracefulPolicySpec;
use lull_resolve::Settings;
use serde_json::{Value, json};

/// A webhook on Kubernetes 1.32, where every namespace has opted in to the built-in policy.
fn webhook(policy_defaults: &Value) -> Webhook {
    let namespace = async || Json(json!({"metadata": {"labels": {POLICY: "default"}}}));
    let version = async || Json(json!({"major": "1", "minor": "32"}));
    let api_server = Router::new().route("/version", get(version)).route("/api/v1/namespaces/{name}", get(namespace));
    let policy_defaults = GracefulPolicySpec::parse(policy_defaults).unwrap();
    let settings = Settings { policy_defaults, ..Settings::default() };
    Webhook::new(kube::Client::new(api_server, "default"), Default::default(), settings, MissingPolicy::Refuse)
}

fn pod() -> Value {
    json!({"spec": {"containers": [{"name": "app", "ports": [{"name": "http", "containerPort": 8080}]}]}})
}

#[tokio::test]
async fn a_proxy_from_the_fleets_defaults_is_refused_on_an_old_cluster() {
    let webhook = webhook(&json!({"proxy": [{"port": "http"}]}));
    let verdict = pods::admit(&webhook, "shop".into(), pod()).await.unwrap();
    assert!(matches!(verdict, Verdict::Refuse(reason) if reason.contains("needs Kubernetes 1.33")));
}

#[tokio::test]
async fn a_label_opts_in_any_namespace_but_kube_system() {
    for (namespace, is_injected) in [("shop", true), ("kube-system", false)] {
        let verdict = pods::admit(&webhook(&json!({})), namespace.into(), pod()).await.unwrap();
        let Verdict::Admit { patch, .. } = verdict else { panic!("the pod in {namespace} was refused") };
        assert_eq!(!patch.is_empty(), is_injected, "{namespace}");
    }
}
