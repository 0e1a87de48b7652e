//! From a policy's file to a plan, by the operator's own rules: the command is a pod of one container.

use anyhow::{Context, bail};
use lull_crds::{GracefulPolicySpec, Port, check_policy, manifest};
use lull_plan::Plan;
use lull_resolve::{Facts, NotInjected, Policy};
use serde_json::{Value, json};
use std::{fs::File, num::NonZeroU16, path::Path};

/// Stands for one of a container's ports.
#[derive(Clone)]
pub struct AppPort {
    pub name: Option<String>,
    pub number: u16,
}

pub struct Planned {
    pub plan: Plan,
    /// They are not logged at once, because the plan may set the log's level.
    pub warnings: Vec<String>,
}

/// The policy for when there is no file. In a container, its whole stop fits in the 10 s after which Docker kills.
pub fn built_in() -> anyhow::Result<Policy> {
    let for_docker = json!({"shutdown": {"maxWait": "4s", "timeout": "4s", "exitTimeout": "1500ms"}});
    let spec = if is_a_containers_entrypoint() { for_docker } else { json!({}) };
    Ok(Policy { name: "built-in".into(), spec: GracefulPolicySpec::parse(&spec)?, ..Policy::default() })
}

/// `docker run --init` puts a PID 1 of its own before the entrypoint. Under systemd the parent is PID 1 too.
fn is_a_containers_entrypoint() -> bool {
    let is_in_a_container = ["/.dockerenv", "/run/.containerenv"].iter().any(|marker| Path::new(marker).exists());
    std::process::id() == 1 || (is_in_a_container && std::os::unix::process::parent_id() == 1)
}

/// Reads the policy named `wanted`, or else the file's only one.
pub fn read(path: &Path, wanted: Option<&str>) -> anyhow::Result<Policy> {
    let objects = manifest::read(File::open(path)?)?;
    let name = |policy: &Value| policy["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    let policies: Vec<&Value> = objects.iter().filter(|object| object["kind"] == "GracefulPolicy").collect();
    let mut chosen = policies.iter().filter(|policy| wanted.is_none_or(|wanted| name(policy) == wanted));
    match (chosen.next(), chosen.next()) {
        (Some(policy), None) => Ok(Policy { name: name(policy), spec: check_policy(policy)?, ..Policy::default() }),
        _ if policies.is_empty() => bail!("it holds no GracefulPolicy"),
        _ => bail!(
            "choose one of its policies with --policy-name: {}",
            policies.iter().map(|policy| name(policy)).collect::<Vec<_>>().join(", ")
        ),
    }
}

/// Returns `None` for a policy with `enabled: false`.
pub fn plan(mut policy: Policy, ports: &[AppPort], agent_port: Option<u16>) -> anyhow::Result<Option<Planned>> {
    let pod = serde_json::from_value(stand_in_pod(&policy.spec, ports))?;
    policy.spec.container = None;
    if let Some(port) = agent_port.and_then(NonZeroU16::new) {
        policy.spec.agent.get_or_insert_default().port = Some(port);
    }
    let injection = match lull_resolve::injection(&policy, &pod, &Facts::outside_a_cluster()) {
        Err(NotInjected::Skipped(_)) => return Ok(None),
        injection => injection.context("it doesn't fit the command, whose ports are those of --port [NAME=]NUMBER")?,
    };

    let mut plan = injection.plan;
    // The flag may ask for port 0, which has the kernel choose. A policy can't.
    if let Some(port) = agent_port {
        plan.agent_port = port;
    }
    // The proxy takes connections whether or not it can pass them on.
    plan.ports.required.extend(plan.proxy.iter().map(|proxied| proxied.app_port));
    plan.ports.expects_any = plan.ports.expected.is_empty() && plan.ports.required.is_empty();
    // Other programs may share the network.
    plan.ports.counts_datagrams = false;
    plan.ports.shares_network = true;
    Ok(Some(Planned { plan, warnings: injection.warnings }))
}

/// A pod whose one container stands for the command.
fn stand_in_pod(spec: &GracefulPolicySpec, ports: &[AppPort]) -> Value {
    let mut ports = ports.to_vec();
    // In a pod the proxy needs a port's name, to take it over. Here it only listens, so any name will do.
    for proxy in spec.proxy.iter().flatten() {
        if let Port::Number(number) = proxy.port {
            ports.push(AppPort { name: Some(format!("port-{number}")), number });
        }
    }
    let ports: Vec<Value> = ports.iter().map(|port| json!({"name": port.name, "containerPort": port.number})).collect();
    json!({"spec": {"terminationGracePeriodSeconds": 0, "containers": [{"name": "app", "ports": ports}]}})
}
