//! The agent as a pod's sidecar: its options, and what it starts.

use crate::{
    agent::{Agent, Home},
    pod::{Addressee, Files, PodInfo, USUAL_MEMORY_LIMIT},
    runtime::logging::Logging,
    steps::PodAccess,
};
use anyhow::Context;
use lull_plan::{Plan, names::*};
use std::{net::IpAddr, path::PathBuf, sync::Arc};
use tokio::signal::unix::{SignalKind, signal};

/// The operator sets all of these options.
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
    /// The pod's UID, which a brief must name.
    #[arg(long, env = POD_UID_VARIABLE, default_value = "")]
    pod_uid: String,
    /// The public key with which the operator signs briefs, in Base64.
    #[arg(long, env = BRIEF_KEY_VARIABLE, default_value = "")]
    brief_key: String,
    /// The container's memory limit in bytes, within which the proxy keeps.
    #[arg(long, env = MEMORY_LIMIT_VARIABLE, default_value_t = USUAL_MEMORY_LIMIT)]
    memory_limit: usize,
    /// The volume with the pod's annotations and the policy's Secrets.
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
    pub async fn run(self, logging: Logging) -> anyhow::Result<()> {
        // The handler comes first, because PID 1 ignores a signal that it has no handler for.
        let mut terminate = signal(SignalKind::terminate())?;
        // The hook comes next, so that it holds the containers even if nothing else works.
        let files = Files { shared: self.shared_dir, termination_log: self.termination_log };
        files.install_hook()?;
        let plan = Plan::decode(&self.plan).context("the plan can't be read")?;
        logging.start_for_sidecar(plan.log_level);

        let info = PodInfo {
            dir: self.facts_dir,
            instance: format!("{}.{}", self.pod_name, self.pod_namespace),
            host_ip: self.host_ip,
            memory_limit: self.memory_limit,
            addressee: Addressee { pod_uid: self.pod_uid, operator_key: self.brief_key },
        };
        let observes = plan.observes;
        let agent = match Agent::start(Arc::new(plan), PodAccess::new(self.pod_ip, info), Home::Pod(files)) {
            // A pod is unready while one of its sidecars is down.
            Err(error) if observes => {
                tracing::error!("this pod's stop will not be observed: {error:#}");
                terminate.recv().await;
                return Ok(());
            }
            started => started?,
        };
        let proxy = agent.proxy();
        // The kubelet signals a sidecar once the regular containers have ended, or time is up.
        agent.run_until(terminate.recv()).await;
        if let Some(proxy) = proxy {
            proxy.finish().await;
        }
        Ok(())
    }
}
