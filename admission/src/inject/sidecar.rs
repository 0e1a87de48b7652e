//! The agent's container.

use super::proxy::agent_ports;
use crate::{
    json::{at, push_unique},
    names::{BRIEF, OUT_OF_SERVICE},
};
use lull_plan::{Plan, names::*};
use lull_resolve::{FACTS_VOLUME, Facts, Injection, VOLUME, check_agent_version};
use serde_json::{Value, json};

const NON_ROOT_UID: u32 = 65532;
const TOKEN_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Adds the agent's container, with the volumes and the pull secrets that it needs.
pub fn add(spec: &mut Value, injection: &Injection, facts: &Facts) {
    // The volume is in memory, because the cluster autoscaler won't move a pod that has a volume on disk.
    let volume = json!({"name": VOLUME, "emptyDir": {"medium": "Memory", "sizeLimit": "8Mi"}});
    push_unique(at(spec, &["volumes"]), "name", volume);

    for name in &facts.chart.settings.agent_pull_secrets {
        push_unique(at(spec, &["imagePullSecrets"]), "name", json!({"name": name}));
    }
    add_container(spec, injection, facts);
}

/// Adds the agent last, so that the pod's own init containers run as they did. An agent that is there
/// already gets only its new variables, since a mesh may have changed the rest.
fn add_container(spec: &mut Value, injection: &Injection, facts: &Facts) {
    let agent = container(spec, injection, facts);
    let mut variables = vec![json!({"name": PLAN_VARIABLE, "value": injection.encoded_plan})];
    variables.push(from_pod(POD_UID_VARIABLE, "metadata.uid"));
    variables.extend(facts.chart.brief_key.iter().map(|key| json!({"name": BRIEF_KEY_VARIABLE, "value": key})));
    if let Some(agent) = find_or_add(at(spec, &["initContainers"]), agent) {
        for new in variables {
            if let Some(variable) = find_or_add(at(agent, &["env"]), new.clone()) {
                *variable = new;
            }
        }
        // A webhook whose types are older than native sidecars drops this field, and the pod would never start.
        *at(agent, &["restartPolicy"]) = json!("Always");
        if injection.was_observed {
            add_probes(agent, &injection.plan);
        }
        // The app's postStart hook runs a file that the agent puts in the shared volume, so the app must wait for that.
        // A startup probe would do, but after a restart some 1.35 kubelets never restart the app of a sidecar that has one.
        if injection.plan.has_step_runner() {
            let command = json!([format!("/{HOOK_FILE}"), "installed", SHARED_DIR]);
            *at(agent, &["lifecycle", "postStart"]) = json!({"exec": {"command": command}});
        }
        // A copy of an old pod brings its agent, which may misread the new plan.
        if agent["image"].as_str().is_some_and(|image| check_agent_version(image).is_err()) {
            *at(agent, &["image"]) = json!(injection.agent_image);
        }
        if !injection.proxied_before.iter().eq(injection.plan.proxied_by_name()) {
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

pub fn from_pod(variable: &str, field: &str) -> Value {
    json!({"name": variable, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": field}}})
}

pub fn http_readiness_probe(plan: &Plan) -> Value {
    readiness_probe("httpGet", &json!({"path": KUBELET_PATH, "port": plan.agent_port}))
}

fn own_readiness_probe(plan: &Plan) -> Value {
    // The kubelet puts the reason for a failure in its Event only for a gRPC probe.
    if plan.has_start_steps() {
        return readiness_probe("grpc", &json!({"port": plan.agent_port}));
    }
    http_readiness_probe(plan)
}

/// The agent's answer never flaps, so one failure counts. The timeout is long because in the pod's start the agent
/// answers only once it is ready, so that the kubelet hears of that at once.
fn readiness_probe(kind: &str, action: &Value) -> Value {
    json!({"periodSeconds": 1, "timeoutSeconds": KUBELET_TIMEOUT.as_secs(), "failureThreshold": 1, kind: action})
}

fn container(spec: &Value, injection: &Injection, facts: &Facts) -> Value {
    let plan = &injection.plan;
    let mut agent = json!({
        "name": AGENT_CONTAINER,
        "image": injection.agent_image,
        "imagePullPolicy": facts.chart.settings.agent_pull_policy,
        "restartPolicy": "Always",
        "env": [
            {"name": PLAN_VARIABLE},
            from_pod(POD_IP_VARIABLE, "status.podIP"),
            from_pod(HOST_IP_VARIABLE, "status.hostIP"),
            from_pod(POD_NAME_VARIABLE, "metadata.name"),
            from_pod(POD_NAMESPACE_VARIABLE, "metadata.namespace"),
        ],
        "ports": agent_ports(plan),
        "lifecycle": {"preStop": {"exec": {"command": [format!("/{HOOK_FILE}"), "pod-ending", SHARED_DIR]}}},
        "resources": injection.resources,
        "securityContext": security_context(spec),
        "volumeMounts": [
            {"name": VOLUME, "mountPath": SHARED_DIR},
            {"name": FACTS_VOLUME, "mountPath": FACTS_DIR, "readOnly": true},
            mount_in_place_of_token(),
        ],
    });
    add_probes(&mut agent, plan);
    // With no limit, the kubelet would give the node's memory.
    if !plan.proxy.is_empty() && injection.resources.limits.contains_key("memory") {
        let limit = json!({"resourceFieldRef": {"resource": "limits.memory"}});
        push_unique(at(&mut agent, &["env"]), "name", json!({"name": MEMORY_LIMIT_VARIABLE, "valueFrom": limit}));
    }
    agent
}

/// An agent that only observes has none. A restart by its liveness probe would make the pod unready too.
fn add_probes(agent: &mut Value, plan: &Plan) {
    if plan.observes {
        return;
    }
    let alive = json!({"path": LIVENESS_PATH, "port": plan.agent_port});
    *at(agent, &["readinessProbe"]) = own_readiness_probe(plan);
    *at(agent, &["livenessProbe"]) =
        json!({"httpGet": alive, "periodSeconds": 20, "timeoutSeconds": 10, "terminationGracePeriodSeconds": 5});
}

/// Kubernetes mounts no API token where something is mounted already.
pub fn mount_in_place_of_token() -> Value {
    json!({"name": VOLUME, "mountPath": TOKEN_DIR, "readOnly": true})
}

/// What the facts volume holds: two of the pod's annotations, and the policy's Secrets.
fn fact_sources(injection: &Injection) -> Value {
    let items = [(OUT_OF_SERVICE_FILE, OUT_OF_SERVICE), (BRIEF_FILE, BRIEF)].map(|(file, annotation)| {
        json!({"path": file, "fieldRef": {"apiVersion": "v1", "fieldPath": format!("metadata.annotations['{annotation}']")}})
    });
    let mut sources = vec![json!({"downwardAPI": {"items": items}})];
    for secret in &injection.secrets {
        sources.push(json!({"secret": {"name": secret.name, "items": [{"key": secret.key, "path": secret.path()}]}}));
    }
    Value::Array(sources)
}

/// A context that passes restricted Pod Security wherever the rest of the pod does. OpenShift would reject a fixed
/// UID, so one is set only if the pod's own is root.
pub fn security_context(spec: &Value) -> Value {
    let of_pod = &spec["securityContext"];
    let mut context = json!({
        "runAsNonRoot": true,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
    });
    if of_pod["runAsUser"] == 0 {
        *at(&mut context, &["runAsUser"]) = json!(NON_ROOT_UID);
    }
    // OpenShift's `anyuid` refuses any profile, so the agent has one only where the pod shows that it may.
    let containers = ["initContainers", "containers"].into_iter().filter_map(|list| spec[list].as_array()).flatten();
    let mut own_containers = containers.filter(|container| container["name"] != AGENT_CONTAINER);
    let may_have_profile = own_containers.any(|container| container["securityContext"]["seccompProfile"].is_object());
    if of_pod["seccompProfile"].is_null() && may_have_profile {
        *at(&mut context, &["seccompProfile"]) = json!({"type": "RuntimeDefault"});
    }
    context
}
