//! How the chart reaches a cluster: with an agent image that is no good, and with no Helm release at all.

use anyhow::Result;
use lull_e2e::{
    App, Namespace,
    cluster::{SYSTEM, on_node, run},
    faults::{assert_injects, assert_webhook_turns_strangers_away},
    operator::{self, install, kubectl, plugin},
    until,
};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[tokio::test]
async fn an_upgrade_to_an_agent_image_that_cannot_be_pulled_or_run_fails_and_no_pod_gets_it() -> Result<()> {
    install(&[]).await?;
    let namespace = Namespace::new("bad-image").await?;
    for image in ["localhost/lull-agent:absent", "localhost/fixture:test"] {
        assert!(operator::helm_install(&[&format!("--set=agent.image={image}"), "--timeout=25s"]).await.is_err());
        for _ in 0..10 {
            let pod = namespace.admit(&App::protected(&[]).pod("p")).await?;
            assert_eq!(pod["spec"]["initContainers"][0]["image"], format!("localhost/lull-agent:{VERSION}"));
        }
    }
    install(&[]).await
}

#[tokio::test]
async fn with_no_operator_advise_works_and_helm_template_installs_and_upgrades_with_no_job() -> Result<()> {
    install(&[]).await?;
    run(&["helm", "uninstall", "lull", "-n", SYSTEM, "--wait"], "").await?;
    kubectl(&["delete", "crd", "gracefulpolicies.lull.dev", "clustergracefulpolicies.lull.dev"]).await?;
    let namespace = Namespace::new("templated").await?;
    namespace.deploy(&App::plain(&[])).await?;
    let image = format!("--image=localhost/lull-agent:{VERSION}");
    let (code, advice, errors) =
        plugin(&["advise", "deploy/app", "-n", &namespace.name, "--duration=10s", "-y", &image], "").await?;
    assert!(code == 0 && advice.contains("Nobody called."), "{advice}{errors}");

    for image in ["lull-operator", "lull-agent"] {
        let [old, new] = [VERSION, "next"].map(|tag| format!("localhost/{image}:{tag}"));
        on_node(&["ctr", "-n", "k8s.io", "images", "tag", "--force", &old, &new], "").await?;
    }
    let mut manifests = String::new();
    for tag in [VERSION, "next"] {
        let set_tag = format!("--set=image.tag={tag}");
        manifests = run(&["helm", "template", "lull", "charts/lull", "-n", SYSTEM, &set_tag], "").await?.stdout;
        run(&["kubectl", "apply", "-f", "-"], &manifests).await?;
        kubectl(&["rollout", "status", "deployment/lull-operator", "--timeout=120s"]).await?;
        operator::scale(2).await?;
        until("the webhook", async || assert_injects(&namespace).await.map(Some)).await?;
        let pod = namespace.admit(&App::protected(&[]).pod("p")).await?;
        assert_eq!(pod["spec"]["initContainers"][0]["image"], format!("localhost/lull-agent:{tag}"));
        assert_webhook_turns_strangers_away(&namespace).await?;
        let left = kubectl(&["get", "jobs,clusterroles,serviceaccounts", "-o", "name"]).await?;
        assert!(!left.contains("job.batch/"), "{left}");
        assert!(!left.contains("lull-release-gates"), "{left}");
    }
    run(&["kubectl", "delete", "-f", "-"], &manifests).await?;
    install(&[]).await
}
