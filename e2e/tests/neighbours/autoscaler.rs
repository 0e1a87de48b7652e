//! The real HorizontalPodAutoscaler, on the readings of the real metrics-server.

use crate::beside_control;
use anyhow::{Result, ensure};
use lull_e2e::{
    App, Load, Namespace,
    cluster::{neighbour, run},
    operator::plugin,
    rows::{Method, Outcome},
    stream,
};
use serde_json::{Value, json};

const TARGET_PERCENT: u64 = 80;

async fn install_metrics_server() -> Result<()> {
    run(&["kubectl", "apply", "-k", &neighbour("metrics-server/source/manifests/base")?], "").await?;
    let container = "/spec/template/spec/containers/0";
    let changes = json!([
        {"op": "replace", "path": format!("{container}/image"), "value": "localhost/metrics-server:test"},
        // The test cluster's kubelets sign their own certificates.
        {"op": "add", "path": format!("{container}/args/-"), "value": "--kubelet-insecure-tls"},
    ]);
    let kubectl = ["kubectl", "-n", "kube-system"];
    let patch = ["patch", "deployment/metrics-server", "--type=json", "-p", &changes.to_string()];
    run(&[&kubectl[..], &patch].concat(), "").await?;
    let wait = ["wait", "--for=condition=Available", "apiservice/v1beta1.metrics.k8s.io", "--timeout=180s"];
    run(&[&kubectl[..], &wait].concat(), "").await.map(drop)
}

fn guaranteed(cpu: &str) -> App {
    App::plain(&[]).with_resources(&json!({"limits": {"cpu": cpu, "memory": "128Mi"}}))
}

fn autoscaler(metric: &Value) -> Value {
    json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "app"},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "app"},
            "maxReplicas": 2,
            "metrics": [metric],
            "behavior": {"scaleDown": {"stabilizationWindowSeconds": 30}},
        },
    })
}

fn pod_cpu_metric() -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": TARGET_PERCENT});
    json!({"type": "Resource", "resource": {"name": "cpu", "target": target}})
}

#[tokio::test]
async fn a_saturated_guaranteed_app_scales_up_and_then_down_with_no_loss() -> Result<()> {
    install_metrics_server().await?;
    beside_control("A scale-down", Method::NoHook, scale_up_and_down).await.map(drop)
}

async fn scale_up_and_down(method: Method) -> Result<Outcome> {
    let namespace = Namespace::new("autoscaled").await?;
    // Four pods of 500m don't fit on a node of 2 cores, and the control is there for its scale-down alone.
    let cpu = if method == Method::Lull { "500m" } else { "100m" };
    let first = namespace.deploy(&method.apply_to(guaranteed(cpu))).await?;
    assert_eq!(first["status"]["qosClass"], "Guaranteed");
    namespace.apply(&autoscaler(&pod_cpu_metric())).await?;
    let load = Load::start(&namespace, &[stream(10.0, 2000)]).await?;

    namespace.call(&first, 8080, "/burn?ms=100000", None).await?;
    let reading = async || {
        let status = namespace.get("autoscaling/v2", "HorizontalPodAutoscaler", "app").await?["status"].take();
        ensure!(status["desiredReplicas"] == 2, "{status}");
        Ok(status["currentMetrics"][0]["resource"]["current"]["averageUtilization"].as_u64())
    };
    println!("{method}: it scaled up at a reading of {}%.", namespace.wait("a scale-up", reading).await?);
    namespace.ready_pods(2).await?;

    // With two pods the average is under the target, and it halves again when the first has done its burning.
    let both = namespace.app_pods();
    let is_going =
        |pod: &&Value| namespace.app_pods().iter().all(|living| living["metadata"]["uid"] != pod["metadata"]["uid"]);
    let going = namespace.wait("a scale-down", async || Ok(both.iter().find(is_going))).await?;
    let exits = vec![namespace.exit_of(going).await?];
    load.answered(30).await?;
    Ok(Outcome { tally: load.stop().await?, exits })
}

#[tokio::test]
async fn explain_and_status_warn_of_a_target_that_the_agent_puts_out_of_reach_until_it_is_mended() -> Result<()> {
    let namespace = Namespace::new("small").await?;
    namespace.apply(&guaranteed("100m").policy("default").deployment).await?;
    let target = &pod_cpu_metric()["resource"]["target"];
    let mended = json!({"type": "ContainerResource", "containerResource": {"name": "cpu", "container": "app", "target": target}});
    for (metric, warns) in [(pod_cpu_metric(), true), (mended, false)] {
        namespace.apply(&autoscaler(&metric)).await?;
        for command in [&["explain", "deploy/app"][..], &["status"]] {
            let (code, text, _) = plugin(&[command, &["-n", &namespace.name]].concat(), "").await?;
            assert!(code == 0 && text.contains("can't scale up") == warns, "{text}");
        }
    }
    Ok(())
}
