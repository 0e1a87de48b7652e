//! Workloads of custom kinds. The test plays their controller: like Argo's, it makes a ReplicaSet of each revision.

use anyhow::Result;
use lull_e2e::{
    App, Load, Namespace, merged,
    operator::{self, is_injected, sum},
    stream, until,
};
use serde_json::{Value, json};

async fn define_kind(namespace: &Namespace, group: &str, kind: &str) -> Result<()> {
    let plural = format!("{}s", kind.to_lowercase());
    let name = format!("{plural}.{group}");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
        },
    });
    namespace.kubectl(&["apply", "-f", "-"], &crd.to_string()).await?;
    lull_e2e::cluster::await_crd(&name).await
}

fn workload(group: &str, kind: &str, policy: &str) -> Value {
    merged(App::plain(&[]).policy(policy).deployment, &json!({"apiVersion": format!("{group}/v1alpha1"), "kind": kind}))
}

/// Starts a revision of the stored workload, and returns its ReplicaSet.
async fn start_revision(namespace: &Namespace, workload: &Value, hash: &str) -> Result<Value> {
    let metadata = &workload["metadata"];
    let owner = json!({
        "apiVersion": workload["apiVersion"],
        "kind": workload["kind"],
        "name": metadata["name"],
        "uid": metadata["uid"],
        "controller": true,
    });
    let labels = json!({"rollouts-pod-template-hash": hash});
    let template = merged(workload["spec"]["template"].clone(), &json!({"metadata": {"labels": labels}}));
    let replica_set = json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {"name": format!("app-{hash}"), "ownerReferences": [owner]},
        "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template},
    });
    namespace.apply(&replica_set).await
}

#[tokio::test]
async fn a_rollouts_annotation_takes_effect_and_its_revisions_are_one_workload() -> Result<()> {
    let namespace = Namespace::new("rollout").await?;
    define_kind(&namespace, "argoproj.io", "Rollout").await?;
    // This Event also shows that the operator has found the kind, whose CRD came after it had started.
    namespace.apply(&workload("argoproj.io", "Rollout", "absent")).await?;
    namespace.event("PolicyDoesNotFit").await?;
    assert_eq!(namespace.events("PolicyDoesNotFit").await?[0]["involvedObject"]["kind"], "Rollout");

    let rollout = namespace.apply(&workload("argoproj.io", "Rollout", "default")).await?;
    let [_, service, headless] = App::plain(&[]).objects();
    tokio::try_join!(namespace.apply(&service), namespace.apply(&headless))?;
    let mut old = start_revision(&namespace, &rollout, "a").await?;
    let mut pod = namespace.ready_pods(1).await?;
    let load = Load::start(&namespace, &[stream(20.0, 20)]).await?;
    for hash in ["b", "c"] {
        assert!(is_injected(&pod));
        let new = start_revision(&namespace, &rollout, hash).await?;
        namespace.ready_pods(2).await?;
        load.answered(40).await?;
        namespace.delete(&std::mem::replace(&mut old, new)).await?;
        namespace.exit_of(&pod).await?;
        pod = namespace.ready_pods(1).await?;
    }
    assert_eq!(load.stop().await?.failed, 0);

    let words = ["lull_workload_drains_total", &namespace.name, r#"workload="rollout/app""#];
    until("two drains of one workload", async || Ok((sum(&operator::metrics().await?, &words) == 2.0).then_some(())))
        .await?;
    let record = until("a record of both", async || {
        let record = namespace.get("lull.dev/v1alpha1", "LagRecord", "rollout.app").await?;
        Ok((record["spec"]["lagsMs"].as_array().unwrap().len() == 2).then_some(record))
    })
    .await?;
    assert_eq!(record["metadata"]["ownerReferences"][0]["uid"], rollout["metadata"]["uid"]);

    for (command, words) in [
        (&["status"][..], "rollout/app"),
        (&["explain"], "rollout/app"),
        (&["explain", "rollout/app"], "is protected by the policy default"),
        (&["history", "rollouts.argoproj.io/app"], "The next stop of rollout/app"),
        (&["advise", "--duration=10s"], "rollout/app"),
    ] {
        let (code, output, errors) = operator::plugin(&[command, &["-n", &namespace.name]].concat(), "").await?;
        assert!(
            code == 0 && output.contains(words) && !output.contains("replicaset/"),
            "{command:?}: {output}{errors}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn the_annotation_of_another_kind_takes_effect_once_the_operator_may_read_that_kind() -> Result<()> {
    let namespace = Namespace::new("granted").await?;
    let group = format!("{}.example.com", namespace.name);
    define_kind(&namespace, &group, "Herd").await?;
    let herd = workload(&group, "Herd", "default");
    let is_copied = async || {
        anyhow::Ok(
            namespace.admit(&herd).await?["spec"]["template"]["metadata"]["annotations"]["lull.dev/policy"]
                == "default",
        )
    };
    assert!(!is_copied().await?);

    let grant = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": namespace.name, "labels": {"lull.dev/aggregate-to-workload-reader": "true"}},
        "rules": [{"apiGroups": [group], "resources": ["herds"], "verbs": ["list", "watch"]}],
    });
    namespace.kubectl(&["apply", "-f", "-"], &grant.to_string()).await?;
    until("the copy", async || Ok(is_copied().await?.then_some(()))).await?;

    let elsewhere = merged(herd.clone(), &json!({"spec": {"template": "by reference"}}));
    let warning = namespace.kubectl(&["apply", "--dry-run=server", "-f", "-"], &elsewhere.to_string()).await?.stderr;
    assert!(warning.contains("has no effect here"), "{warning}");

    namespace.kubectl(&["delete", "clusterrole", &namespace.name], "").await?;
    until("the rule to go", async || Ok((!is_copied().await?).then_some(()))).await
}
