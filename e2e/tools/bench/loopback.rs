//! Servers and wrk on the loopback of the cluster's node, or in a network namespace beside it, each pinned to a core.

use anyhow::{Context, ensure};
use lull_e2e::{cluster::REPOSITORY, process, until};
use lull_plan::{Container, Limits, Plan, Ports, ProxiedPort, Shutdown};
use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    process::Stdio,
    time::Duration,
};
use tokio::{
    net::TcpStream,
    process::{Child, Command},
};

pub const BACKEND: u16 = 18080;
pub const HTTP2_BACKEND: u16 = 18090;
const AGENT_PORT: u16 = 18079;

pub struct Server(Child);

/// A network namespace, with a link to the node's.
pub struct Network {
    pub address: Ipv4Addr,
    /// The namespace lasts as long as this process. `None` stands for the node's own.
    holder: Option<Child>,
}

pub fn local(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

pub fn agent_program() -> String {
    std::env::var("LULL_AGENT").unwrap_or(format!("{REPOSITORY}/target/roots/lull-agent/lull-agent"))
}

pub fn config(name: &str) -> String {
    format!("{REPOSITORY}/e2e/apps/peers/{name}")
}

pub async fn nginx(core: u8, dir: &str, name: &str, port: u16) -> anyhow::Result<Server> {
    Network::LOOPBACK.nginx(core, dir, name, port).await
}

/// The backend's agent, on core 1, with a proxy on `listen_port` if there is one. A stop goes straight to its drain.
/// `LULL_AGENT` names another program to measure, such as an earlier release's.
pub async fn agent(dir: &str, listen_port: Option<u16>) -> anyhow::Result<Server> {
    agent_with(dir, Vec::from_iter(listen_port.map(|listen_port| proxied(BACKEND, listen_port)))).await
}

pub fn proxied(app_port: u16, listen_port: u16) -> ProxiedPort {
    ProxiedPort { app_port, listen_port, ..ProxiedPort::default() }
}

pub async fn agent_with(dir: &str, proxy: Vec<ProxiedPort>) -> anyhow::Result<Server> {
    Network::LOOPBACK.agent(dir, proxy).await
}

impl Network {
    const LOOPBACK: Self = Self { address: Ipv4Addr::LOCALHOST, holder: None };

    pub async fn new(number: u8) -> anyhow::Result<Self> {
        let holder = Command::new("unshare").args(["--net", "sleep", "3600"]).kill_on_drop(true).spawn()?;
        let pid = holder.id().context("it has ended")?;
        let is_apart =
            async || Ok(fs::read_link(format!("/proc/{pid}/ns/net"))? != fs::read_link("/proc/self/ns/net")?);
        until("the namespace", async || is_apart().await.map(|is_apart: bool| is_apart.then_some(()))).await?;
        let network = Self { address: Ipv4Addr::new(10, 201, number, 2), holder: Some(holder) };
        let (link, gateway) = (format!("bench{number}"), Ipv4Addr::new(10, 201, number, 1));
        let outside = format!(
            "ip link add name {link} up type veth peer name eth0 netns {pid}; ip address add {gateway}/24 dev {link}"
        );
        Self::LOOPBACK.run(&["sh", "-ec", &outside]).await?;
        let inside = format!("ip link set lo up; ip link set eth0 up; ip address add {}/24 dev eth0", network.address);
        network.run(&["sh", "-ec", &inside]).await?;
        Ok(network)
    }

    pub async fn run(&self, command: &[&str]) -> anyhow::Result<()> {
        let command = self.entered(command);
        lull_e2e::cluster::run(&Vec::from_iter(command.iter().map(String::as_str)), "").await.map(drop)
    }

    fn entered(&self, command: &[&str]) -> Vec<String> {
        let enter =
            self.holder.as_ref().and_then(Child::id).map(|pid| ["nsenter".into(), format!("--net=/proc/{pid}/ns/net")]);
        enter.into_iter().flatten().chain(command.iter().map(ToString::to_string)).collect()
    }

    pub async fn nginx(&self, core: u8, dir: &str, name: &str, port: u16) -> anyhow::Result<Server> {
        let nginx = format!("{}/usr/sbin/nginx", std::env::var("LULL_EXTRAS")?);
        let settings = format!("{dir}/{name}");
        fs::write(&settings, fs::read_to_string(config(name))?.replace("127.0.0.1", &self.address.to_string()))?;
        let command = self.entered(&[&nginx, "-e", "stderr", "-p", dir, "-c", &settings]);
        Server::start_at(core, &command, (self.address, port).into()).await
    }

    pub async fn agent(&self, dir: &str, proxy: Vec<ProxiedPort>) -> anyhow::Result<Server> {
        let first_port = proxy.first().map_or(AGENT_PORT, |port| port.listen_port);
        let limits = Limits { timeout: Duration::from_secs(60), ..Limits::default() };
        let plan = Plan {
            shutdown: Shutdown { limits, restart_limits: limits, ..Shutdown::default() },
            app: "app".into(),
            agent_port: AGENT_PORT,
            containers: vec![Container { name: "app".into(), ..Container::default() }],
            ports: Ports { only: Some([BACKEND].into()), ..Ports::default() },
            proxy,
            ..Plan::default()
        };
        // An agent that finds a saved state takes itself for one that has restarted.
        drop(fs::remove_file(format!("{dir}/state.json")));
        let report = format!("{dir}/report");
        let command = [
            &*agent_program(),
            "--plan",
            &plan.encode()?,
            "--pod-ip",
            &self.address.to_string(),
            "--shared-dir",
            dir,
            "--facts-dir",
            dir,
            "--termination-log",
            &report,
        ];
        Server::start_at(1, &self.entered(&command), (self.address, first_port).into()).await
    }
}

/// Returns the count of requests, and their p99 in microseconds.
pub async fn wrk(port: u16, connections: u32, seconds: u32) -> anyhow::Result<(f64, f64)> {
    run_wrk(local(port), "/", connections, seconds, &[]).await
}

/// Like `wrk`, for another server or path.
pub async fn wrk_at(server: SocketAddr, path: &str, connections: u32, seconds: u32) -> anyhow::Result<(f64, f64)> {
    run_wrk(server, path, connections, seconds, &[]).await
}

/// Sends over 8 cleartext HTTP/2 connections with 8 streams each, and returns the count of requests.
pub async fn h2load(server: SocketAddr, seconds: u32) -> anyhow::Result<f64> {
    let h2load = format!("{}/usr/bin/h2load", std::env::var("LULL_EXTRAS")?);
    let options = ["-c8".into(), "-m8".into(), format!("-D{seconds}"), format!("http://{server}/")];
    let text = String::from_utf8(on_core(0, &[h2load])?.args(options).output().await?.stdout)?;
    let (before, _) = text.split_once(" succeeded, 0 failed, 0 errored").context(text.clone())?;
    let count = before.rsplit(' ').next().unwrap_or_default().parse()?;
    ensure!(count > 0.0, "{text}");
    Ok(count)
}

/// Like `wrk`, with a new connection for each request.
pub async fn wrk_on_new_connections(port: u16, connections: u32, seconds: u32) -> anyhow::Result<(f64, f64)> {
    run_wrk(local(port), "/", connections, seconds, &["--header", "Connection: close"]).await
}

async fn run_wrk(
    server: SocketAddr,
    path: &str,
    connections: u32,
    seconds: u32,
    more: &[&str],
) -> anyhow::Result<(f64, f64)> {
    let wrk = format!("{}/usr/bin/wrk", std::env::var("LULL_EXTRAS")?);
    let options =
        ["--latency".into(), "-t1".into(), format!("-c{connections}"), format!("-d{seconds}"), "--timeout=30".into()];
    let output = on_core(0, &[wrk])?.args(options).args(more).arg(format!("http://{server}{path}")).output().await?;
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
    pub async fn start(core: u8, command: &[String], port: u16) -> anyhow::Result<Self> {
        Self::start_at(core, command, local(port)).await
    }

    async fn start_at(core: u8, command: &[String], address: SocketAddr) -> anyhow::Result<Self> {
        let listens = async || TcpStream::connect(address).await.is_ok();
        until("the port to be free", async || Ok((!listens().await).then_some(()))).await?;
        let child = on_core(core, command)?.stdout(Stdio::null()).spawn()?;
        until(&command[0], async || Ok(listens().await.then_some(()))).await?;
        Ok(Self(child))
    }

    fn proc(&self) -> anyhow::Result<String> {
        Ok(format!("/proc/{}", self.0.id().context("it has ended")?))
    }

    pub fn cpu_seconds(&self) -> anyhow::Result<f64> {
        let threads = fs::read_dir(format!("{}/task", self.proc()?))?;
        threads.map(|thread| Ok(process::cpu_seconds(&fs::read_to_string(thread?.path().join("schedstat"))?))).sum()
    }

    /// nginx makes one for each response.
    pub fn writes(&self) -> anyhow::Result<f64> {
        let counts = fs::read_to_string(format!("{}/io", self.proc()?))?;
        Ok(counts.lines().find_map(|line| line.strip_prefix("syscw: ")).context("no syscw")?.parse()?)
    }

    pub async fn signal(&self, name: &str) -> anyhow::Result<()> {
        let pid = self.0.id().context("it has ended")?.to_string();
        lull_e2e::cluster::run(&["kill", "-s", name, &pid], "").await.map(drop)
    }

    pub fn peak_mebibytes(&self) -> anyhow::Result<f64> {
        process::mebibytes(&fs::read_to_string(format!("{}/status", self.proc()?))?, "VmHWM")
    }
}
