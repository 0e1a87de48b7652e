//! From a policy's file to a plan, by the operator's own rules: the command is a pod of one container.

use anyhow::{Context, bail};
use lull_crds::{GracefulPolicySpec, Port, check_policy, manifest};
use lull_plan::Plan;
use lull_resolve::{Decision, Facts, Policy, resolve};
use serde_json::{Value, json};
use std::{fs::File, path::Path};

/// The whole stop fits in the 10 s after which Docker kills.
pub fn built_in() -> anyhow::Result<Policy> {
    let spec = json!({"shutdown": {"maxWait": "4s", "timeout": "4s", "exitTimeout": "1500ms"}});
    Ok(Policy { name: "built-in".into(), spec: GracefulPolicySpec::parse(&spec)? })
}

pub fn read(path: &Path, wanted: Option<&str>) -> anyhow::Result<Policy> {
    let objects = manifest::read(File::open(path)?)?;
    let name = |policy: &Value| policy["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    let policies: Vec<&Value> = objects.iter().filter(|object| object["kind"] == "GracefulPolicy").collect();
    let mut chosen = policies.iter().filter(|policy| wanted.is_none_or(|wanted| name(policy) == wanted));
    match (chosen.next(), chosen.next()) {
        (Some(policy), None) => Ok(Policy { name: name(policy), spec: check_policy(policy)? }),
        _ if policies.is_empty() => bail!("it holds no GracefulPolicy"),
        _ => bail!(
            "choose one of its policies with --policy-name: {}",
            policies.iter().map(|policy| name(policy)).collect::<Vec<_>>().join(", ")
        ),
    }
}

/// `None` under `enabled: false`. `ports` are the app's, each with any name.
pub fn plan(
    mut policy: Policy,
    ports: &[(Option<String>, u16)],
    agent_port: Option<u16>,
) -> anyhow::Result<Option<Plan>> {
    let mut ports = ports.to_vec();
    // In a pod the proxy needs a port's name, to take it over. Here it only listens.
    for proxy in policy.spec.proxy.iter().flatten() {
        if let Port::Number(number) = proxy.port {
            ports.push((Some(format!("port-{number}")), number));
        }
    }
    let declared: Vec<Value> =
        ports.iter().map(|(name, number)| json!({"name": name, "containerPort": number})).collect();
    let pod = json!({"spec": {"terminationGracePeriodSeconds": 0, "containers": [{"name": "app", "ports": declared}]}});
    policy.spec.container = None;
    let agent = policy.spec.agent.get_or_insert_default();
    agent.port = agent_port.and_then(std::num::NonZeroU16::new).or(agent.port);

    let decision = resolve(&policy, &serde_json::from_value(pod)?, &Facts::default());
    let Decision::Inject(injection) =
        decision.context("it doesn't fit the command, whose ports are those of --port [NAME=]NUMBER")?
    else {
        return Ok(None);
    };
    injection.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    // A policy can't ask for port 0, which has the kernel choose.
    let mut plan = Plan { agent_port: agent_port.unwrap_or(injection.plan.agent_port), ..injection.plan };
    plan.ports.expects_any = plan.ports.expected.is_empty() && plan.ports.required.is_empty();
    // No kubelet will ask.
    plan.containers.iter_mut().for_each(|container| container.delegated = false);
    Ok(Some(plan))
}
