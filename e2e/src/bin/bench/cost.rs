//! What Lull costs a pod that is doing nothing.

use crate::target::{Target, median};
use anyhow::Context;
use lull_e2e::{App, Namespace, process::OnNode};
use lull_plan::names::AGENT_CONTAINER;
use serde_json::json;
use std::time::{Duration, Instant};

const SETTLING: Duration = Duration::from_secs(5);
/// The first half is a sampling window.
const IDLE: Duration = Duration::from_secs(60);
const STARTS: usize = 7;

pub async fn footprint() -> anyhow::Result<[Target; 4]> {
    eprintln!("footprint: idle agents, for {IDLE:?}");
    let [plain, consul, zookeeper] =
        [Namespace::new("footprint").await?, Namespace::new("consul").await?, Namespace::new("zookeeper").await?];
    consul
        .serve("registry", "consul", &json!({"args": ["agent", "-dev", "-client=0.0.0.0", "-bind=127.0.0.1"]}), &[8500])
        .await?;
    zookeeper.serve("registry", "java", &json!({"args": ["@/apps/zookeeper"]}), &[2181]).await?;
    for (namespace, kind, address) in
        [(&consul, "consul", "http://registry:8500"), (&zookeeper, "zookeeper", "registry:2181")]
    {
        namespace
            .set_policy(
                "default",
                &json!({"registry": {kind: {"address": address, "service": "app"}, "callerLag": "0s"}}),
            )
            .await?;
    }
    let ((resident, millicores), with_consul, with_zookeeper) =
        tokio::try_join!(idle(&plain), idle(&consul), idle(&zookeeper))?;
    Ok([
        Target::at_most("Idle agent: MiB resident", resident, 6.0),
        Target::at_most("Idle agent: millicores", millicores, 3.0),
        Target::at_most("Idle agent with Consul: MiB resident", with_consul.0, 8.0),
        Target::at_most("Idle agent with ZooKeeper: MiB resident", with_zookeeper.0, 8.0),
    ])
}

/// Of an agent in this namespace: MiB resident, and millicores.
async fn idle(namespace: &Namespace) -> anyhow::Result<(f64, f64)> {
    let pod = namespace.deploy(&App::protected(&[])).await?;
    let agent = OnNode::find(&pod, AGENT_CONTAINER).await?;
    tokio::time::sleep(SETTLING).await;
    let before = agent.cpu_seconds().await?;
    let began = Instant::now();
    tokio::time::sleep(IDLE).await;
    let millicores = (agent.cpu_seconds().await? - before) * 1000.0 / began.elapsed().as_secs_f64();
    Ok((agent.mebibytes("VmRSS").await?, millicores))
}

pub async fn time_to_ready(boot_seconds: u64) -> anyhow::Result<Target> {
    let namespace = Namespace::new("time-to-ready").await?;
    let boot = format!("--boot-seconds={boot_seconds}");
    let mut without = Vec::new();
    let mut with = Vec::new();
    for start in 0..STARTS {
        for (name, app, times) in
            [("plain", App::plain(&[&boot]), &mut without), ("lull", App::protected(&[&boot]), &mut with)]
        {
            // Or every start would meet the kubelet's one-second loops at the same point.
            tokio::time::sleep(Duration::from_secs(1).mul_f64(start as f64 / STARTS as f64)).await;
            let pod = namespace.ready(&namespace.apply(&app.pod(&format!("{name}-{start}"))).await?).await?;
            times.push(namespace.time_to_ready(&pod).context("the pod was not Ready")?.as_secs_f64());
            namespace.end(&pod).await?;
        }
    }
    eprintln!("time-to-ready: without Lull {without:.2?}, with it {with:.2?}");
    let without = median(without);
    let with = median(with);
    Ok(Target::at_most(
        format!(
            "Seconds added to the time to Ready, for a boot of {boot_seconds} s ({without:.1} without, {with:.1} with)"
        ),
        with - without,
        2.0,
    ))
}
