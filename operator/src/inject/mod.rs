//! Turns a decision into a JSON patch of the pod.

mod proxy;
mod sidecar;

use crate::{
    json::{at, push_unique, remove},
    names::{INJECTED, REVISION, SKIPPED},
    resolve::{Decision, Facts, Injection, VOLUME},
};
use json_patch::Patch;
use lull_plan::{
    Container, OwnHook, Plan, Registry,
    names::{SHARED_DIR, hook_path},
};
use serde_json::{Value, json};
use std::time::Duration;

/// Spring registers as soon as its web server starts. With these, callers pass the entry over until
/// the agent says otherwise.
const REGISTERED_OUT_OF_SERVICE: [(&str, &str); 3] = [
    ("EUREKA_INSTANCE_INITIALSTATUS", "OUT_OF_SERVICE"),
    ("SPRING_CLOUD_ZOOKEEPER_DISCOVERY_INITIALSTATUS", "OUT_OF_SERVICE"),
    ("SPRING_CLOUD_NACOS_DISCOVERY_INSTANCEENABLED", "false"),
];
/// How much longer than the agent's own limits the hook waits for an agent that hangs.
const HOOK_SLACK: Duration = Duration::from_secs(3);

pub fn inject(pod: &Value, decision: &Decision, facts: &Facts) -> Patch {
    let mut patched = pod.clone();
    match decision {
        Decision::Skip(reason) => *at(&mut patched, &["metadata", "annotations", SKIPPED]) = json!(reason),
        Decision::Inject(injection) => {
            remove(patched.pointer_mut("/metadata/annotations"), SKIPPED);
            *at(&mut patched, &["metadata", "labels", INJECTED]) = json!("true");
            *at(&mut patched, &["metadata", "annotations", REVISION]) = json!(injection.revision.to_string());
            proxy::mark(at(&mut patched, &["metadata"]), &injection.plan);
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

    for name in &facts.settings.agent_pull_secrets {
        push_unique(at(spec, &["imagePullSecrets"]), "name", json!({"name": name}));
    }
    sidecar::add(spec, injection, facts);

    for list in ["initContainers", "containers"] {
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(planned) = container["name"].as_str().and_then(|name| injection.plan.container(name)) {
                inject_container(container, planned, injection);
            }
        }
    }
}

fn inject_container(container: &mut Value, planned: &Container, injection: &Injection) {
    proxy::take_names(container, &planned.name, injection);
    if !planned.sidecar {
        *at(container, &["lifecycle", "preStop"]) =
            json!({"exec": {"command": hook_command(planned, &injection.plan)}});
        push_unique(
            at(container, &["volumeMounts"]),
            "name",
            json!({"name": VOLUME, "mountPath": SHARED_DIR, "readOnly": true}),
        );
    }
    if planned.name == injection.plan.app {
        inject_app(container, planned, &injection.plan);
    }
    if planned.delegated && injection.adopted.contains(&planned.name) {
        let mut probe = sidecar::ask(&injection.plan, Some(&planned.name));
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

fn inject_app(app: &mut Value, planned: &Container, plan: &Plan) {
    if plan.startup.runs_in_container() {
        let own = if let Some(OwnHook::Exec(own)) = &planned.own_start_hook { &own[..] } else { &[] };
        *at(app, &["lifecycle", "postStart"]) =
            json!({"exec": {"command": ([&[hook_path(), "start".into()], own].concat())}});
    }
    if matches!(plan.registry, Some(Registry::Actuator(..))) {
        for (name, value) in REGISTERED_OUT_OF_SERVICE {
            push_unique(at(app, &["env"]), "name", json!({"name": name, "value": value}));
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

fn whole_seconds(duration: Duration) -> u64 {
    duration.as_secs() + u64::from(duration.subsec_nanos() > 0)
}
