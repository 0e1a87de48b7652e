//! The proxy's speed beside HAProxy and nginx, on the loopback of the cluster's node. Each has one core to
//! itself in turn, while the load and the backend share the other.

use crate::{
    loopback::{self, BACKEND, HTTP2_BACKEND, Server, h2load, local, proxied, wrk, wrk_at},
    target::{Target, median},
};
use std::{net::SocketAddr, path::Path};

const ROUNDS: usize = 30;
/// The target for every load: Lull's requests per CPU-second over those of the better of HAProxy and nginx.
const MIN_RATE_RATIO: f64 = 1.1;
const MAX_P99_RATIO: f64 = 1.0;
const LARGE: &str = "/large";

struct Peer {
    name: &'static str,
    /// The index of the peer's process among the servers.
    server: usize,
    /// The peer's port for each load.
    ports: [u16; 3],
}

const PEERS: [Peer; 4] = [
    Peer { name: "Lull", server: 0, ports: [18081, 18081, 18091] },
    Peer { name: "HAProxy", server: 1, ports: [18082, 18082, 18092] },
    Peer { name: "nginx", server: 2, ports: [18083, 18083, 18093] },
    // The relay reads nothing, so its row shows what the kernel alone costs. No target rests on it.
    Peer { name: "HAProxy as a TCP relay", server: 1, ports: [18084, 18085, 18094] },
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Load {
    Small,
    Large,
    Http2,
}

impl Load {
    pub const ALL: [Self; 3] = [Self::Small, Self::Large, Self::Http2];

    pub fn name(self) -> &'static str {
        match self {
            Self::Small => "13 bytes",
            Self::Large => "1 MB",
            Self::Http2 => "HTTP/2",
        }
    }

    /// Returns the count of requests.
    pub async fn send_to(self, server: SocketAddr) -> anyhow::Result<f64> {
        match self {
            Self::Small => Ok(wrk_at(server, "/", 64, 1).await?.0),
            Self::Large => Ok(wrk_at(server, LARGE, 8, 1).await?.0),
            Self::Http2 => h2load(server, 1).await,
        }
    }
}

pub fn write_large_file(dir: &Path) -> std::io::Result<()> {
    std::fs::write(dir.join(&LARGE[1..]), vec![b'x'; 1_000_000])
}

pub async fn measure() -> anyhow::Result<Vec<Target>> {
    let dir = tempfile::tempdir()?;
    write_large_file(dir.path())?;
    let dir = dir.path().display().to_string();
    let _backend = loopback::nginx(0, &dir, "backend.conf", BACKEND).await?;
    let extras = std::env::var("LULL_EXTRAS")?;
    let haproxy = [format!("{extras}/usr/sbin/haproxy"), "-f".into(), loopback::config("haproxy.cfg")];
    let ports = vec![proxied(BACKEND, PEERS[0].ports[0]), proxied(HTTP2_BACKEND, PEERS[0].ports[2])];
    let servers = [
        loopback::agent_with(&dir, ports).await?,
        Server::start(1, &haproxy, PEERS[1].ports[0]).await?,
        loopback::nginx(1, &dir, "nginx.conf", PEERS[2].ports[0]).await?,
    ];

    let mut rates = PEERS.map(|_| Load::ALL.map(|_| Vec::new()));
    let mut p99s = PEERS.map(|_| Vec::new());
    for round in 0..ROUNDS {
        eprintln!("proxy: round {} of {ROUNDS}", round + 1);
        for load in Load::ALL {
            for (peer, rates) in PEERS.iter().zip(&mut rates) {
                let server = &servers[peer.server];
                let before = server.cpu_seconds()?;
                let requests = load.send_to(local(peer.ports[load as usize])).await?;
                rates[load as usize].push(requests / (server.cpu_seconds()? - before));
            }
        }
        for (peer, p99s) in PEERS.iter().zip(&mut p99s) {
            p99s.push(wrk(peer.ports[0], 64, 1).await?.1);
        }
    }

    println!("\n| Proxy | {} | p99 for 13 bytes, µs |\n|---|---|---|---|---|", Load::ALL.map(Load::name).join(" | "));
    for ((peer, rates), p99s) in PEERS.iter().zip(&rates).zip(&p99s) {
        let cells = Vec::from_iter(rates.iter().chain([p99s]).map(|rounds| format!("{:.0}", median(rounds.clone()))));
        println!("| {} | {} |", peer.name, cells.join(" | "));
    }
    let mut targets = Vec::from(Load::ALL.map(|load| {
        let [lull, haproxy, nginx, _] = rates.each_ref().map(|of_peer| &of_peer[load as usize][..]);
        let what = format!("Proxy, {}: requests per CPU-second, over the better peer's", load.name());
        Target::at_least(what, ratio(lull, haproxy).min(ratio(lull, nginx)), MIN_RATE_RATIO)
    }));
    let [lull, haproxy, nginx, _] = &p99s;
    targets.push(Target::at_most(
        "Proxy: p99 over the better peer's",
        ratio(lull, haproxy).max(ratio(lull, nginx)),
        MAX_P99_RATIO,
    ));
    Ok(targets)
}

/// The machine's speed drifts, so figures are compared only within a round.
pub fn ratio(ones: &[f64], others: &[f64]) -> f64 {
    median(ones.iter().zip(others).map(|(one, other)| one / other).collect())
}
