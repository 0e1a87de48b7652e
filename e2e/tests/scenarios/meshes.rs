//! Linkerd and Istio's ambient mode, as stand-ins that redirect traffic. Real Istio has tests of its own.

use anyhow::{Result, ensure};
use lull_e2e::{
    App, Load, Namespace, container, merged,
    process::OnNode,
    rows::{self, Method, Outcome, Row},
    stream, until,
};
use lull_fixture::{CONTROL_PORT, Stream};
use serde_json::{Value, json};

#[tokio::test]
async fn behind_linkerd_a_pod_with_start_steps_turns_ready_and_loses_nothing_whichever_webhook_is_first() -> Result<()>
{
    let on_ready = json!([{"exec": {"command": ["/lull-fixture", "get", "8080", "/note/started"]}}]);
    let policy = Some(json!({"startup": {"onReady": on_ready}}));
    let row = &Row { streams: vec![rows::lagged(stream(20.0, 1000))], policy, ..rows::fresh() };
    // Webhooks run in the order of their configurations' names, so the first of these comes before all of Lull's.
    let run = async |name: &str, method| {
        let (home, namespace) = (Namespace::new("linkerd").await?, Namespace::privileged("meshed", &json!({})).await?);
        let configuration = install_linkerd(name, &home, &namespace).await?;
        let outcome = row.run_in(&namespace, method).await;
        home.delete(&configuration).await?;
        outcome
    };
    let (first, second, control) =
        tokio::try_join!(run("0-first", Method::Lull), run("linkerd", Method::Lull), run("linkerd", Method::NoHook))?;

    for (outcome, agents_found) in [(first, "0"), (second, "1")] {
        outcome.ensure_clean()?;
        assert_eq!(outcome.exits[0].pod["metadata"]["annotations"]["mesh.test/init-containers-found"], agents_found);
        assert_eq!(outcome.exits[0].farewell("app")?.notes[0].0, "started");
    }
    control.ensure_loss()
}

async fn install_linkerd(name: &str, home: &Namespace, meshed: &Namespace) -> Result<Value> {
    let arguments = json!({"args": ["linkerd-injector", format!("webhook.{}.svc", home.name)]});
    let ca = home.call(&home.deploy(&App::plain(&[]).with_container(&arguments)).await?, 8080, "/ca", None).await?.1;
    let spec = json!({"selector": {"app": "app"}, "ports": [{"port": 443, "targetPort": 8443}]});
    home.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "webhook"}, "spec": spec})).await?;
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": format!("{name}-{}", home.name)},
        "webhooks": [{
            "name": "inject.mesh.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"name": "webhook", "namespace": home.name}, "caBundle": k8s_openapi::ByteString(ca.into())},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": meshed.name}},
            "objectSelector": {"matchLabels": {"app": "app"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
        }],
    });
    let configuration = home.apply(&configuration).await?;
    let pod = App::plain(&[]).pod("p");
    until("the mesh", async || Ok(meshed.admit(&pod).await?["spec"]["containers"].get(1).map(drop))).await?;
    Ok(configuration)
}

#[tokio::test]
async fn in_ambient_mode_a_pods_own_calls_are_no_traffic_and_its_callers_lose_nothing() -> Result<()> {
    let (outcome, control) =
        tokio::try_join!(roll_in_ambient_mode(Method::Lull), roll_in_ambient_mode(Method::NoHook))?;
    outcome.ensure_clean()?;
    control.ensure_loss()
}

/// The pod is enrolled while it runs, and then calls out for as long as it lives.
async fn roll_in_ambient_mode(method: Method) -> Result<Outcome> {
    let namespace = Namespace::privileged("ambient", &json!({})).await?;
    namespace.serve("backend", "fixture", &json!({"args": ["serve"]}), &[8080]).await?;
    let pod = namespace.deploy(&method.apply_to(App::plain(&[]).beside(container("caller", &["load"])))).await?;
    enrol(&namespace, &pod).await?;

    let calls_out = json!([Stream { host: "backend".into(), ..stream(20.0, 0) }]);
    namespace.call(&pod, CONTROL_PORT, "/start", Some(&calls_out)).await?;
    let load = Load::start(&namespace, &[rows::lagged(stream(20.0, 1000))]).await?;
    load.answered(120).await?;
    let sent: lull_fixture::Tally = serde_json::from_str(&namespace.call(&pod, CONTROL_PORT, "/tally", None).await?.1)?;
    ensure!(sent.succeeded > 0 && sent.failed == 0, "the pod's own calls: {sent:?}");

    let exits = namespace.roll().await?;
    load.answered(20).await?;
    Ok(Outcome { tally: load.stop().await?, exits })
}

async fn enrol(namespace: &Namespace, pod: &Value) -> Result<()> {
    let app = OnNode::find(pod, "app").await?;
    let route = app.in_its_network(&["ip", "route", "show", "default"]).await?;
    let kubelet = route.split(' ').nth(2);
    let capabilities = json!({"add": ["SYS_ADMIN", "SYS_PTRACE", "NET_ADMIN", "NET_RAW"]});
    let ztunnel = json!({
        "image": "localhost/redirector:test",
        "command": ["/nsenter", "--net", "--target", app.pid(), "/bin/sh", "/ambient.sh", kubelet],
        "securityContext": null,
    });
    let ztunnel = merged(container("ztunnel", &[]), &ztunnel);
    let ztunnel = merged(ztunnel, &json!({"securityContext": {"runAsUser": 0, "capabilities": capabilities}}));
    let spec = json!({"hostPID": true, "nodeName": pod["spec"]["nodeName"], "containers": [ztunnel]});
    namespace.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ztunnel"}, "spec": spec})).await?;
    let listens = async || Ok(app.in_its_network(&["ss", "-ltn"]).await?.contains(":15008").then_some(()));
    namespace.wait("ztunnel to listen", listens).await
}
