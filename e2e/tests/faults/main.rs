//! Faults of the cluster's own parts and of the operator, one at a time, each in the middle of a drain.
#![cfg(test)]

mod cert_manager;
mod certificates;
mod delivery;
mod dns;
mod managed;
mod starved;
mod upgrades;
mod writes;

use anyhow::Result;
use lull_e2e::{
    App, Namespace,
    cluster::{self, SCRIPT, run},
    faults::{drain_through, missed_during},
    has_condition,
    operator::{self, install, is_injected, kubectl, name},
    until,
};
use serde_json::json;
use std::time::Duration;

/// Afterwards a new pod is injected, gets its gate, and has its drain told.
async fn survives(fault: impl AsyncFnOnce(&Namespace) -> Result<()>) -> Result<()> {
    install(&[]).await?;
    let namespace = drain_through(fault).await?;
    namespace.set_policy("after", &json!({})).await?;
    let pod = namespace.ready(&namespace.apply(&App::plain(&[]).policy("after").pod("after")).await?).await?;
    assert!(is_injected(&pod) && has_condition(&pod, "lull.dev/ready"));
    namespace.end(&pod).await?;
    namespace.policy_when("after", |status| status["lastDrain"]["pod"] == "after").await.map(drop)
}

async fn restart(part: &str) -> Result<()> {
    run(&[SCRIPT, "restart", part], "").await?;
    tokio::time::sleep(Duration::from_secs(4)).await;
    until("the API server", async || kubectl(&["get", "--raw", "/readyz"]).await.map(|_| Some(()))).await
}

async fn restarts() -> Result<Vec<serde_json::Value>> {
    Ok(operator::pods()
        .await?
        .iter()
        .map(|pod| cluster::container_status(pod, "operator")["restartCount"].clone())
        .collect())
}

async fn control_plane_restart(part: &str) -> Result<()> {
    survives(async |_| {
        let before = restarts().await?;
        let outage = async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            restart(part).await?;
            tokio::time::sleep(Duration::from_secs(2)).await;
            Ok(())
        };
        assert_eq!((missed_during(outage).await?, restarts().await?), (0, before));
        Ok(())
    })
    .await
}

#[tokio::test]
async fn an_api_server_restart() -> Result<()> {
    control_plane_restart("apiserver").await
}

#[tokio::test]
async fn an_etcd_restart() -> Result<()> {
    control_plane_restart("etcd").await
}

#[tokio::test]
async fn a_kubelet_restart() -> Result<()> {
    survives(async |_| restart("kubelet").await).await
}

#[tokio::test]
async fn a_containerd_restart() -> Result<()> {
    survives(async |_| restart("containerd").await).await
}

#[tokio::test]
async fn an_expired_watch() -> Result<()> {
    survives(async |namespace| {
        let pods = operator::pods().await?;
        let signal = async |signal: &str| {
            futures::future::try_join_all(pods.iter().map(|pod| cluster::signal_container(pod, "operator", signal)))
                .await
        };
        // An earlier test's faults are in the same log.
        let expiries = async || anyhow::Ok(kubectl(&["logs", name(&pods[0])]).await?.matches("too old").count());
        let before = expiries().await?;
        signal("STOP").await?;
        restart("apiserver").await?;
        namespace.set_secret("later", &json!({})).await?;
        run(&[SCRIPT, "compact"], "").await?;
        signal("CONT").await?;
        until("the watch to expire", async || Ok((expiries().await? > before).then_some(()))).await?;
        operator::scale(2).await
    })
    .await
}

#[tokio::test]
async fn throttling_delays_gates_and_misses_no_pod() -> Result<()> {
    survives(async |namespace| {
        let limited = json!({"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
        let jail = json!({"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "PriorityLevelConfiguration", "metadata": {"name": "jail"}, "spec": {"type": "Limited", "limited": limited}});
        let objects = format!("{jail}{}", operator::flow_schema("jail", "jail", &["*"], &["*"]));
        let errors = async || anyhow::Ok(operator::sum(&operator::metrics().await?, &["lull_api_errors_total"]));
        let before = errors().await?;
        run(&["kubectl", "apply", "-f", "-"], &objects).await?;
        // Even so one call at a time gets through. This one, whose body never ends, takes that place.
        let mut hog = None::<tokio::process::Child>;
        until("a call to be refused", async || {
            if hog.as_mut().is_none_or(|hog| !matches!(hog.try_wait(), Ok(None))) {
                let mut command = tokio::process::Command::new("kubectl");
                command.args(["create", "--as=system:serviceaccount:lull-system:lull-operator", "-f-", "--raw=/apis/events.k8s.io/v1/namespaces/default/events"]);
                tokio::time::sleep(Duration::from_secs(2)).await;
                hog = Some(command.stdin(std::process::Stdio::piped()).kill_on_drop(true).spawn()?);
            }
            Ok((errors().await? > before + 2.0).then_some(()))
        })
        .await?;

        let pod = namespace.apply(&lull_e2e::merged(App::protected(&[]).pod("throttled"), &json!({"metadata": {"labels": null}}))).await?;
        let missed = missed_during(async {
            tokio::time::sleep(Duration::from_secs(15)).await;
            Ok(())
        });
        let missed = missed.await?;
        let refused = errors().await? - before;
        let was_ready = has_condition(&namespace.get("v1", "Pod", "throttled").await?, "Ready");
        drop(hog);
        run(&["kubectl", "delete", "-f", "-"], &objects).await?;
        assert!(missed == 0 && !was_ready && refused < 100.0, "{missed} {was_ready} {refused}");
        namespace.ready(&pod).await.map(drop)
    })
    .await
}

#[tokio::test]
async fn a_leader_that_hangs_is_replaced_and_stands_down_when_it_wakes() -> Result<()> {
    survives(async |_| {
        let old = operator::leader().await?;
        cluster::signal_container(&old, "operator", "STOP").await?;
        until("another leader", async || Ok((name(&operator::leader().await?) != name(&old)).then_some(()))).await?;
        cluster::signal_container(&old, "operator", "CONT").await?;
        until("one leader", async || {
            Ok((operator::sum(&operator::metrics().await?, &["lull_leader"]) == 1.0).then_some(()))
        })
        .await?;
        operator::scale(2).await
    })
    .await
}

#[tokio::test]
async fn a_lease_that_is_deleted() -> Result<()> {
    survives(async |_| {
        kubectl(&["delete", "lease", "lull-operator"]).await?;
        operator::leader().await.map(drop)
    })
    .await
}

#[tokio::test]
async fn a_lease_of_a_dead_holder_whose_clock_was_ahead() -> Result<()> {
    install(&[]).await?;
    operator::scale(0).await?;
    let ahead = "2099-01-01T00:00:00.000000Z";
    let spec = json!({"holderIdentity": "dead", "leaseDurationSeconds": 10, "acquireTime": ahead, "renewTime": ahead});
    kubectl(&["patch", "lease", "lull-operator", "--type=merge", "-p", &json!({"spec": spec}).to_string()]).await?;
    operator::scale(2).await?;
    operator::leader().await?;
    Namespace::new("after-lease").await?.deploy(&App::protected(&[])).await.map(drop)
}

#[tokio::test]
async fn evicting_both_replicas_is_held_to_one_and_misses_no_pod() -> Result<()> {
    survives(async |_| {
        let evict = async {
            let budget =
                async || kubectl(&["get", "pdb", "lull-operator", "-o", "jsonpath={.status.disruptionsAllowed}"]).await;
            until("the budget", async || Ok((budget().await? == "1").then_some(()))).await?;
            let pods = operator::pods().await?;
            cluster::evict(&pods[0], false).await?;
            assert!(cluster::evict(&pods[1], true).await.unwrap_err().to_string().contains("disruption budget"));
            operator::scale(2).await
        };
        assert_eq!(missed_during(evict).await?, 0);
        Ok(())
    })
    .await
}
