//! `lull-agent run`: the same agent round a process, with no Kubernetes.

mod app;
mod policy;
mod signals;
mod supervisor;

use crate::{
    agent::{Agent, Home},
    lifecycle::Event,
    pod::{Addressee, PodInfo, USUAL_MEMORY_LIMIT},
    proxy::Proxy,
    runtime::logging::Logging,
    steps::PodAccess,
};
use anyhow::{Context, ensure};
use app::App;
use lull_plan::{Entry, Plan};
use policy::{AppPort, Planned};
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
use supervisor::{AgentLink, Supervisor};
use tokio::sync::oneshot;

/// After this long `docker stop` kills.
const DOCKER_LIMIT: Duration = Duration::from_secs(10);
/// The exit codes that a shell gives for a command that it can't run.
const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
pub struct Run {
    /// A file with a GracefulPolicy. Without one, a container's whole stop fits in Docker's 10 s.
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Which policy, if the file has several.
    #[arg(long, value_name = "NAME", requires = "policy")]
    policy_name: Option<String>,
    /// A port of the app, for a policy that names it or leaves it out. It can be repeated.
    #[arg(long, value_name = "[NAME=]NUMBER", value_parser = parse_port)]
    port: Vec<AppPort>,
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
    #[command(flatten)]
    logging: Logging,
    /// The app, with its arguments.
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn parse_port(text: &str) -> anyhow::Result<AppPort> {
    let (name, number) = match text.split_once('=') {
        Some((name, number)) => (Some(name.into()), number),
        None => (None, text),
    };
    let number: NonZeroU16 = number.parse().context("write a number from 1 to 65535, such as 8080 or http=8080")?;
    Ok(AppPort { name, number: number.get() })
}

impl Run {
    /// Returns the app's exit code.
    pub async fn run(self) -> anyhow::Result<u8> {
        // The handlers come first, because PID 1 ignores a signal that it has no handler for.
        let signals = signals::listen()?;
        let planned = self.plan()?;
        self.logging.start_for_wrapper(planned.as_ref().and_then(|planned| planned.plan.log_level));

        let (inherited_soft, inherited_hard) = Resource::NOFILE.get()?;
        let (agent, proxy) = match planned {
            Some(planned) => {
                advise(&planned);
                let (agent, proxy) = self.start_agent(Arc::new(planned.plan)).await?;
                (Some(agent), proxy)
            }
            None => (None, None),
        };

        // The proxy raises the limit of open files. That breaks a program that uses select(), so
        // the app starts with the limit that the wrapper inherited.
        let (program, arguments) = self.command.split_first().context("no command")?;
        let (raised_soft, raised_hard) = Resource::NOFILE.get()?;
        Resource::NOFILE.set(inherited_soft, inherited_hard)?;
        let started = App::start(program, arguments, self.forking);
        Resource::NOFILE.set(raised_soft, raised_hard)?;

        let code = match started {
            Ok(app) => Supervisor::new(app, signals, agent).run().await,
            Err(error) => {
                eprintln!("lull-agent: can't run {}: {error}", program.display());
                if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { NOT_RUNNABLE }
            }
        };
        if let Some(proxy) = proxy {
            proxy.finish().await;
        }
        Ok(code)
    }

    /// Returns `None` for a policy that is not enabled.
    fn plan(&self) -> anyhow::Result<Option<Planned>> {
        let Some(path) = &self.policy else { return policy::plan(policy::built_in()?, &self.port, self.agent_port) };
        policy::read(path, self.policy_name.as_deref())
            .and_then(|policy| policy::plan(policy, &self.port, self.agent_port))
            .with_context(|| path.display().to_string())
    }

    async fn start_agent(&self, plan: Arc<Plan>) -> anyhow::Result<(AgentLink, Option<Proxy>)> {
        let pod = self.pod_access(&plan)?;
        let orders = pod.orders.take_over();
        let agent = Agent::start(plan.clone(), pod, Home::Host)?;
        let handle = agent.handle();
        let proxy = agent.proxy();
        // The wrapper is its own step runner, so that is there from the start.
        handle.tell(Event::StepRunner { new_start: false }).await;
        let (app_has_ended, ended) = oneshot::channel();
        let task = tokio::spawn(agent.run_until(ended));
        Ok((AgentLink { plan, handle, orders, app_has_ended, task }, proxy))
    }

    fn pod_access(&self, plan: &Plan) -> anyhow::Result<PodAccess> {
        ensure!(
            self.address.is_some() || plan.proxy.is_empty(),
            "spec.proxy needs --address: over loopback every caller would look local to the app"
        );
        let entry = plan.registry.as_ref().and_then(lull_plan::Registry::entry);
        let address = match (self.address, entry) {
            (Some(address), _) => address,
            (None, Some(entry)) => {
                address_facing(entry).context("can't tell which address to register: pass --address")?
            }
            (None, None) => Ipv4Addr::LOCALHOST.into(),
        };
        // This ID is the same after a restart, and never that of another wrapper that runs.
        let instance = format!("{}-{address}-{}", entry.map_or("", |entry| &entry.service), plan.agent_port);
        let info = PodInfo {
            dir: self.dir.clone(),
            instance,
            host_ip: address.to_string(),
            memory_limit: USUAL_MEMORY_LIMIT,
            addressee: Addressee::default(),
        };
        Ok(PodAccess::new(address, info))
    }
}

/// Logs what the user should know of the policy.
fn advise(planned: &Planned) {
    for warning in &planned.warnings {
        tracing::warn!("{warning}");
    }
    let longest_stop = planned.plan.shutdown.longest();
    if longest_stop >= DOCKER_LIMIT {
        let seconds = (longest_stop + lull_crds::MARGIN).as_secs_f64().ceil();
        tracing::info!(
            "a stop can outlast Docker's 10 s: use docker stop -t {seconds}, or TimeoutStopSec={seconds} under systemd"
        );
    }
}

/// This host's address on the route to the registry.
fn address_facing(entry: &Entry) -> anyhow::Result<IpAddr> {
    let first_server = entry.address.split(',').next().unwrap_or_default();
    // ZooKeeper's address has no scheme.
    let url = if first_server.contains("://") { first_server.into() } else { format!("http://{first_server}") };
    let addresses = url::Url::parse(&url)?.socket_addrs(|| None)?;
    let registry = addresses.first().context("the registry has no address")?;

    // Connecting a UDP socket picks the route, and sends nothing.
    let any = if registry.is_ipv4() { IpAddr::from(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind(SocketAddr::new(any, 0))?;
    socket.connect(registry)?;
    Ok(socket.local_addr()?.ip())
}
