//! The agent's container.

use super::proxy::agent_ports;
use crate::{
    json::{at, push_unique},
    names::OUT_OF_SERVICE,
};
use lull_plan::{Plan, names::*};
use lull_resolve::{FACTS_VOLUME, Facts, Injection, VOLUME};
use serde_json::{Value, json};

const NON_ROOT_UID: u32 = 65532;
const TOKEN_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Adds the agent last, so that the pod's own init containers run as they did. An agent that is there
/// already gets only the new plan, since a mesh may have changed the rest.
pub fn add(spec: &mut Value, injection: &Injection, facts: &Facts) {
    let agent = container(spec, injection, facts);
    let plan = json!({"name": PLAN_VARIABLE, "value": injection.encoded_plan});
    if let Some(agent) = find_or_add(at(spec, &["initContainers"]), agent) {
        if let Some(variable) = find_or_add(at(agent, &["env"]), plan.clone()) {
            *variable = plan;
        }
        if injection.proxied_before != injection.plan.proxy {
            *at(agent, &["ports"]) = agent_ports(&injection.plan);
        }
    }
    if let Some(volume) = find_or_add(at(spec, &["volumes"]), json!({"name": FACTS_VOLUME})) {
        *at(volume, &["projected", "sources"]) = fact_sources(injection);
    }
}

/// The member of a list that has the same name as `new`. If there is none, `new` is added.
fn find_or_add(list: &mut Value, new: Value) -> Option<&mut Value> {
    let name = new["name"].clone();
    push_unique(list, "name", new);
    list.as_array_mut()?.iter_mut().find(|member| member["name"] == name)
}

/// A readiness probe that asks the agent about a container, or about itself if `container` is `None`.
///
/// One failure counts, because the agent has already applied the app's thresholds. The timeout is long
/// because the agent delays a repeated failure: each one makes an Event, and the kubelet sends few for a pod.
pub fn readiness_probe(plan: &Plan, container: Option<&str>) -> Value {
    let port = plan.agent_port;
    let (kind, handler) = match container {
        // The kubelet puts the reason for a failure in its Event only for a gRPC probe.
        None if plan.has_start_steps() => ("grpc", json!({"port": port})),
        None => ("httpGet", json!({"path": KUBELET_PATH, "port": port})),
        Some(name) => ("httpGet", json!({"path": format!("{KUBELET_PATH}/{name}"), "port": port})),
    };
    json!({"periodSeconds": 1, "timeoutSeconds": KUBELET_TIMEOUT.as_secs(), "failureThreshold": 1, kind: handler})
}

fn container(spec: &Value, injection: &Injection, facts: &Facts) -> Value {
    let plan = &injection.plan;
    let from_pod = |name: &str, field: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": field}}});
    let alive = json!({"path": LIVENESS_PATH, "port": plan.agent_port});
    let mut agent = json!({
        "name": AGENT_CONTAINER,
        "image": facts.settings.agent_image,
        "imagePullPolicy": facts.settings.agent_pull_policy,
        "restartPolicy": "Always",
        "env": [
            {"name": PLAN_VARIABLE},
            from_pod(POD_IP_VARIABLE, "status.podIP"),
            from_pod(HOST_IP_VARIABLE, "status.hostIP"),
            from_pod(POD_NAME_VARIABLE, "metadata.name"),
            from_pod(POD_NAMESPACE_VARIABLE, "metadata.namespace"),
        ],
        "ports": agent_ports(plan),
        "readinessProbe": readiness_probe(plan, None),
        "livenessProbe": {"httpGet": alive, "periodSeconds": 20, "timeoutSeconds": 10, "terminationGracePeriodSeconds": 5},
        "lifecycle": {"preStop": {"exec": {"command": [format!("/{HOOK_FILE}"), "pod-ending", SHARED_DIR]}}},
        "resources": injection.resources,
        "securityContext": security_context(&spec["securityContext"]),
        "volumeMounts": [
            {"name": VOLUME, "mountPath": SHARED_DIR},
            {"name": FACTS_VOLUME, "mountPath": FACTS_DIR, "readOnly": true},
            // Kubernetes mounts no API token where something is mounted already.
            {"name": VOLUME, "mountPath": TOKEN_DIR, "readOnly": true},
        ],
    });
    // The app's postStart hook runs a file that the agent puts in the shared volume, so the app must wait for that.
    if plan.startup.runs_in_container() {
        *at(&mut agent, &["startupProbe"]) =
            json!({"httpGet": alive, "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 120});
    }
    agent
}

/// What the facts volume holds: the out-of-service annotation and the policy's Secrets.
fn fact_sources(injection: &Injection) -> Value {
    let annotation = json!({"apiVersion": "v1", "fieldPath": format!("metadata.annotations['{OUT_OF_SERVICE}']")});
    let mut sources = vec![json!({"downwardAPI": {"items": [{"path": OUT_OF_SERVICE_FILE, "fieldRef": annotation}]}})];
    for secret in &injection.secrets {
        sources.push(json!({"secret": {"name": secret.name, "items": [{"key": secret.key, "path": secret.path()}]}}));
    }
    Value::Array(sources)
}

/// A context that passes restricted Pod Security. OpenShift would reject a fixed UID, so one is set
/// only if the pod's own is root.
fn security_context(of_pod: &Value) -> Value {
    let mut context = json!({
        "runAsNonRoot": true,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
    });
    if of_pod["runAsUser"] == 0 {
        *at(&mut context, &["runAsUser"]) = json!(NON_ROOT_UID);
    }
    if of_pod["seccompProfile"].is_null() {
        *at(&mut context, &["seccompProfile"]) = json!({"type": "RuntimeDefault"});
    }
    context
}
