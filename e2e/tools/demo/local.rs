//! The demo where no cluster can start: two servers behind a balancer, restarted one after the other.

use crate::{
    balancer::{Backend, balance},
    comparison::{Side, compare},
};
use anyhow::{Context, Result};
use lull_e2e::until;
use lull_plan::Tally;
use std::{
    process::Stdio,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};
use tokio::{
    net::TcpListener,
    process::{Child, Command},
    time::sleep,
};

pub async fn show() -> Result<()> {
    println!("\nTwo servers that exit at once on SIGTERM, behind a balancer that checks them each second.");
    println!("They get 50 requests a second, of 2 s each, from clients that never retry.");
    let mut sides = Vec::new();
    for (title, wrapped) in [("Without Lull", false), ("With Lull", true)] {
        println!("\n{title}");
        sides.push(roll(title, wrapped).await?);
    }
    compare(&sides)
}

async fn roll(title: &'static str, wrapped: bool) -> Result<Side> {
    let mut backends = Vec::new();
    for _ in 0..2 {
        let port = free_port()?;
        backends.push(Backend {
            port,
            health: if wrapped { (free_port()?, "/readyz") } else { (port, "/ready") },
            up: Default::default(),
        });
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/work?ms=2000", listener.local_addr()?);
    tokio::spawn(balance(listener, backends.clone()));
    println!("  starting the servers and the load");
    let mut servers =
        futures::future::try_join_all(backends.iter().map(|backend| Server::start(backend, wrapped))).await?;
    let load = program("lull-agent")?
        .args(["load", "--rate=50", "--seconds=120", &url])
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;

    let mut stops = Vec::new();
    for (index, (server, backend)) in servers.iter_mut().zip(&backends).enumerate() {
        sleep(Duration::from_secs(4)).await;
        println!("  restarting server {}", index + 1);
        let began = Instant::now();
        terminate(&server.0);
        server.0.wait().await?;
        stops.push(began.elapsed());
        until("the balancer to notice", async || Ok((!backend.up.load(Relaxed)).then_some(()))).await?;
        *server = Server::start(backend, wrapped).await?;
    }
    terminate(&load);
    let log = String::from_utf8(load.wait_with_output().await?.stdout)?;
    let Tally { succeeded, failed, .. } = serde_json::from_str(log.lines().last().context("the load said nothing")?)?;
    for server in &mut servers {
        terminate(&server.0);
        server.0.wait().await?;
    }
    Ok(Side { title, succeeded, failed, stops })
}

struct Server(Child);

impl Server {
    async fn start(backend: &Backend, wrapped: bool) -> Result<Self> {
        let mut command = program(if wrapped { "lull-agent" } else { "lull-fixture" })?;
        if wrapped {
            command
                .args(["run", &format!("--agent-port={}", backend.health.0), "--"])
                .arg(program("lull-fixture")?.as_std().get_program());
        }
        let server = Self(
            command
                .args(["serve", "--bind=127.0.0.1", &format!("--port={}", backend.port)])
                .stderr(Stdio::null())
                .spawn()?,
        );
        until("the server", async || Ok(backend.up.load(Relaxed).then_some(()))).await?;
        Ok(server)
    }
}

/// SIGKILL would leave a wrapped server running.
impl Drop for Server {
    fn drop(&mut self) {
        terminate(&self.0);
    }
}

fn terminate(child: &Child) {
    drop(child.id().map(|pid| std::process::Command::new("sh").args(["-c", &format!("kill {pid}")]).status()));
}

fn program(name: &str) -> Result<Command> {
    Ok(Command::new(std::env::current_exe()?.with_file_name(name)))
}

fn free_port() -> Result<u16> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}
