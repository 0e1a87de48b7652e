//! The agent as a pod's sidecar: its options, and what it starts.

use crate::{
    agent::Agent,
    facts::Facts,
    files::Files,
    hooks,
    net::{self, Dialer, OwnSockets},
    proxy::Proxy,
    server,
    steps::{Tools, runner::Runner},
};
use anyhow::Context;
use lull_plan::{Plan, names::*};
use std::{net::IpAddr, path::PathBuf, sync::Arc};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

/// Lull's sidecar. The operator adds it to a pod and sets all of this.
#[derive(clap::Parser)]
#[command(name = "lull-agent", version)]
pub struct Options {
    /// The plan, as JSON.
    #[arg(long, env = PLAN_VARIABLE, hide_env_values = true)]
    plan: String,
    /// The address that probes go to.
    #[arg(long, env = POD_IP_VARIABLE)]
    pod_ip: IpAddr,
    /// The node's address.
    #[arg(long, env = HOST_IP_VARIABLE, default_value = "")]
    host_ip: String,
    /// With the namespace, the pod's ID in a registry.
    #[arg(long, env = POD_NAME_VARIABLE, default_value = "")]
    pod_name: String,
    /// The pod's namespace.
    #[arg(long, env = POD_NAMESPACE_VARIABLE, default_value = "")]
    pod_namespace: String,
    /// The volume with the pod's annotation and the policy's Secrets.
    #[arg(long, default_value = FACTS_DIR)]
    facts_dir: PathBuf,
    /// The volume that is shared with the hooks.
    #[arg(long, default_value = SHARED_DIR)]
    shared_dir: PathBuf,
    /// Where the report goes.
    #[arg(long, default_value = "/dev/termination-log")]
    termination_log: PathBuf,
}

impl Options {
    pub async fn run(self) -> anyhow::Result<()> {
        // First, because PID 1 ignores a signal that it has no handler for.
        let mut terminate = signal(SignalKind::terminate())?;
        let files = Files { shared: self.shared_dir, termination_log: self.termination_log };
        // Next, so that the hooks hold even if nothing else works.
        files.install_hook()?;
        let plan = Arc::new(Plan::decode(&self.plan).context("the plan can't be read")?);

        let http = net::listen(plan.agent_port)
            .and_then(TcpListener::from_std)
            .with_context(|| format!("can't listen on port {}: set spec.agent.port", plan.agent_port))?;
        tracing::info!(policy = plan.policy, port = http.local_addr()?.port());
        let hooks = files.listen_for_hooks()?;
        let dialer = Dialer { pod_ip: self.pod_ip, own: OwnSockets::default() };
        let facts = Facts {
            dir: self.facts_dir,
            instance: format!("{}.{}", self.pod_name, self.pod_namespace),
            host_ip: self.host_ip,
        };
        let tools = Tools { dialer, facts, runner: Runner::default() };
        let origin = tokio::time::Instant::now();
        let proxy = Proxy::start(&plan.proxy, &tools.dialer, origin)?;
        let agent = Agent::new(plan.clone(), files, tools.clone(), proxy.clone(), origin);

        tokio::spawn(server::serve(http, tools.dialer.own.clone(), agent.handle.clone()));
        tokio::spawn(hooks::serve(hooks, plan, tools, agent.handle.clone()));
        // The kubelet signals a sidecar once the regular containers have ended, or time is up.
        tokio::select! {
            () = agent.run() => {}
            _ = terminate.recv() => {}
        }
        if let Some(proxy) = proxy {
            proxy.finish().await;
        }
        Ok(())
    }
}
