//! Gets the kubelet's probes of the agent past a mesh that has injected the pod already.

use super::{container_named, containers, sidecar};
use crate::json::at;
use lull_plan::{Plan, names::AGENT_CONTAINER};
use lull_resolve::{Injection, Istio, Mesh};
use serde_json::{Value, json};

/// Each kind of probe, with the end of its path at Istio's prober.
const PROBES: [(&str, &str); 2] = [("readinessProbe", "readyz"), ("livenessProbe", "livez")];

pub fn let_probes_through(spec: &mut Value, injection: &Injection) {
    match &injection.mesh {
        Some(Mesh::Istio(istio)) => send_through_prober(spec, istio, injection.plan.agent_port),
        Some(Mesh::Linkerd) => probe_over_http(spec, &injection.plan),
        None => {}
    }
}

fn probe_over_http(spec: &mut Value, plan: &Plan) {
    if let Some(agent) = container_named(spec, AGENT_CONTAINER) {
        *at(agent, &["readinessProbe"]) = sidecar::http_readiness_probe(plan, None);
    }
}

/// Does to the probes of the agent's port what Istio's injector would have, had it come after Lull.
fn send_through_prober(spec: &mut Value, istio: &Istio, agent_port: u16) {
    let mut probers = istio.probers.clone();
    for container in containers(spec) {
        let name = container["name"].as_str().unwrap_or_default().to_owned();
        for (field, ending) in PROBES {
            let Some(Value::Object(probe)) = container.get_mut(field) else { continue };
            let asks_agent = |kind: &&str| probe.get(*kind).is_some_and(|action| action["port"] == agent_port);
            let Some(kind) = ["httpGet", "grpc"].into_iter().find(asks_agent) else { continue };
            let path = format!("/app-health/{name}/{ending}");
            let action = probe.remove(kind);
            probers.insert(path.clone(), json!({kind: action, "timeoutSeconds": probe.get("timeoutSeconds")}));
            probe.insert("httpGet".into(), json!({"path": path, "port": istio.port}));
        }
    }
    if probers != istio.probers
        && let Some(proxy) = container_named(spec, Istio::PROXY)
    {
        let mut variables = proxy["env"].as_array().cloned().unwrap_or_default();
        variables.retain(|variable| variable["name"] != Istio::PROBERS_VARIABLE);
        variables.push(json!({"name": Istio::PROBERS_VARIABLE, "value": json!(probers).to_string()}));
        *at(proxy, &["env"]) = json!(variables);
    }
}
