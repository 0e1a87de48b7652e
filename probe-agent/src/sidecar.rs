//! The agent as a pod's sidecar: its options, and what it starts.

use crate::{
    agent::{Agent, Home},
    facts::Facts,
    files::Files,
    hooks,
    net::{Dialer, OwnSockets},
    steps::{Tools, runner::Runner},
};
use anyhow::Context;
use lull_plan::{Plan, names::*};
use std::{net::IpAddr, path::PathBuf, sync::Arc};
use tokio::signal::unix::{SignalKind, signal};

/// The operator sets all of this.
#[derive(clap::Args)]
pub struct Sidecar {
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

impl Sidecar {
    pub async fn run(self) -> anyhow::Result<()> {
        // First, because PID 1 ignores a signal that it has no handler for.
        let mut terminate = signal(SignalKind::terminate())?;
        let files = Files { shared: self.shared_dir, termination_log: self.termination_log };
        // Next, so that the hooks hold even if nothing else works.
        files.install_hook()?;
        let plan = Arc::new(Plan::decode(&self.plan).context("the plan can't be read")?);

        let hooks = files.listen_for_hooks()?;
        let dialer = Dialer { pod_ip: self.pod_ip, own: OwnSockets::default() };
        let facts = Facts {
            dir: self.facts_dir,
            instance: format!("{}.{}", self.pod_name, self.pod_namespace),
            host_ip: self.host_ip,
        };
        let tools = Tools { dialer, facts, runner: Runner::default() };
        let agent = Agent::start(plan.clone(), tools.clone(), Home::Pod(files))?;
        let proxy = agent.proxy.clone();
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
