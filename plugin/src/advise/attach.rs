//! Watches a pod that has no agent, through an ephemeral container that runs `lull-agent look`.

use super::advice::plan_for;
use crate::{
    connection::Cluster,
    workload::{items, text},
};
use anyhow::{Context, bail};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    api::{LogParams, Patch, PatchParams},
};
use lull_admission::inject::security_context;
use lull_crds::GracefulPolicySpec;
use lull_plan::{Observation, Plan};
use lull_resolve::Facts;
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::{sleep, timeout};

/// For the pull of the image, on top of the watch itself.
const START_LIMIT: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_secs(1);
const LARGEST_LOG: i64 = 1024 * 1024;

pub async fn observe(
    cluster: &Cluster,
    pod: &Value,
    image: &str,
    length: Duration,
    facts: &Facts,
) -> anyhow::Result<Observation> {
    let pods = Api::<Pod>::namespaced(cluster.client.clone(), text(&pod["metadata"]["namespace"]));
    let pod_name = text(&pod["metadata"]["name"]);
    let container = container(pod, image, length, facts)?;
    let name = text(&container["name"]);
    // With the UID, the patch fails on a later pod of the same name, which nobody was asked about.
    let patch = json!({"metadata": {"uid": pod["metadata"]["uid"]}, "spec": {"ephemeralContainers": [container]}});
    let (params, patch) = (PatchParams::default(), Patch::Strategic(patch));
    cluster.call(pods.patch_ephemeral_containers(pod_name, &params, &patch)).await.context("attaching the agent")?;

    let ended = timeout(length + START_LIMIT, wait_for_end(cluster, &pods, pod_name, name)).await;
    ended.with_context(|| format!("the container {name} has not ended in time"))??;
    let params = LogParams { container: Some(name.into()), limit_bytes: Some(LARGEST_LOG), ..LogParams::default() };
    let log = cluster.call(pods.logs(pod_name, &params)).await.context("reading the agent's log")?;
    Observation::decode(log.trim()).ok().with_context(|| {
        format!(
            "{image} could not watch; it must be of release 0.2.0 or later: {}",
            log.lines().next().unwrap_or_default()
        )
    })
}

fn container(pod: &Value, image: &str, length: Duration, facts: &Facts) -> anyhow::Result<Value> {
    // An ephemeral container is never removed, so each needs a new name.
    let name = format!("lull-advise-{}", items(&pod["spec"]["ephemeralContainers"]).len() + 1);
    let plan = plan_to_look(plan_for(pod, &GracefulPolicySpec::default(), facts)?, length);
    Ok(json!({
        "name": name,
        "image": image,
        "imagePullPolicy": facts.chart.settings.agent_pull_policy,
        // The sidecar's own variables would make the agent ask for the rest of a sidecar's options.
        "args": ["look", format!("--seconds={}", length.as_secs()), "--host-ip=$(NODE_IP)", format!("--plan={}", plan.encode()?)],
        "env": [{"name": "NODE_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}],
        "securityContext": security_context(&pod["spec"]),
    }))
}

/// Keeps what tells callers apart.
fn plan_to_look(plan: Plan, length: Duration) -> Plan {
    let Plan { app, ports, callers, containers, .. } = plan;
    let mut plan = Plan { app, ports, callers, containers, ..Plan::default() };
    // A stream counts as endless after three timeouts, which must come within the watch.
    plan.shutdown.limits.timeout = length / 4;
    plan
}

async fn wait_for_end(cluster: &Cluster, pods: &Api<Pod>, pod: &str, container: &str) -> anyhow::Result<()> {
    loop {
        sleep(PAUSE).await;
        let status = json!(cluster.call(pods.get(pod)).await?.status);
        let own = items(&status["ephemeralContainerStatuses"]).iter().find(|status| status["name"] == container);
        let state = own.map_or(&Value::Null, |own| &own["state"]);
        if state["terminated"].is_object() {
            return Ok(());
        }
        match state["waiting"]["reason"].as_str() {
            None | Some("ContainerCreating" | "PodInitializing") => {}
            Some(reason) => bail!("the agent can't start: {reason}: {}", text(&state["waiting"]["message"])),
        }
    }
}
