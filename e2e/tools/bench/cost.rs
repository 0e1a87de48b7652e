//! What Lull costs a pod that is doing nothing.

use crate::target::{Target, median};
use anyhow::Context;
use lull_e2e::{App, Namespace, merged, process::OnNode, registries::Kind};
use lull_plan::names::AGENT_CONTAINER;
use serde_json::json;
use std::time::{Duration, Instant};

const SETTLING: Duration = Duration::from_secs(5);
/// The first half is a sampling window.
const IDLE: Duration = Duration::from_secs(60);
const STARTS: usize = 7;

pub async fn footprint() -> anyhow::Result<Vec<Target>> {
    eprintln!("footprint: idle agents, for {IDLE:?}");
    let (resident, millicores) = measure_idle_agent(&Namespace::new("footprint").await?).await?;
    let mut targets = vec![
        Target::at_most("Idle agent: MiB resident", resident, 6.0),
        Target::at_most("Idle agent: millicores", millicores, 3.0),
    ];
    let kinds = [Kind::Consul, Kind::Eureka, Kind::Zookeeper, Kind::Nacos];
    targets.extend(futures::future::try_join_all(kinds.map(measure_with_registry)).await?);
    Ok(targets)
}

/// TLS, a login and a ramp are the most of the agent's code that a registry can use.
async fn measure_with_registry(kind: Kind) -> anyhow::Result<Target> {
    let namespace = Namespace::new(&kind.name()).await?;
    let (_, policy) = kind.start_guarded(&namespace).await?;
    namespace.set_policy("default", &merged(policy, &json!({"registry": {"callerLag": "0s", "ramp": "10s"}}))).await?;
    let (resident, _) = measure_idle_agent(&namespace).await?;
    Ok(Target::at_most(format!("Idle agent with {kind:?}, TLS and credentials: MiB resident"), resident, 8.0))
}

/// Deploys an app in the namespace, and returns its idle agent's MiB resident and millicores.
async fn measure_idle_agent(namespace: &Namespace) -> anyhow::Result<(f64, f64)> {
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
            // Without this offset, every start would meet the kubelet's one-second loops at the same point.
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
