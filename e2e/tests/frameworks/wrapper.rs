//! `lull-agent run` round Spring Boot, with Consul. The pods are only containers here: none opts in.

use anyhow::Result;
use lull_e2e::{App, Load, Namespace, cluster, container, merged, stream};
use lull_fixture::Stream;
use serde_json::{Value, json};

const CONSUL: [&str; 4] = ["agent", "-dev", "-client=0.0.0.0", "-bind=127.0.0.1"];

/// Returns the pod, once Consul lists it.
async fn start(namespace: &Namespace, consul: &Value, name: &str, shutdown: Value) -> Result<Value> {
    let registry =
        json!({"consul": {"address": "http://registry:8500", "service": name, "port": "http"}, "callerLag": "1s"});
    let warmup = json!({"requests": [{"path": "/work"}], "timeout": "5s"});
    let spec =
        json!({"presets": ["spring-boot"], "startup": {"warmup": warmup}, "registry": registry, "shutdown": shutdown});
    let policy =
        json!({"apiVersion": "lull.dev/v1alpha1", "kind": "GracefulPolicy", "metadata": {"name": name}, "spec": spec});
    namespace.set_secret(name, &json!({"policy.yaml": policy.to_string()})).await?;

    let mounts = json!([{"name": "tools", "mountPath": "/tools"}, {"name": "policy", "mountPath": "/policy"}]);
    let copy =
        json!({"image": "localhost/shell:test", "command": ["/cp", "/lull-agent", "/tools"], "volumeMounts": mounts});
    let command =
        ["/tools/lull-agent", "run", "--policy=/policy/policy.yaml", "--port=http=8080", "--", "/jre/bin/java"];
    let app = App::java("tomcat", &["--server.shutdown=immediate"])
        .with_container(&json!({"command": command, "volumeMounts": mounts, "readinessProbe": null}))
        .with_pod(&json!({
            "restartPolicy": "Never",
            "initContainers": [merged(container("copy", &[]), &copy)],
            "volumes": [{"name": "tools", "emptyDir": {}}, {"name": "policy", "secret": {"secretName": name}}],
        }));
    let pod = namespace.ready(&namespace.apply(&app.pod(name)).await?).await?;
    let page = wait_for_listing(namespace, consul, &format!("/v1/health/service/{name}?passing"), true).await?;
    assert_eq!(serde_json::from_str::<Value>(&page)?[0]["Service"]["Address"], pod["status"]["podIP"]);
    Ok(pod)
}

async fn wait_for_listing(namespace: &Namespace, consul: &Value, path: &str, wanted: bool) -> Result<String> {
    namespace.page_when(consul, 8500, path, |status, page| status == 200 && (page.trim() != "[]") == wanted).await
}

#[tokio::test]
async fn spring_boot_leaves_consul_and_then_finishes_its_requests() -> Result<()> {
    let namespace = Namespace::new("wrapped-spring").await?;
    let consul = namespace.serve("registry", "consul", &json!({"args": CONSUL}), &[8500]).await?;
    for (name, shutdown, loses) in
        [("hasty", json!({"maxWait": "0s", "timeout": "0s"}), true), ("patient", json!({}), false)]
    {
        let pod = start(&namespace, &consul, name, shutdown).await?;
        let load = Load::start(
            &namespace,
            &[Stream { host: pod["status"]["podIP"].as_str().unwrap().into(), ..stream(10.0, 5000) }],
        )
        .await?;
        load.answered(10).await?;
        cluster::signal_container(&pod, "app", "TERM").await?;
        // The caller stops sending when Consul tells it to.
        wait_for_listing(&namespace, &consul, &format!("/v1/catalog/service/{name}"), false).await?;
        let tally = load.stop().await?;
        assert_eq!(tally.failed > 0, loses, "{name}: {:?}", tally.failures);
        namespace
            .pod_when(&pod, "over", |pod| {
                cluster::container_status(pod, "app")["state"]["terminated"]["exitCode"] == 143
            })
            .await?;
    }
    Ok(())
}

#[tokio::test]
async fn after_kill_9_the_entry_expires_by_itself() -> Result<()> {
    let namespace = Namespace::new("wrapped-killed").await?;
    let consul = namespace.serve("registry", "consul", &json!({"args": CONSUL}), &[8500]).await?;
    cluster::signal_container(&start(&namespace, &consul, "app", json!({})).await?, "app", "KILL").await?;
    assert!(namespace.call(&consul, 8500, "/v1/catalog/service/app", None).await?.1.contains("8080"));
    wait_for_listing(&namespace, &consul, "/v1/catalog/service/app", false).await.map(drop)
}
