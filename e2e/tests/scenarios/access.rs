//! Who may learn a policy, and what the operator itself may change.

use anyhow::Result;
use k8s_openapi::api::{admissionregistration::v1::MutatingWebhookConfiguration, core::v1::Pod};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use lull_e2e::{
    App, Namespace,
    cluster::{self, run},
    faults::assert_webhook_turns_strangers_away,
    operator::{self, ACCOUNT, name, plugin},
    until,
};
use serde_json::{Value, json};

#[tokio::test]
async fn the_webhook_answers_only_at_the_api_servers_paths_and_never_logs_one() -> Result<()> {
    assert_webhook_turns_strangers_away(&Namespace::new("strangers").await?).await?;
    let logs = operator::kubectl(&["logs", "-l", "app.kubernetes.io/name=lull-operator", "--tail=-1"]).await?;
    for path in operator::webhook_paths().await?.iter().filter(|path| *path != "/ping") {
        assert!(!logs.contains(path.rsplit('/').next().unwrap()), "{logs}");
    }
    Ok(())
}

#[tokio::test]
async fn the_operator_may_change_nothing_of_a_pod_but_its_gate_and_lulls_own_annotations() -> Result<()> {
    let namespace = Namespace::new("narrowed").await?;
    let pod = namespace.deploy(&App::protected(&[])).await?;
    let as_operator = Api::<Pod>::namespaced(cluster::client_as(Some(ACCOUNT)).await?, &namespace.name);
    let as_admin = Api::<Pod>::namespaced(cluster::client().await?, &namespace.name);
    let annotate = |annotations: Value| json!({"metadata": {"annotations": annotations}});
    let set_condition = |kind: &str| json!({"status": {"conditions": [{"type": kind, "status": "False"}]}});
    for (patch, is_allowed) in [
        (set_condition("lull.dev/ready"), true),
        (annotate(json!({"lull.dev/note": "a"})), true),
        (json!({"metadata": {"labels": {"app": "other"}}}), false),
        (json!({"metadata": {"labels": {"lull.dev/injected": null}}}), false),
        (json!({"metadata": {"finalizers": ["example.com/keep"]}}), false),
        (annotate(json!({"example.com/note": "a"})), false),
        (annotate(json!({"lull.dev/policy": null})), false),
        (annotate(json!({"lull.dev/out-of-service": "true"})), false),
        (set_condition("Ready"), false),
        (json!({"status": {"podIP": "10.0.0.1", "podIPs": null}}), false),
    ] {
        let (dry_run, patch) = (PatchParams::default().dry_run(), Patch::Strategic(patch));
        as_admin.patch_status(name(&pod), &dry_run, &patch).await?;
        let refusal = as_operator.patch_status(name(&pod), &dry_run, &patch).await.err().map(|error| error.to_string());
        assert_eq!(refusal.is_none(), is_allowed, "{patch:?}: {refusal:?}");
        assert!(refusal.as_ref().is_none_or(|refusal| refusal.contains("Lull's operator may change")), "{refusal:?}");
    }
    Ok(())
}

#[tokio::test]
async fn the_operator_may_not_turn_its_webhook_on_what_has_not_opted_in() -> Result<()> {
    let configurations = Api::<MutatingWebhookConfiguration>::all(cluster::client_as(Some(ACCOUNT)).await?);
    let secrets = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["CREATE"]});
    for (mut change, is_allowed) in [
        (json!({"clientConfig": {"service": {"path": "/pods/other"}}}), true),
        (json!({"clientConfig": {"service": {"name": "other"}}}), false),
        (json!({"matchConditions": null}), false),
        (json!({"rules": [secrets]}), false),
    ] {
        change["name"] = json!("pod.lull.dev");
        let patch = Patch::Strategic(json!({"webhooks": [change]}));
        let patched = configurations.patch("lull-operator", &PatchParams::default().dry_run(), &patch).await;
        let refusal = patched.err().map(|error| error.to_string());
        assert_eq!(refusal.is_none(), is_allowed, "{change}: {refusal:?}");
        assert!(refusal.as_ref().is_none_or(|refusal| refusal.contains("Lull's operator may change")), "{refusal:?}");
    }
    Ok(())
}

#[tokio::test]
async fn the_chart_binds_no_group_and_the_plugin_names_the_binding_that_lets_a_user_read_cluster_policies() -> Result<()>
{
    let manifests = run(&["helm", "get", "all", "lull", "-n", cluster::SYSTEM], "").await?.stdout;
    assert!(manifests.contains("kind: ClusterRoleBinding") && !manifests.contains("system:authenticated"));

    let namespace = Namespace::new("viewer").await?;
    let own = &namespace.name;
    let policy = json!({"apiVersion": "lull.dev/v1alpha1", "kind": "ClusterGracefulPolicy", "metadata": {"name": own}});
    namespace.kubectl(&["apply", "-f", "-"], &policy.to_string()).await?;
    namespace.apply(&App::plain(&[]).policy(own).with_replicas(0).deployment).await?;
    namespace.kubectl(&["create", "rolebinding", "view", "--clusterrole=view", "--group", own], "").await?;
    let ask = async |command: &str| plugin(&[command, "-n", own, "--as=someone", "--as-group", own], "").await;
    let (status, warning) = until("the viewer's rights", async || {
        let (code, status, warning) = ask("status").await?;
        Ok((code == 0).then_some((status, warning)))
    })
    .await?;
    for output in [status, ask("explain").await?.1] {
        assert!(output.contains("you may not read the cluster's") && !output.contains("does not exist"), "{output}");
    }

    let command = warning.lines().find(|line| line.contains("kubectl create")).unwrap();
    let command = command.replace("NAME", own).replace("YOUR-GROUP", own);
    run(&Vec::from_iter(command.split_whitespace()), "").await?;
    until("the binding", async || Ok(ask("explain").await?.1.contains("Injected").then_some(()))).await?;
    namespace.kubectl(&["delete", "clusterrolebinding,clustergracefulpolicy", own], "").await.map(drop)
}
