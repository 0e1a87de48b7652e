//! The proxy beside HAProxy and nginx, on the loopback of the cluster's node. Each has one core to
//! itself in turn, while wrk and the backend share the other.

use crate::{
    loopback::{self, BACKEND, Server, wrk},
    target::{Target, median},
};
use anyhow::ensure;
use std::time::Duration;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const ROUNDS: usize = 5;
const PEERS: [(&str, u16); 3] = [("Lull", 18081), ("HAProxy", 18082), ("nginx", 18083)];
/// Between idle connections, so that they open at about 4,000 a second.
const BATCH: (usize, Duration) = (40, Duration::from_millis(10));

pub async fn measure() -> anyhow::Result<Vec<Target>> {
    let dir = tempfile::tempdir()?;
    let dir = dir.path().display().to_string();
    let extras = std::env::var("LULL_EXTRAS")?;
    let _backend = loopback::nginx(0, &dir, "backend.conf", BACKEND).await?;
    let haproxy = [format!("{extras}/usr/sbin/haproxy"), "-f".into(), loopback::config("haproxy.cfg")];
    let servers = [
        loopback::agent(&dir, Some(PEERS[0].1)).await?,
        Server::start(1, &haproxy, PEERS[1].1).await?,
        loopback::nginx(1, &dir, "nginx.conf", PEERS[2].1).await?,
    ];

    let mut rates = [const { Vec::new() }; 3];
    let mut added = [const { Vec::new() }; 3];
    for round in 0..ROUNDS {
        eprintln!("proxy: round {} of {ROUNDS}", round + 1);
        let direct = wrk(BACKEND, 1, 2).await?.1;
        for (index, ((_, port), server)) in PEERS.iter().zip(&servers).enumerate() {
            let before = server.cpu_seconds()?;
            let requests = wrk(*port, 64, 5).await?.0;
            rates[index].push(requests / (server.cpu_seconds()? - before));
            added[index].push(wrk(*port, 1, 2).await?.1 - direct);
        }
    }
    drop(servers);
    let rates = rates.map(median);
    let added = added.map(median);
    println!("\n| Proxy | Requests per CPU-second | Added p99, µs |\n|---|---|---|");
    for (index, (name, _)) in PEERS.iter().enumerate() {
        println!("| {name} | {:.0} | {:.0} |", rates[index], added[index]);
    }

    let ratio = rates[0] / rates[1].max(rates[2]);
    let mut targets = vec![Target::at_least("Proxy: requests per CPU-second, over the better peer's", ratio, 0.9)];
    for count in [1_000, 10_000] {
        let each = idle_kibibytes(&dir, count).await?;
        targets.push(Target::at_most(format!("Proxy: KiB for each of {count} idle connections"), each, 20.0));
    }
    Ok(targets)
}

/// Each has had one request. It is the peak that counts, since that is what a limit meets.
async fn idle_kibibytes(dir: &str, count: usize) -> anyhow::Result<f64> {
    let agent = loopback::agent(dir, Some(PEERS[0].1)).await?;
    let use_once = async || {
        let mut stream = TcpStream::connect(("127.0.0.1", PEERS[0].1)).await?;
        let mut answer = [0; 512];
        stream.write_all(b"GET / HTTP/1.1\r\nHost: app\r\n\r\n").await?;
        ensure!(stream.read(&mut answer).await? > 0 && answer.starts_with(b"HTTP/1.1 200"), "a request failed");
        Ok(stream)
    };
    let mut open = vec![use_once().await?];
    let before = agent.peak_mebibytes()?;
    for _ in 0..count / BATCH.0 {
        open.extend(futures::future::try_join_all((0..BATCH.0).map(|_| use_once())).await?);
        tokio::time::sleep(BATCH.1).await;
    }
    tokio::time::sleep(Duration::from_secs(5)).await;
    let is_open = |stream: &TcpStream| {
        stream.try_read(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    };
    ensure!(open.iter().all(is_open), "an idle connection was closed");
    Ok((agent.peak_mebibytes()? - before) * 1024.0 / count as f64)
}
