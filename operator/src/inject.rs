//! Turns a decision into a JSON patch of the pod.

use crate::{
    json::{at, push_unique, remove},
    names::{INJECTED, SKIPPED},
    resolve::{Decision, Facts, Injection, VOLUME},
};
use json_patch::Patch;
use lull_plan::{
    Container, OwnHook, Plan,
    names::{AGENT_CONTAINER, HOOK_FILE, KUBELET_PATH, LIVENESS_PATH, PLAN_VARIABLE, POD_IP_VARIABLE, SHARED_DIR},
};
use serde_json::{Value, json};
use std::time::Duration;

const NON_ROOT_UID: u32 = 65532;
const TOKEN_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// How much longer than the agent's own limits the hook waits for an agent that hangs.
const HOOK_SLACK: Duration = Duration::from_secs(3);

pub(crate) fn hook_path() -> String {
    format!("{SHARED_DIR}/{HOOK_FILE}")
}

pub fn inject(pod: &Value, decision: &Decision, facts: &Facts) -> Patch {
    let mut patched = pod.clone();
    match decision {
        Decision::Skip(reason) => *at(&mut patched, &["metadata", "annotations", SKIPPED]) = json!(reason),
        Decision::Inject(injection) => {
            remove(patched.pointer_mut("/metadata/annotations"), SKIPPED);
            *at(&mut patched, &["metadata", "labels", INJECTED]) = json!("true");
            inject_spec(at(&mut patched, &["spec"]), injection, facts);
        }
    }
    json_patch::diff(pod, &patched)
}

fn inject_spec(spec: &mut Value, injection: &Injection, facts: &Facts) {
    let grace = at(spec, &["terminationGracePeriodSeconds"]);
    *grace = json!(whole_seconds(injection.grace).max(grace.as_u64().unwrap_or(0)));
    for gate in &injection.gates {
        push_unique(at(spec, &["readinessGates"]), "conditionType", json!({"conditionType": gate}));
    }
    // In memory, because the cluster autoscaler won't move a pod that has a volume on disk.
    let volume = json!({"name": VOLUME, "emptyDir": {"medium": "Memory", "sizeLimit": "8Mi"}});
    push_unique(at(spec, &["volumes"]), "name", volume);

    // Last, so that the pod's own init containers run as they did.
    let agent = agent(spec, injection, facts);
    push_unique(at(spec, &["initContainers"]), "name", agent);

    for list in ["initContainers", "containers"] {
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            if container["name"] == AGENT_CONTAINER {
                update_plan(container, injection);
            } else if let Some(planned) = container["name"].as_str().and_then(|name| injection.plan.container(name)) {
                inject_container(container, planned, injection);
            }
        }
    }
}

fn update_plan(agent: &mut Value, injection: &Injection) {
    let variables = at(agent, &["env"]).as_array_mut().into_iter().flatten();
    for variable in variables.filter(|variable| variable["name"] == PLAN_VARIABLE) {
        *at(variable, &["value"]) = json!(injection.encoded_plan);
    }
}

fn inject_container(container: &mut Value, planned: &Container, injection: &Injection) {
    if !planned.sidecar {
        *at(container, &["lifecycle", "preStop"]) =
            json!({"exec": {"command": hook_command(planned, &injection.plan)}});
        push_unique(
            at(container, &["volumeMounts"]),
            "name",
            json!({"name": VOLUME, "mountPath": SHARED_DIR, "readOnly": true}),
        );
    }
    if planned.delegated && injection.adopted.contains(&planned.name) {
        let mut probe = ask_agent(&injection.plan, &format!("{KUBELET_PATH}/{}", planned.name));
        // Only the kubelet knows when the container started.
        if let Some(delay) = container["readinessProbe"].get("initialDelaySeconds") {
            *at(&mut probe, &["initialDelaySeconds"]) = delay.clone();
        }
        *at(container, &["readinessProbe"]) = probe;
    }
    // Or a hung app would sit out the pod's whole, longer grace period before each restart.
    for probe in ["livenessProbe", "startupProbe"] {
        if let Some(Value::Object(probe)) = container.get_mut(probe) {
            probe.entry("terminationGracePeriodSeconds").or_insert(json!(whole_seconds(injection.restart_grace)));
        }
    }
}

fn hook_command(container: &Container, plan: &Plan) -> Vec<String> {
    let limits = plan.shutdown.limits;
    let first = plan.shutdown.own_hooks_first;
    // The agent makes an `httpGet` hook's request, and holds ours meanwhile.
    let calls_last = !first && matches!(container.own_hook, Some(OwnHook::HttpGet(_)));
    let longest = limits.hold() + HOOK_SLACK + if calls_last { plan.own_grace } else { Duration::ZERO };
    let mut command = vec![
        hook_path(),
        "hold".into(),
        container.name.clone(),
        format!("{}ms", limits.max_wait.as_millis()),
        format!("{}ms", longest.as_millis()),
    ];
    if let Some(OwnHook::Exec(own)) = &container.own_hook {
        command.push(if first { "--before" } else { "--after" }.into());
        command.extend(own.iter().cloned());
    }
    command
}

/// The agent has applied the app's thresholds already. The timeout is for a starved node.
fn ask_agent(plan: &Plan, path: &str) -> Value {
    json!({"httpGet": {"path": path, "port": plan.agent_port}, "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 1})
}

fn agent(spec: &Value, injection: &Injection, facts: &Facts) -> Value {
    let port = injection.plan.agent_port;
    json!({
        "name": AGENT_CONTAINER,
        "image": facts.agent_image,
        "imagePullPolicy": facts.agent_pull_policy,
        "restartPolicy": "Always",
        "env": [
            {"name": PLAN_VARIABLE, "value": injection.encoded_plan},
            {"name": POD_IP_VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
        ],
        "ports": [{"name": AGENT_CONTAINER, "containerPort": port}],
        "readinessProbe": ask_agent(&injection.plan, KUBELET_PATH),
        "livenessProbe": {"httpGet": {"path": LIVENESS_PATH, "port": port}, "periodSeconds": 20, "timeoutSeconds": 10, "terminationGracePeriodSeconds": 5},
        "lifecycle": {"preStop": {"exec": {"command": [format!("/{HOOK_FILE}"), "pod-ending", SHARED_DIR]}}},
        "resources": injection.resources,
        "securityContext": security_context(&spec["securityContext"]),
        "volumeMounts": [
            {"name": VOLUME, "mountPath": SHARED_DIR},
            // Kubernetes mounts no API token where something is mounted already.
            {"name": VOLUME, "mountPath": TOKEN_DIR, "readOnly": true},
        ],
    })
}

/// Passes restricted Pod Security. It fixes no UID, which OpenShift would reject, unless the
/// pod's own is root.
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

fn whole_seconds(duration: Duration) -> u64 {
    duration.as_secs() + u64::from(duration.subsec_nanos() > 0)
}
