//! A new pod's share of a real caller's picks, beside a pod at its full weight.

use anyhow::Result;
use lull_e2e::{
    App, Namespace, merged,
    registries::{Kind, java},
};
use serde_json::{Value, json};

/// The stock caches would need a ramp of many minutes to show more than its ends.
const SHORT_CACHES: [&str; 2] =
    ["--spring.cloud.loadbalancer.cache.ttl=1s", "--eureka.client.registry-fetch-interval-seconds=1"];

const WEIGHTED_BALANCER_OPTION: &str = "--spring.cloud.loadbalancer.configurations=weighted";

async fn assert_new_pod_share_rises(kind: Kind, balancer: &[&str]) -> Result<()> {
    let namespace = Namespace::new("ramp").await?;
    match kind {
        Kind::Eureka => {
            java(&namespace, "registry", "eureka", &["--eureka.server.use-read-only-response-cache=false"], 8761)
                .await?
        }
        Kind::Consul | Kind::Zookeeper | Kind::Nacos => kind.start(&namespace).await?,
    };
    for (name, ramp) in [("old", "1s"), ("new", "60s")] {
        namespace
            .set_policy(name, &merged(kind.policy(), &json!({"registry": {"ramp": ramp, "callerLag": "0s"}})))
            .await?;
    }
    let start = async |name| namespace.ready(&namespace.apply(&App::plain(&[]).policy(name).pod(name)).await?).await;
    let old = start("old").await?;
    let options = [&SHORT_CACHES[..], balancer].concat();
    let caller = java(&namespace, "caller", &format!("caller-{}", kind.name()), &options, 8080).await?;
    let picks_of = async |pod: &Value| {
        let picks: Value = serde_json::from_str(&namespace.call(&caller, 8080, "/picks", None).await?.1)?;
        anyhow::Ok(picks[pod["status"]["podIP"].as_str().unwrap()].as_u64().unwrap_or(0))
    };
    let share = async |pod: &Value, wanted: std::ops::RangeInclusive<u64>| {
        let reached = async || {
            let picks = picks_of(pod).await?;
            anyhow::ensure!(wanted.contains(&picks), "it has {picks}");
            Ok(Some(picks))
        };
        namespace.wait(&format!("{wanted:?} of 1000 picks"), reached).await
    };
    share(&old, 1000..=1000).await?;

    let new = start("new").await?;
    let early = share(&new, 1..=1000).await?;
    assert!(early < 250, "{early}");
    let halfway = share(&new, 300..=400).await?;
    namespace.agent_when(&new, "the ramp's end", |status| status["weightPercent"] == 100).await?;
    let late = share(&new, 493..=550).await?;
    println!("{kind:?}: {early}, {halfway} and {late} of 1000 picks");
    Ok(())
}

#[tokio::test]
async fn under_springs_weighted_balancer_on_consul() -> Result<()> {
    assert_new_pod_share_rises(Kind::Consul, &[WEIGHTED_BALANCER_OPTION]).await
}

#[tokio::test]
async fn under_springs_weighted_balancer_on_eureka() -> Result<()> {
    assert_new_pod_share_rises(Kind::Eureka, &[WEIGHTED_BALANCER_OPTION]).await
}

#[tokio::test]
async fn under_springs_weighted_balancer_on_zookeeper() -> Result<()> {
    // ZooKeeper's own list of instances would take the place of the weighted one.
    assert_new_pod_share_rises(
        Kind::Zookeeper,
        &[WEIGHTED_BALANCER_OPTION, "--spring.cloud.zookeeper.loadbalancer.enabled=false"],
    )
    .await
}

#[tokio::test]
async fn under_nacoss_own_balancer() -> Result<()> {
    assert_new_pod_share_rises(Kind::Nacos, &["--spring.cloud.loadbalancer.nacos.enabled=true"]).await
}
