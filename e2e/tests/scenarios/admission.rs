//! Pods as they come in the field, through the real admission chain.

use crate::assert_nothing_lost;
use anyhow::Result;
use lull_e2e::{App, Load, Namespace, merged, stream, until};
use lull_plan::WaitEnd;
use serde_json::{Value, json};

fn agent(pod: &Value) -> &Value {
    pod["spec"]["initContainers"]
        .as_array()
        .unwrap()
        .iter()
        .find(|container| container["name"] == "lull-agent")
        .unwrap()
}

#[tokio::test]
async fn a_copy_of_an_injected_pod_is_admitted_unchanged_and_its_agent_has_no_token() -> Result<()> {
    let namespace = Namespace::new("again").await?;
    let first = namespace.admit(&App::protected(&[]).pod("p")).await?;
    let copy = merged(first.clone(), &json!({"metadata": {"uid": null, "managedFields": null}, "status": null}));
    assert_eq!(namespace.admit(&copy).await?["spec"], first["spec"]);

    let has_token = |container: &Value| container["volumeMounts"].to_string().contains("kube-api-access");
    assert!(has_token(&first["spec"]["containers"][0]) && !has_token(agent(&first)));
    Ok(())
}

#[tokio::test]
async fn an_app_on_port_5855_moves_the_agent_unless_the_policy_set_that_port() -> Result<()> {
    let namespace = Namespace::new("clash").await?;
    let app =
        App::protected(&["--port=5855"]).with_container(&json!({"ports": [{"name": "http", "containerPort": 5855}]}));
    let pod = namespace.deploy(&app).await?;
    assert_eq!(namespace.call(&pod, 5856, "/readyz", None).await?.0, 200);

    namespace.set_policy("fixed", &json!({"agent": {"port": 5855}})).await?;
    let refusal = namespace.admit(&app.policy("fixed").pod("p")).await.unwrap_err().to_string();
    assert!(refusal.contains("spec.agent.port is 5855, which the pod already uses"), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn a_mesh_injector_before_or_after_ours_leaves_a_working_pod() -> Result<()> {
    // Webhooks run in the order of their configurations' names.
    let cases = ["before", "past"].map(async |order| {
        let injector = Namespace::new("mesh").await?;
        let namespace = Namespace::new("meshed").await?;
        let configuration = install_mesh(&injector, &namespace, order).await?;
        let app = App::protected(&[]).with_container(&json!({"readinessProbe": {"httpGet": {"port": 8080}}}));
        until("the mesh", async || Ok(namespace.admit(&app.pod("p")).await?["spec"]["containers"].get(1).map(drop)))
            .await?;
        let pod = namespace.deploy(&app).await?;

        let [proxy, app] = &pod["spec"]["containers"].as_array().unwrap()[..] else { panic!("{pod}") };
        assert!(
            [proxy, app]
                .iter()
                .all(|container| container["lifecycle"]["preStop"]["exec"]["command"][0] == "/.lull/lull-hook")
        );
        assert_eq!(app["readinessProbe"]["httpGet"]["port"], if order == "past" { 15020 } else { 5855 });
        let load = Load::start(&namespace, &[stream(20.0, 3000)]).await?;
        load.answered(40).await?;
        let report = namespace.roll().await?[0].report()?;
        assert!(report.finished && report.cut_off.is_empty(), "{report:?}");
        injector.delete(&configuration).await?;
        assert_nothing_lost(load).await
    });
    futures::future::try_join_all(cases).await.map(drop)
}

async fn install_mesh(home: &Namespace, meshed: &Namespace, order: &str) -> Result<Value> {
    let app = App::plain(&[]).with_container(&json!({"args": ["mesh-injector", format!("webhook.{}.svc", home.name)]}));
    let ca = home.call(&home.deploy(&app).await?, 8080, "/ca", None).await?.1;
    let spec = json!({"selector": {"app": "app"}, "ports": [{"port": 443, "targetPort": 8443}]});
    home.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "webhook"}, "spec": spec})).await?;
    home.apply(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": format!("{order}-lull-{}", home.name)},
        "webhooks": [{
            "name": "inject.mesh.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"name": "webhook", "namespace": home.name}, "caBundle": k8s_openapi::ByteString(ca.into())},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": meshed.name}},
            "objectSelector": {"matchLabels": {"app": "app"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
        }],
    }))
    .await
}

#[tokio::test]
async fn a_quota_a_limit_range_and_the_qos_class_survive() -> Result<()> {
    let namespace = Namespace::new("quota").await?;
    let sized = |resources: Value| App::protected(&[]).with_resources(&resources);
    let best_effort = namespace.admit(&sized(json!({})).pod("p")).await?;
    assert_eq!(best_effort["status"]["qosClass"], "BestEffort");
    // An HPA needs a request on every container.
    let requests_only = namespace.admit(&sized(json!({"requests": {"cpu": "100m"}})).pod("p")).await?;
    assert_eq!(
        agent(&requests_only)["resources"],
        json!({"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}})
    );

    let hard = json!({"requests.cpu": "2", "requests.memory": "2Gi", "limits.cpu": "4", "limits.memory": "4Gi"});
    namespace
        .apply(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": hard}}))
        .await?;
    let limits = json!([{
        "type": "Container",
        "min": {"cpu": "20m", "memory": "80Mi"},
        "max": {"cpu": "500m", "memory": "1Gi"},
        "maxLimitRequestRatio": {"cpu": "3"},
    }]);
    namespace
        .apply(
            &json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": {"limits": limits}}),
        )
        .await?;
    let counted = async || Ok(namespace.get("v1", "ResourceQuota", "q").await?["status"]["used"].as_object().map(drop));
    namespace.wait("the quota to be counted", counted).await?;

    let most = json!({"cpu": "200m", "memory": "128Mi"});
    for (name, resources, class) in [
        ("guaranteed", json!({"limits": most}), "Guaranteed"),
        ("burstable", json!({"limits": most, "requests": {"cpu": "100m"}}), "Burstable"),
    ] {
        let pod = namespace.ready(&namespace.apply(&sized(resources).pod(name)).await?).await?;
        assert_eq!(pod["status"]["qosClass"], class);
        assert_eq!(namespace.end(&pod).await?.report()?.wait_ended, Some(WaitEnd::NoTraffic));
    }
    Ok(())
}

#[tokio::test]
async fn a_pod_drains_as_root_or_under_any_uid() -> Result<()> {
    let namespace = &Namespace::labelled("uid", &json!({"pod-security.kubernetes.io/enforce": "baseline"})).await?;
    let user = |uid: u32| json!({"securityContext": {"runAsUser": uid, "runAsGroup": uid, "runAsNonRoot": uid != 0}});
    let apps = [
        ("root", App::protected(&[]).with_container(&user(0)).with_pod(&user(0))),
        ("arbitrary", App::protected(&[]).with_pod(&user(1_000_680_000))),
        ("mixed", App::protected(&[]).with_container(&user(4242))),
    ];
    let cases = apps.map(async |(name, app)| {
        let pod = namespace.ready(&namespace.apply(&app.pod(name)).await?).await?;
        assert_eq!(namespace.end(&pod).await?.report()?.wait_ended, Some(WaitEnd::NoTraffic), "{name}");
        anyhow::Ok(())
    });
    futures::future::try_join_all(cases).await.map(drop)
}
