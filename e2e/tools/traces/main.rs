//! `make traces`: records what the kernel shows of real callers, for the simulator's tests to read.

mod table;

use lull_e2e::{
    App, Load, Namespace, cluster,
    monitors::{self, Monitor},
    process::OnNode,
    stream, subscribers,
};
use lull_fixture::{Connections, Stream};
use serde_json::json;

/// Lists the sockets once a second for 70 s, and follows their closes. Each line begins with its time and its kind.
const RECORDER: &str = r#"
    stamp() { while read -r line; do echo "$(date +%s%3N) $1 $line"; done; }
    timeout 70 stdbuf -oL ss -tinHOE | stamp closed &
    for _ in $(seq 70); do
      now=$(date +%s%3N)
      ss -tinHO state established | sed "s/^/$now open ESTAB /"
      sleep 1
    done
    wait"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let pool = [Stream { connections: Connections::Pooled, ..stream(20.0, 100) }];
    let events = [Stream { connections: Connections::Subscribers(3), ..subscribers() }];
    tokio::try_join!(
        record("prometheus", &[Monitor::Prometheus(15)], &[]),
        record("haproxy", &[Monitor::HaProxy(10), Monitor::HaProxy(2)], &[]),
        record("pool", &[], &pool),
        record("events", &[], &events),
    )?;
    Ok(())
}

async fn record(name: &str, monitors: &[Monitor], streams: &[Stream]) -> anyhow::Result<()> {
    let namespace = Namespace::new(name).await?;
    // With no agent and no probe, every socket is a caller's.
    let pod = namespace.deploy(&App::plain(&[]).with_container(&json!({"readinessProbe": null}))).await?;
    let (_, load) = tokio::try_join!(monitors::start(&namespace, monitors, &pod), Load::start(&namespace, streams))?;
    let app = OnNode::find(&pod, "app").await?;
    let lines = app.in_its_network(&["sh", "-c", RECORDER]).await?;
    load.stop().await?;

    let path = format!("{}/e2e/simulator/tests/traces/{name}.tsv", cluster::REPOSITORY);
    Ok(std::fs::write(path, table::from_ss(&lines)?)?)
}
