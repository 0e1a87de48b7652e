//! Pods that can't have the redirect start all the same.

use crate::{PROXIED, blunt, deploy, namespace, status};
use anyhow::Result;
use lull_e2e::{
    App, Namespace, cluster, merged, operator,
    protocols::{Protocol, Server},
};
use serde_json::{Value, json};

async fn takes_its_port_by_name(namespace: &Namespace, app: App, why: &str) -> Result<()> {
    let pod = namespace.deploy(&app.policy(PROXIED)).await?;
    assert!(!pod["spec"].to_string().contains("NET_ADMIN"));
    let can_take_names = cluster::client().await?.apiserver_version().await?.minor.parse::<u32>()? >= 33;
    let way = if can_take_names { "the proxy takes port 8080 by its name http" } else { "spec.proxy[0] is left out" };
    let told = status(namespace).await? + &pod["metadata"]["annotations"].to_string();
    assert!(told.contains(way) && told.contains(why), "{told}");
    Ok(())
}

#[tokio::test]
async fn under_pod_security() -> Result<()> {
    let namespace = Namespace::new("restricted").await?;
    namespace.set_policy(PROXIED, &json!({"proxy": [{"port": 8080}]})).await?;
    takes_its_port_by_name(&namespace, App::plain(&[]), "Pod Security level restricted").await?;
    assert!(
        operator::plugin(&["explain", "deploy/app", "-n", &namespace.name], "").await?.1.contains("level restricted")
    );
    Ok(())
}

#[tokio::test]
async fn on_the_nodes_network() -> Result<()> {
    let namespace = namespace("host-network").await?;
    namespace.set_policy(PROXIED, &json!({"proxy": [{"port": 8080, "listenPort": 18889}]})).await?;
    let app = App::plain(&[]).with_pod(&json!({"hostNetwork": true}));
    takes_its_port_by_name(&namespace, app, "its node's network").await
}

async fn namespace_where_nothing_runs_as_root() -> Result<Namespace> {
    let namespace = namespace("engine").await?;
    let object = |kind: &str, spec: Value| {
        let metadata = json!({"name": namespace.name});
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace.name}});
    let no_root = "object.spec.?initContainers.orValue([]).all(it, it.?securityContext.?runAsUser.orValue(1) != 0)";
    let policy = json!({
        "matchConstraints": {"resourceRules": [pods], "namespaceSelector": here},
        "validations": [{"expression": no_root, "message": "nothing runs as root here"}],
    });
    let binding = json!({"policyName": namespace.name, "validationActions": ["Deny"]});
    for object in [object("ValidatingAdmissionPolicy", policy), object("ValidatingAdmissionPolicyBinding", binding)] {
        namespace.kubectl(&["apply", "-f", "-"], &object.to_string()).await?;
    }
    let root = json!({"initContainers": [{"name": "root", "image": "x", "securityContext": {"runAsUser": 0}}]});
    let canary = App::plain(&[]).with_pod(&root).pod("canary");
    namespace.wait("the policy to be enforced", async || Ok(namespace.admit(&canary).await.err())).await?;
    Ok(namespace)
}

#[tokio::test]
async fn under_an_admission_policy_that_no_label_shows() -> Result<()> {
    let namespace = namespace_where_nothing_runs_as_root().await?;
    takes_its_port_by_name(&namespace, App::plain(&[]), "nothing runs as root here").await
}

#[tokio::test]
async fn a_port_with_no_name_then_has_no_proxy_and_that_is_told() -> Result<()> {
    let namespace = namespace_where_nothing_runs_as_root().await?;
    deploy(&namespace, &blunt(Server::Node, Protocol::Pooled).app.policy(PROXIED)).await?;
    let told = status(&namespace).await?;
    assert!(told.contains("goes round the proxy") && told.contains("nothing runs as root here"), "{told}");
    namespace.policy_when(PROXIED, |status| status["conditions"][4]["reason"] == "ProxyBypassed").await.map(drop)
}

#[tokio::test]
async fn a_full_quota_is_not_blamed_on_the_redirect() -> Result<()> {
    let namespace = namespace("quota").await?;
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "memory"}});
    namespace.apply(&merged(quota, &json!({"spec": {"hard": {"limits.memory": "300Mi"}}}))).await?;
    let is_counted = async || Ok(namespace.get("v1", "ResourceQuota", "memory").await?["status"].get("used").cloned());
    namespace.wait("the quota to be counted", is_counted).await?;
    // The pod has room for an agent, but not for one with a proxy.
    let limits = json!({"resources": {"limits": {"memory": "128Mi"}}});
    let pod = blunt(Server::Node, Protocol::Pooled).app.with_container(&limits).policy(PROXIED).pod("p");
    assert!(namespace.admit(&pod).await.is_err_and(|error| format!("{error:#}").contains("exceeded quota")));
    Ok(())
}

#[tokio::test]
async fn the_operator_may_create_a_pod_only_as_a_dry_run() -> Result<()> {
    let namespace = namespace("dry-run").await?;
    let pod = App::plain(&[]).pod("p").to_string();
    let create =
        async |how: &str| namespace.kubectl(&["create", "-f", "-", "--as", operator::ACCOUNT, how], &pod).await;
    create("--dry-run=server").await?;
    assert!(create("--dry-run=none").await.is_err_and(|error| error.to_string().contains("only as a dry run")));
    Ok(())
}

/// The kernel really refuses a container that lacks the capability.
#[tokio::test]
async fn where_the_kernel_refuses_the_pod_serves_without_the_proxy_and_that_is_told() -> Result<()> {
    let namespace = namespace("refused").await?;
    let app = App::plain(&[]).policy(PROXIED);
    let mut spec = namespace.admit(&app.pod("p")).await?["spec"].take();
    let redirector = &mut spec["initContainers"][0];
    *redirector = merged(redirector.clone(), &json!({"securityContext": {"capabilities": {"add": null}}}));
    let pod = deploy(&namespace, &app.with_pod(&spec)).await?;

    assert_eq!(namespace.call(&pod, 8080, "/work", None).await?.0, 200);
    let words = "kernel refused the redirect: Operation not permitted";
    assert!(namespace.event("ProxyBypassed").await?.contains(words));
    assert!(status(&namespace).await?.contains(words));
    namespace.policy_when(PROXIED, |status| status["conditions"][4]["reason"] == "ProxyBypassed").await.map(drop)
}
