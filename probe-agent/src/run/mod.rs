//! `lull-agent run`: the same agent round a process, with no Kubernetes.

mod app;
mod policy;
mod supervisor;

use crate::{
    agent::{Agent, Home},
    facts::Facts,
    lifecycle::Event,
    net::{Dialer, OwnSockets},
    steps::{Tools, runner::Runner},
};
use anyhow::{Context, ensure};
use app::App;
use lull_plan::{Entry, Plan};
use rlimit::Resource;
use std::{
    ffi::OsString,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    num::NonZeroU16,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};
use supervisor::{Lull, Supervisor};

/// After this long `docker stop` kills.
const DOCKER_LIMIT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Run {
    /// A file with a GracefulPolicy. Without one, the whole stop fits in Docker's 10 s.
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Which policy, if the file has several.
    #[arg(long, value_name = "NAME", requires = "policy")]
    policy_name: Option<String>,
    /// A port of the app, for a policy that names it or leaves it out. It can be repeated.
    #[arg(long, value_name = "[NAME=]NUMBER", value_parser = parse_port)]
    port: Vec<(Option<String>, u16)>,
    /// The port of /readyz, /livez, /status and /metrics. Default: the policy's, else 5855.
    #[arg(long)]
    agent_port: Option<u16>,
    /// Where callers reach the app. Default: the address that faces the registry, else 127.0.0.1.
    #[arg(long)]
    address: Option<IpAddr>,
    /// Holds each of the policy's Secrets as secrets/NAME/KEY, and may hold out-of-service.
    #[arg(long, default_value = "/etc/lull")]
    dir: PathBuf,
    /// The command starts the server in the background and exits, as `catalina.sh start` does.
    #[arg(long)]
    forking: bool,
    /// The app, with its arguments.
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn parse_port(text: &str) -> anyhow::Result<(Option<String>, u16)> {
    let (name, number) = text.split_once('=').map_or((None, text), |(name, number)| (Some(name.into()), number));
    Ok((name, number.parse::<NonZeroU16>().context("write a number from 1 to 65535, such as 8080 or http=8080")?.get()))
}

impl Run {
    /// Returns the app's exit code.
    pub async fn run(self) -> anyhow::Result<u8> {
        // First, because PID 1 ignores a signal that it has no handler for.
        let signals = supervisor::signals()?;
        let (mut lull, mut proxy, open_files) = (None, None, Resource::NOFILE.get()?);
        if let Some(plan) = self.plan()? {
            let plan = Arc::new(plan);
            if plan.shutdown.longest() >= DOCKER_LIMIT {
                let seconds = (plan.shutdown.longest() + lull_crds::MARGIN).as_secs_f64().ceil();
                tracing::info!(
                    "a stop can outlast Docker's 10 s: use docker stop -t {seconds}, or TimeoutStopSec={seconds} under systemd"
                );
            }
            let tools = self.tools(&plan)?;
            let agent = Agent::start(plan.clone(), tools.clone(), Home::Host)?;
            // Steps beside the app need no helper here.
            agent.handle.tell(Event::Helper { new_start: false }).await;
            (lull, proxy) =
                (Some(Lull { plan, agent: agent.handle.clone(), errands: tools.runner.attach() }), agent.proxy.clone());
            tokio::spawn(agent.run());
        }

        let (program, arguments) = self.command.split_first().context("no command")?;
        // The proxy raises that limit, which breaks a program that uses select().
        let raised = Resource::NOFILE.get()?;
        Resource::NOFILE.set(open_files.0, open_files.1)?;
        let started = App::start(program, arguments, self.forking);
        Resource::NOFILE.set(raised.0, raised.1)?;
        let code = match started {
            Ok(app) => Supervisor { app, signals, lull }.run().await,
            Err(error) => {
                eprintln!("lull-agent: can't run {}: {error}", program.display());
                // As a shell does.
                if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
            }
        };
        if let Some(proxy) = proxy {
            proxy.finish().await;
        }
        Ok(code)
    }

    fn plan(&self) -> anyhow::Result<Option<Plan>> {
        let Some(path) = &self.policy else { return policy::plan(policy::built_in()?, &self.port, self.agent_port) };
        policy::read(path, self.policy_name.as_deref())
            .and_then(|policy| policy::plan(policy, &self.port, self.agent_port))
            .with_context(|| path.display().to_string())
    }

    fn tools(&self, plan: &Plan) -> anyhow::Result<Tools> {
        ensure!(
            self.address.is_some() || plan.proxy.is_empty(),
            "spec.proxy needs --address: over loopback every caller would look local to the app"
        );
        let entry = plan.registry.as_ref().and_then(lull_plan::Registry::entry);
        let address = match (self.address, entry) {
            (Some(address), _) => address,
            (None, Some(entry)) => facing(entry).context("can't tell which address to register: pass --address")?,
            (None, None) => Ipv4Addr::LOCALHOST.into(),
        };
        // The same after a restart, and never that of another wrapper that runs.
        let instance = format!("{}-{address}-{}", entry.map_or("", |entry| &entry.service), plan.agent_port);
        let facts = Facts { dir: self.dir.clone(), instance, host_ip: address.to_string() };
        Ok(Tools { dialer: Dialer { pod_ip: address, own: OwnSockets::default() }, facts, runner: Runner::default() })
    }
}

/// Our address on the route to the registry. Connecting a UDP socket sends nothing.
fn facing(entry: &Entry) -> anyhow::Result<IpAddr> {
    let first = entry.address.split(',').next().unwrap_or_default();
    let url = url::Url::parse(&if first.contains("://") { first.into() } else { format!("http://{first}") })?;
    let registry = *url.socket_addrs(|| None)?.first().context("the registry has no address")?;
    let any = if registry.is_ipv4() { IpAddr::from(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind(SocketAddr::new(any, 0))?;
    socket.connect(registry)?;
    Ok(socket.local_addr()?.ip())
}
