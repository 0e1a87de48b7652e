//! Argo Rollouts' own CRDs and controller.

use anyhow::{Result, bail, ensure};
use lull_e2e::{
    App, Namespace,
    cluster::{await_crd, neighbour, run},
    merged,
    operator::{is_injected, plugin},
    until,
};
use serde_json::{Value, json};

#[tokio::test]
async fn a_canary_of_an_annotated_rollout_loses_nothing_and_has_one_history() -> Result<()> {
    run(&["kubectl", "apply", "--server-side", "-k", &neighbour("argo/source/manifests/crds")?], "").await?;
    await_crd("rollouts.argoproj.io").await?;
    let controller = [&neighbour("argo/bin/rollouts-controller")?[..], "--leader-elect=false"];
    tokio::select! {
        ended = run(&controller, "") => ended.and_then(|output| bail!("Argo's controller has ended: {}", output.stderr)),
        ended = roll_beside_a_control() => ended,
    }
}

async fn roll_beside_a_control() -> Result<()> {
    let (namespace, control) = (Namespace::new("argo").await?, Namespace::new("argo-control").await?);
    let (with_lull, without) = tokio::try_join!(verify(&namespace, "default"), verify(&control, "none"))?;
    let count =
        |output: &str| output.lines().find(|line| line.contains("requests failed")).unwrap_or_default().to_owned();
    println!("A canary of Argo Rollouts. Lull: {} No hook: {}", count(&with_lull.1), count(&without.1));
    ensure!((with_lull.0, without.0) == (0, 1), "{with_lull:?} {without:?}");
    ensure!(namespace.app_pods().iter().all(is_injected));

    until("both stops in one row", async || {
        let status: Value = serde_json::from_str(&plugin(&["status", "-n", &namespace.name, "-o=json"], "").await?.1)?;
        let row = &status["items"][0];
        Ok((json!([row["workload"], row["protected"], row["stops"], row["lost"]]) == json!(["rollout/app", 2, 2, 0]))
            .then_some(()))
    })
    .await
}

/// Returns the exit code and the output of `kubectl lull verify`, for a Rollout of two pods that exit at once.
async fn verify(namespace: &Namespace, policy: &str) -> Result<(i32, String)> {
    let [deployment, service, _] = App::plain(&[]).policy(policy).with_replicas(2).objects();
    let canary = json!({"rollingUpdate": null, "canary": {"steps": [{"setWeight": 50}, {"pause": {"duration": 3}}]}});
    let rollout = merged(
        deployment,
        &json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "spec": {"strategy": canary}}),
    );
    until("the webhook to take the kind", async || {
        let admitted = namespace.admit(&rollout).await?;
        Ok((admitted["spec"]["template"]["metadata"]["annotations"]["lull.dev/policy"] == policy).then_some(()))
    })
    .await?;
    tokio::try_join!(namespace.apply(&rollout), namespace.apply(&service))?;
    namespace.ready_pods(2).await?;
    let (code, output, errors) =
        plugin(&["verify", "rollout/app", "-n", &namespace.name, "--path=/work?ms=3000", "--yes"], "").await?;
    ensure!(code < 2, "{errors}");
    Ok((code, output))
}
