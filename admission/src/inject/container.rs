//! The changes to the pod's own containers: their hooks and mounts.

use super::proxy;
use crate::json::{at, push_unique};
use lull_plan::{
    Container, OwnHook, Plan, Registry,
    names::{SHARED_DIR, hook_path},
};
use lull_resolve::{Injection, VOLUME};
use serde_json::{Value, json};
use std::time::Duration;

/// Spring registers as soon as its web server starts. With these variables, callers pass the entry
/// over until the agent says otherwise.
const REGISTERED_OUT_OF_SERVICE: [(&str, &str); 3] = [
    ("EUREKA_INSTANCE_INITIALSTATUS", "OUT_OF_SERVICE"),
    ("SPRING_CLOUD_ZOOKEEPER_DISCOVERY_INITIALSTATUS", "OUT_OF_SERVICE"),
    ("SPRING_CLOUD_NACOS_DISCOVERY_INSTANCEENABLED", "false"),
];
/// How much longer than the agent's own limits the hook waits for an agent that hangs.
const HOOK_SLACK: Duration = Duration::from_secs(3);

pub fn inject(container: &mut Value, planned: &Container, injection: &Injection) {
    let plan = &injection.plan;
    proxy::move_port_names(container, &planned.name, injection);
    if !planned.sidecar || planned.held {
        *at(container, &["lifecycle", "preStop"]) = exec_hook(hold_command(planned, plan));
        let mount = json!({"name": VOLUME, "mountPath": SHARED_DIR, "readOnly": true});
        push_unique(at(container, &["volumeMounts"]), "name", mount);
    }
    if planned.name == plan.app {
        inject_app(container, planned, plan);
    }
    // Without these, a hung app would sit out the pod's longer grace period before each restart.
    for probe in ["livenessProbe", "startupProbe"] {
        if let Some(Value::Object(probe)) = container.get_mut(probe) {
            probe.entry("terminationGracePeriodSeconds").or_insert(json!(whole_seconds(injection.restart_grace)));
        }
    }
}

fn inject_app(app: &mut Value, planned: &Container, plan: &Plan) {
    if plan.has_step_runner() {
        let mut command = vec![hook_path(), "start".into()];
        if let Some(OwnHook::Exec(own)) = &planned.own_start_hook {
            command.extend_from_slice(own);
        }
        *at(app, &["lifecycle", "postStart"]) = exec_hook(command);
    }
    if let Some(registry) = &plan.registry {
        for (name, value) in app_variables(registry) {
            push_unique(at(app, &["env"]), "name", json!({"name": name, "value": value}));
        }
    }
}

/// The environment variables that the app needs under this kind of registry.
fn app_variables(registry: &Registry) -> Vec<(&'static str, String)> {
    match registry {
        Registry::Actuator(_, _) => REGISTERED_OUT_OF_SERVICE.map(|(name, value)| (name, value.into())).into(),
        // The agent knows the entry by the pod's address.
        Registry::ActuatorOnConsul(entry) => vec![
            ("SPRING_CLOUD_CONSUL_DISCOVERY_SERVICENAME", entry.standby_name()),
            ("SPRING_CLOUD_CONSUL_DISCOVERY_PREFERIPADDRESS", "true".into()),
        ],
        Registry::Consul(_)
        | Registry::Eureka(_)
        | Registry::Zookeeper(_)
        | Registry::Nacos(_, _)
        | Registry::Dubbo(_) => Vec::new(),
    }
}

fn exec_hook(command: Vec<String>) -> Value {
    json!({"exec": {"command": command}})
}

/// The preStop command that holds SIGTERM back until the agent releases the container.
fn hold_command(container: &Container, plan: &Plan) -> Vec<String> {
    let limits = plan.shutdown.limits;
    let own_hook_first = plan.runs_own_hook_first(container);
    let mut fallback = limits.max_wait;
    let mut longest = limits.hold() + HOOK_SLACK;
    if plan.outlives_app(container) {
        // With no agent nothing tells of the app's exit, so the app gets all of its time.
        fallback += plan.shutdown.exit_timeout;
        longest += plan.shutdown.helper_delay;
    }
    // The agent makes the request of an `httpGet` hook after the drain, and holds Lull's hook meanwhile.
    if !own_hook_first && matches!(container.own_hook, Some(OwnHook::HttpGet(_))) {
        longest += plan.own_grace;
    }
    let mut command = vec![
        hook_path(),
        "hold".into(),
        container.name.clone(),
        format!("{}ms", fallback.as_millis()),
        format!("{}ms", longest.as_millis()),
    ];
    if let Some(OwnHook::Exec(own)) = &container.own_hook {
        command.push(if own_hook_first { "--before" } else { "--after" }.into());
        command.extend(own.iter().cloned());
    }
    command
}

/// Rounds up.
pub fn whole_seconds(duration: Duration) -> u64 {
    duration.as_secs() + u64::from(duration.subsec_nanos() > 0)
}
