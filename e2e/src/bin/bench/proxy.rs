//! The proxy beside HAProxy and nginx, on the loopback of the cluster's node. Each has one core to
//! itself in turn, while wrk and the backend share the other.

use crate::{Target, median, process};
use anyhow::{Context, ensure};
use lull_e2e::{cluster, until};
use lull_plan::{Container, Plan, ProxiedPort};
use std::{fs, process::Stdio, time::Duration};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    process::{Child, Command},
};

const ROUNDS: usize = 5;
const BACKEND: u16 = 18080;
const PEERS: [(&str, u16); 3] = [("Lull", 18081), ("HAProxy", 18082), ("nginx", 18083)];
/// Between idle connections, so that they open at about 4,000 a second.
const BATCH: (usize, Duration) = (40, Duration::from_millis(10));

struct Server(Child);

pub async fn measure() -> anyhow::Result<Vec<Target>> {
    let dir = tempfile::tempdir()?;
    let (dir, extras) = (dir.path().display().to_string(), std::env::var("LULL_EXTRAS")?);
    let config = |name: &str| format!("{}/e2e/apps/peers/{name}", cluster::REPOSITORY);
    let nginx = format!("{extras}/usr/sbin/nginx");
    let nginx = |name: &str| [&nginx, "-e", "stderr", "-p", &dir, "-c", &config(name)].map(String::from);
    let _backend = Server::start(0, &nginx("backend.conf"), BACKEND).await?;
    let servers = [
        start_agent(&dir).await?,
        Server::start(1, &[format!("{extras}/usr/sbin/haproxy"), "-f".into(), config("haproxy.cfg")], PEERS[1].1)
            .await?,
        Server::start(1, &nginx("nginx.conf"), PEERS[2].1).await?,
    ];

    let (mut rates, mut added) = ([const { Vec::new() }; 3], [const { Vec::new() }; 3]);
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
    let (rates, added) = (rates.map(median), added.map(median));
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

async fn start_agent(dir: &str) -> anyhow::Result<Server> {
    let plan = Plan {
        app: "app".into(),
        containers: vec![Container { name: "app".into(), ..Container::default() }],
        ports: lull_plan::Ports { only: Some([BACKEND].into()), ..Default::default() },
        proxy: vec![ProxiedPort { app_port: BACKEND, listen_port: PEERS[0].1, ..ProxiedPort::default() }],
        ..Plan::default()
    };
    let agent = format!("{}/target/roots/lull-agent/lull-agent", cluster::REPOSITORY);
    let command = [&agent, "--plan", &plan.encode()?, "--pod-ip", "127.0.0.1", "--shared-dir", dir];
    Server::start(1, &command.map(String::from), PEERS[0].1).await
}

/// Each has had one request. It is the peak that counts, since that is what a limit meets.
async fn idle_kibibytes(dir: &str, count: usize) -> anyhow::Result<f64> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    let agent = start_agent(dir).await?;
    let use_once = async || {
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", PEERS[0].1)).await?, [0; 512]);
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

/// Returns the count of requests, and their p99 in microseconds.
async fn wrk(port: u16, connections: u32, seconds: u32) -> anyhow::Result<(f64, f64)> {
    let wrk = format!("{}/usr/bin/wrk", std::env::var("LULL_EXTRAS")?);
    let options = ["--latency".into(), "-t1".into(), format!("-c{connections}"), format!("-d{seconds}")];
    let output = on_core(0, &[wrk])?.args(options).arg(format!("http://127.0.0.1:{port}/")).output().await?;
    let text = String::from_utf8(output.stdout)?;
    ensure!(output.status.success() && !text.contains("errors") && !text.contains("Non-2xx"), "{text}");
    let word = |line: &str, index: usize| {
        let found = text.lines().find(|present| present.contains(line)).and_then(|it| it.split_whitespace().nth(index));
        found.with_context(|| format!("no {line} in {text}"))
    };
    Ok((word("requests in", 0)?.parse()?, humantime::parse_duration(word(" 99%", 1)?)?.as_secs_f64() * 1e6))
}

fn on_core(core: u8, command: &[String]) -> anyhow::Result<Command> {
    let libraries = format!("{}/usr/lib/{}-linux-gnu", std::env::var("LULL_EXTRAS")?, std::env::consts::ARCH);
    let mut pinned = Command::new("taskset");
    pinned.args(["-c", &core.to_string()]).args(command).env("LD_LIBRARY_PATH", libraries).kill_on_drop(true);
    Ok(pinned)
}

impl Server {
    async fn start(core: u8, command: &[String], port: u16) -> anyhow::Result<Self> {
        let listens = async || TcpStream::connect(("127.0.0.1", port)).await.is_ok();
        until("the port to be free", async || Ok((!listens().await).then_some(()))).await?;
        let child = on_core(core, command)?.stdout(Stdio::null()).spawn()?;
        until(&command[0], async || Ok(listens().await.then_some(()))).await?;
        Ok(Self(child))
    }

    fn proc(&self) -> anyhow::Result<String> {
        Ok(format!("/proc/{}", self.0.id().context("it has ended")?))
    }

    fn cpu_seconds(&self) -> anyhow::Result<f64> {
        let threads = fs::read_dir(format!("{}/task", self.proc()?))?;
        threads.map(|thread| Ok(process::cpu_seconds(&fs::read_to_string(thread?.path().join("schedstat"))?))).sum()
    }

    fn peak_mebibytes(&self) -> anyhow::Result<f64> {
        process::mebibytes(&fs::read_to_string(format!("{}/status", self.proc()?))?, "VmHWM")
    }
}
