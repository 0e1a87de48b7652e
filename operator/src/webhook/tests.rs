//! A pod's admission, against a stand-in for the API server.

use super::{lookup::Webhook, pods, review::Verdict};
use axum::{Json, Router, routing::get};
use lull_admission::names::POLICY;
use lull_crds::GracefulPolicySpec;
use lull_plan::Plan;
use lull_resolve::{Chart, Settings};
use serde_json::{Value, json};

/// A webhook on Kubernetes 1.32, where every namespace has opted in to the built-in policy.
fn webhook(policy_defaults: &Value) -> Webhook {
    let namespace = async || Json(json!({"metadata": {"labels": {POLICY: "default"}}}));
    let version = async || Json(json!({"major": "1", "minor": "32"}));
    let api_server = Router::new().route("/version", get(version)).route("/api/v1/namespaces/{name}", get(namespace));
    let policy_defaults = GracefulPolicySpec::parse(policy_defaults).unwrap();
    let settings = Settings { policy_defaults, ..Settings::default() };
    Webhook::new(kube::Client::new(api_server, "default"), Default::default(), Chart { settings, ..Chart::default() })
}

fn pod() -> Value {
    json!({"spec": {"containers": [{"name": "app", "ports": [{"name": "http", "containerPort": 8080}]}]}})
}

#[tokio::test]
async fn a_proxy_from_the_fleets_defaults_is_left_out_or_refused_on_an_old_cluster() {
    let mut webhook = webhook(&json!({"proxy": [{"port": "http"}]}));
    let trimmed = after_main(&webhook, pod()).await;
    assert!(plan_of(&trimmed).proxy.is_empty());
    assert!(trimmed["metadata"]["annotations"]["lull.dev/left-out"].as_str().unwrap().contains("Kubernetes 1.33"));

    webhook.chart.allowances.unfit_policy = lull_resolve::UnfitPolicy::Refuse;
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

fn plan_of(pod: &Value) -> Plan {
    Plan::decode(pod["spec"]["initContainers"][0]["env"][0]["value"].as_str().unwrap()).unwrap()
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

fn probed_pod() -> Value {
    let mut pod = pod();
    pod["metadata"] = json!({"annotations": {"a": "b"}});
    pod["spec"]["containers"][0]["readinessProbe"] = json!({"httpGet": {"port": "http"}, "periodSeconds": 3});
    pod
}

fn set_unless_set(field: &mut Value, value: Value) {
    if field.is_null() {
        *field = value;
    }
}

fn add_container(pod: &mut Value, container: Value) {
    pod["spec"]["containers"].as_array_mut().unwrap().push(container);
}

#[tokio::test]
async fn what_other_webhooks_change_after_the_early_one_counts_as_if_that_had_not_run() {
    let changes: [fn(&mut Value); 13] = [
        |_| {},
        |pod| pod["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": "1", "memory": "1Gi"}}),
        |pod| pod["spec"]["securityContext"] = json!({"runAsUser": 0}),
        |pod| set_unless_set(&mut pod["spec"]["terminationGracePeriodSeconds"], json!(600)),
        |pod| {
            set_unless_set(
                &mut pod["spec"]["containers"][0]["lifecycle"]["preStop"],
                json!({"exec": {"command": ["x"]}}),
            )
        },
        |pod| set_unless_set(&mut pod["spec"]["containers"][0]["readinessProbe"], json!({"tcpSocket": {"port": 1}})),
        |pod| pod["spec"]["containers"][0]["readinessProbe"] = json!({"httpGet": {"port": 2}}),
        |pod| pod["spec"]["containers"][0]["livenessProbe"] = json!({"httpGet": {"port": 3}}),
        |pod| add_container(pod, json!({"name": "shipper", "ports": [{"containerPort": 5855}]})),
        // The pod is skipped for each of these, or has opted out.
        |pod| add_container(pod, json!({"name": "odd", "lifecycle": {"preStop": {"future": {}}}})),
        |pod| pod["spec"]["nodeSelector"] = json!({"kubernetes.io/os": "windows"}),
        |pod| pod["metadata"]["annotations"][POLICY] = json!("none"),
        |pod| pod["spec"]["os"] = json!({"name": "windows"}),
    ];
    let mut unprobed = probed_pod();
    unprobed["spec"]["containers"][0].as_object_mut().unwrap().remove("readinessProbe");
    let with_step = json!({"startup": {"onReady": [{"exec": {"command": ["x"]}}]}});
    for (defaults, pod) in [(json!({}), probed_pod()), (with_step, unprobed)] {
        let webhook = webhook(&defaults);
        for (index, change) in changes.iter().enumerate() {
            let mut early = after_early(&webhook, pod.clone()).await;
            assert_eq!(early["spec"]["initContainers"][0]["name"], "lull-agent");
            let mut late = pod.clone();
            change(&mut early);
            change(&mut late);
            assert_eq!(after_main(&webhook, early).await, after_main(&webhook, late).await, "{defaults} {index}");
        }
    }
}

#[tokio::test]
async fn the_probes_that_any_mesh_takes_over_after_the_early_webhook_stay_its_own() {
    let webhook = webhook(&json!({"startup": {"onReady": [{"http": {}}]}}));
    let mut pod = after_early(&webhook, probed_pod()).await;
    let probes = ["containers/0/readiness", "initContainers/0/readiness", "initContainers/0/liveness"];
    let taken_over = |probe: &str| json!({"port": 9000, "path": probe});
    for probe in probes {
        *pod.pointer_mut(&format!("/spec/{probe}Probe/httpGet")).unwrap() = taken_over(probe);
    }
    let pod = after_main(&webhook, pod).await;
    for probe in probes {
        let last = pod.pointer(&format!("/spec/{probe}Probe")).unwrap();
        assert_eq!((&last["httpGet"], &last["grpc"]), (&taken_over(probe), &Value::Null));
    }
    assert_eq!(plan_of(&pod).containers[0].readiness.as_ref().unwrap().port(), Some(8080));
}

#[tokio::test]
async fn a_pod_that_only_the_early_webhook_has_seen_waits_for_nothing_that_needs_a_hook() {
    let webhook = webhook(&json!({"startup": {"onReady": [{"exec": {"command": ["x"]}}]}}));
    let pod = after_early(&webhook, probed_pod()).await;
    assert!(!plan_of(&pod).has_start_steps());
    assert!(pod["spec"]["readinessGates"].is_null() && pod["metadata"]["labels"].is_null());
}

#[tokio::test]
async fn the_early_webhook_leaves_alone_what_it_would_refuse_or_skip_and_a_copy() {
    let mut windows = pod();
    windows["spec"]["os"] = json!({"name": "windows"});
    let injected = after_main(&webhook(&json!({})), pod()).await;
    for (defaults, pod) in [(json!({"container": "added-later"}), pod()), (json!({}), windows), (json!({}), injected)] {
        let mut webhook = webhook(&defaults);
        webhook.chart.allowances.unfit_policy = lull_resolve::UnfitPolicy::Refuse;
        assert_eq!(after_early(&webhook, pod.clone()).await, pod);
    }
}

#[tokio::test]
async fn a_pod_that_is_opted_out_after_istio_has_taken_its_probes_keeps_them_at_the_prober() {
    let webhook = webhook(&json!({}));
    let mut pod = after_early(&webhook, probed_pod()).await;
    let at_prober = json!({"path": "/app-health/app/readyz", "port": 15020});
    pod["spec"]["containers"][0]["readinessProbe"]["httpGet"] = at_prober.clone();
    pod["spec"]["initContainers"][0]["livenessProbe"]["httpGet"]["port"] = json!(15020);
    add_container(&mut pod, json!({"name": "istio-proxy"}));
    pod["metadata"]["annotations"]["sidecar.istio.io/status"] = json!("{}");
    pod["metadata"]["annotations"][POLICY] = json!("none");

    let spec = after_main(&webhook, pod).await["spec"].take();
    assert_eq!(spec["containers"][0]["readinessProbe"], json!({"httpGet": at_prober, "periodSeconds": 3}));
    assert!(spec["initContainers"].is_null());
}
