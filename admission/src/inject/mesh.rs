//! Gets the kubelet's probes of the agent past a mesh that has injected the pod already.

use super::{
    containers::{container_named, containers},
    sidecar,
};
use crate::json::at;
use lull_plan::{Plan, names::AGENT_CONTAINER};
use lull_resolve::{Injection, Istio, Mesh};
use serde_json::{Value, json};

/// Each kind of probe, with the end of its path at Istio's prober.
const PROBES: [(&str, &str); 2] = [("readinessProbe", "readyz"), ("livenessProbe", "livez")];
/// The agent's liveness probe fails until the mesh's proxy has started, which may be after every image is pulled and every
/// postStart hook has ended. This many failures take a quarter of an hour.
const LIVENESS_FAILURES: u32 = 45;

pub fn let_probes_through(spec: &mut Value, injection: &Injection) {
    let Some(mesh) = &injection.mesh else { return };
    if let Some(agent) = container_named(spec, AGENT_CONTAINER) {
        *at(agent, &["livenessProbe", "failureThreshold"]) = json!(LIVENESS_FAILURES);
    }
    match mesh {
        Mesh::Istio(istio) => send_through_prober(spec, istio, injection.plan.agent_port),
        Mesh::Linkerd => probe_over_http(spec, &injection.plan),
    }
}

fn probe_over_http(spec: &mut Value, plan: &Plan) {
    if let Some(agent) = container_named(spec, AGENT_CONTAINER) {
        *at(agent, &["readinessProbe"]) = sidecar::http_readiness_probe(plan);
    }
}

/// Does what Istio's injector would have to each probe of the agent's port.
fn send_through_prober(spec: &mut Value, istio: &Istio, agent_port: u16) {
    let mut probers = istio.probers.clone();
    for container in containers(spec) {
        let name = container["name"].as_str().unwrap_or_default().to_owned();
        for (field, ending) in PROBES {
            let Some(Value::Object(probe)) = container.get_mut(field) else { continue };
            let asks_agent = |kind: &&str| probe.get(*kind).is_some_and(|action| action["port"] == agent_port);
            let Some(kind) = ["httpGet", "grpc"].into_iter().find(asks_agent) else { continue };
            let action = probe.remove(kind).unwrap_or_default();
            let path = format!("/app-health/{name}/{ending}");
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
