//! The proxy's speed when its port is redirected, beside its speed when it is called by its own number. Each has a network
//! namespace and a backend of its own, as in a pod, so that the one's rules cost the other nothing.

use crate::{
    loopback::{self, BACKEND, HTTP2_BACKEND, Network, Server, proxied},
    proxy::{Load, ratio, write_large_file},
    target::{Target, median},
};
use lull_plan::ProxiedPort;
use tempfile::TempDir;

const ROUNDS: usize = 40;
const MIN_RATIO: f64 = 0.95;

struct Pod {
    network: Network,
    /// The ports that clients call, for HTTP/1 and for HTTP/2.
    ports: [u16; 2],
    agent: Server,
    _backend: Server,
    _dir: TempDir,
}

impl Pod {
    async fn start(number: u8, redirected: bool) -> anyhow::Result<Self> {
        let network = Network::new(number).await?;
        let dir = tempfile::tempdir()?;
        write_large_file(dir.path())?;
        let path = dir.path().display().to_string();
        let plans = [BACKEND, HTTP2_BACKEND].map(|port| ProxiedPort { redirected, ..proxied(port, port + 1) });
        if redirected {
            let ports = plans.each_ref().map(|port| format!("{}={}", port.app_port, port.listen_port));
            let pod_ips = format!("--pod-ips={}", network.address);
            network.run(&[&loopback::agent_program(), "redirect", &pod_ips, &ports[0], &ports[1]]).await?;
        }
        Ok(Self {
            ports: plans.each_ref().map(|port| if redirected { port.app_port } else { port.listen_port }),
            _backend: network.nginx(0, &path, "backend.conf", BACKEND).await?,
            agent: network.agent(&path, plans.into()).await?,
            network,
            _dir: dir,
        })
    }

    /// Requests for each CPU-second of the agent, and for each second.
    async fn rates(&self, load: Load) -> anyhow::Result<[f64; 2]> {
        let port = self.ports[usize::from(load == Load::Http2)];
        let before = self.agent.cpu_seconds()?;
        let requests = load.send_to((self.network.address, port).into()).await?;
        let cpu_seconds = self.agent.cpu_seconds()? - before;
        anyhow::ensure!(cpu_seconds > 0.05, "the load has gone round the proxy");
        Ok([requests / cpu_seconds, requests])
    }
}

pub async fn measure() -> anyhow::Result<Vec<Target>> {
    let pods = [Pod::start(1, false).await?, Pod::start(2, true).await?];
    let mut targets = Vec::new();
    println!("\n| Load | By name | Redirected | Ratio | Ratio of requests a second |\n|---|---|---|---|---|");
    for load in Load::ALL {
        let mut rounds = [Vec::new(), Vec::new()];
        for round in 0..ROUNDS {
            // Each goes first in every other round.
            for side in [round % 2, 1 - round % 2] {
                rounds[side].push(pods[side].rates(load).await?);
            }
        }
        let column = |index: usize| rounds.each_ref().map(|side| Vec::from_iter(side.iter().map(|rates| rates[index])));
        let [per_cpu, per_second] = [0, 1].map(column).map(|[by_name, redirected]| ratio(&redirected, &by_name));
        let [by_name, redirected] = column(0).map(median);
        println!("| {} | {by_name:.0} | {redirected:.0} | {per_cpu:.2} | {per_second:.2} |", load.name());
        let what = format!("Redirected proxy, {}: requests per CPU-second, over those by name", load.name());
        targets.push(Target::at_least(what, per_cpu, MIN_RATIO));
    }
    Ok(targets)
}
