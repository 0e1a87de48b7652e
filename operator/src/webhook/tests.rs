//! A pod's admission, against a stand-in for the API server.

use super::{lookup::Webhook, pods, review::Verdict};
use crate::{admit::MissingPolicy, names::POLICY};
use axum::{Json, Router, extract::Path, http::StatusCode, routing::get};
use lull_crds::GracefulPolicySpec;
use lull_plan::Plan;
use lull_resolve::Settings;
use serde_json::{Value, json};

/// A webhook on Kubernetes 1.32, where every namespace has opted in to the built-in policy.
fn webhook(policy_defaults: &Value) -> Webhook {
    let namespace = async || Json(json!({"metadata": {"labels": {POLICY: "default"}}}));
    let version = async || Json(json!({"major": "1", "minor": "32"}));
    let api_server = Router::new()
        .route("/version", get(version))
        .route("/api/v1/namespaces/{name}", get(namespace))
        .route("/apis/apps/v1/namespaces/shop/{resource}/{name}", get(workload));
    let policy_defaults = GracefulPolicySpec::parse(policy_defaults).unwrap();
    let settings = Settings { policy_defaults, ..Settings::default() };
    Webhook::new(kube::Client::new(api_server, "default"), Default::default(), settings, MissingPolicy::Refuse)
}

async fn workload(Path((resource, name)): Path<(String, String)>) -> Result<Json<Value>, StatusCode> {
    let (kind, spec) = match (resource.as_str(), name.as_str()) {
        ("statefulsets", "redis") => ("StatefulSet", json!({"replicas": 1})),
        ("statefulsets", "web") => ("StatefulSet", json!({"replicas": 3})),
        ("deployments", "old-app") => ("Deployment", json!({"replicas": 1, "strategy": {"type": "Recreate"}})),
        (_, "slow") => std::future::pending().await,
        _ => return Err(StatusCode::FORBIDDEN),
    };
    Ok(Json(json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})))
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

#[tokio::test(start_paused = true)]
async fn only_a_pod_that_is_known_to_be_lone_and_has_no_annotation_gets_short_limits() {
    for (kind, name, annotations, expected) in [
        ("StatefulSet", "redis", json!({}), (4, true)),
        ("StatefulSet", "redis", json!({POLICY: "default"}), (90, true)),
        ("StatefulSet", "web", json!({}), (90, false)),
        ("ReplicaSet", "old-app-5d8f", json!({}), (4, true)),
        ("StatefulSet", "forbidden", json!({}), (90, false)),
        ("StatefulSet", "slow", json!({}), (90, false)),
        ("StatefulSet", "redis?", json!({}), (90, false)),
        ("Job", "redis", json!({}), (90, false)),
    ] {
        let mut pod = pod();
        pod["metadata"] = json!({
            "annotations": annotations,
            "labels": {"pod-template-hash": "5d8f"},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true}],
        });
        let verdict = pods::admit(&webhook(&json!({})), "shop".into(), pod.clone()).await.unwrap();
        let Verdict::Admit { patch, .. } = verdict else { panic!("the pod of {name} was refused") };
        json_patch::patch(&mut pod, &patch).unwrap();
        let shutdown =
            Plan::decode(pod["spec"]["initContainers"][0]["env"][0]["value"].as_str().unwrap()).unwrap().shutdown;
        assert_eq!((shutdown.limits.hold().as_secs(), shutdown.no_successor), expected, "{kind} {name}");
    }
}

fn patched(mut pod: Value, verdict: Verdict) -> Value {
    let (Verdict::Admit { patch, .. } | Verdict::Early(patch)) = verdict else { panic!("{pod} was refused") };
    json_patch::patch(&mut pod, &patch).unwrap();
    pod
}

async fn after_early(webhook: &Webhook, pod: Value) -> Value {
    patched(pod.clone(), pods::admit_early(webhook, "shop".into(), pod).await.unwrap())
}

async fn after_main(webhook: &Webhook, pod: Value) -> Value {
    patched(pod.clone(), pods::admit(webhook, "shop".into(), pod).await.unwrap())
}

#[tokio::test]
async fn what_other_webhooks_change_after_the_early_one_counts_as_if_lull_had_come_last() {
    let webhook = webhook(&json!({}));
    let changes: [fn(&mut Value); 4] = [
        |_| {},
        |spec| spec["containers"][0]["resources"] = json!({"limits": {"cpu": "1", "memory": "1Gi"}}),
        |spec| spec["securityContext"] = json!({"runAsUser": 0}),
        |spec| spec["containers"].as_array_mut().unwrap().push(json!({"name": "shipper"})),
    ];
    for change in changes {
        let mut early = after_early(&webhook, pod()).await;
        assert_eq!(early["spec"]["initContainers"][0]["name"], "lull-agent");
        let mut late = pod();
        change(&mut early["spec"]);
        change(&mut late["spec"]);
        assert_eq!(after_main(&webhook, early).await, after_main(&webhook, late).await);
    }
}

#[tokio::test]
async fn the_early_webhook_leaves_alone_what_it_would_refuse_or_skip_and_what_a_mesh_will_build_on() {
    let mut customised = pod();
    customised["spec"]["containers"].as_array_mut().unwrap().push(json!({"name": "istio-proxy", "image": "auto"}));
    let mut windows = pod();
    windows["spec"]["os"] = json!({"name": "windows"});
    let injected = after_main(&webhook(&json!({})), pod()).await;
    for (defaults, pod) in [
        (json!({"container": "added-later"}), pod()),
        (json!({}), windows),
        (json!({}), customised),
        (json!({}), injected),
    ] {
        assert_eq!(after_early(&webhook(&defaults), pod.clone()).await, pod);
    }
}
