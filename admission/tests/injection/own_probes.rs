//! The probes that stay with the kubelet, and how the agent comes to hear of them.

use crate::{admit, plan, pod};
use lull_plan::ExecReadiness;
use serde_json::{Value, json};

fn exec() -> Value {
    json!({"exec": {"command": ["check", "$(PORT)"]}, "timeoutSeconds": 4, "failureThreshold": 5})
}

#[test]
fn an_exec_readiness_probe_runs_through_the_hook_once_however_often_the_pod_is_admitted() {
    let once = admit(&json!({}), &pod(&json!({"readinessProbe": exec()}), &json!({}))).unwrap();
    let command = json!(["/.lull/lull-hook", "probe", "app", "4000ms", "check", "$(PORT)"]);
    assert_eq!(
        once["spec"]["containers"][0]["readinessProbe"],
        json!({"exec": {"command": command}, "timeoutSeconds": 5, "failureThreshold": 5})
    );
    assert_eq!(
        plan(&once).containers[0].exec_readiness,
        Some(ExecReadiness { success_threshold: 1, failure_threshold: 5 })
    );
    assert_eq!(admit(&json!({}), &once).unwrap(), once);
}

#[test]
fn a_container_with_a_startup_probe_of_any_kind_is_asked_about() {
    for startup in [exec(), json!({"tcpSocket": {"port": 8080}})] {
        let once = admit(&json!({}), &pod(&json!({"startupProbe": startup}), &json!({}))).unwrap();
        assert!(plan(&once).containers[0].has_startup_probe);
        assert_eq!(once["spec"]["containers"][0]["readinessProbe"]["httpGet"]["path"], "/kubelet/app");
        assert_eq!(admit(&json!({}), &once).unwrap(), once);
    }
}

#[test]
fn they_are_left_alone_if_the_policy_says_so_and_in_a_native_sidecar_or_a_meshs_proxy() {
    let off = json!({"startup": {"followProbes": false}});
    for (probe, left) in [("readinessProbe", exec()), ("startupProbe", Value::Null)] {
        let after = admit(&off, &pod(&json!({probe: exec()}), &json!({}))).unwrap();
        let planned = &plan(&after).containers[0];
        assert!(planned.exec_readiness.is_none() && !planned.has_startup_probe);
        assert_eq!(after["spec"]["containers"][0]["readinessProbe"], left);
    }
    let others = json!({
        "containers": [{"name": "app"}, {"name": "istio-proxy", "readinessProbe": exec()}],
        "initContainers": [{"name": "native", "restartPolicy": "Always", "readinessProbe": exec()}],
    });
    let after = admit(&json!({}), &pod(&json!({}), &others)).unwrap();
    assert_eq!(after["spec"]["containers"][1]["readinessProbe"], exec());
    assert_eq!(after["spec"]["initContainers"][0]["readinessProbe"], exec());
}

#[test]
fn under_actuator_a_probe_that_needs_the_registration_is_not_waited_for() {
    let actuator = json!({"registry": {"actuator": {}}});
    let get = |path: &str| json!({"httpGet": {"port": 8080, "path": path}});
    let curl = json!({"exec": {"command": ["sh", "-c", "curl -f localhost:8080/actuator/health || exit 1"]}});
    for (spec, probe, is_followed) in [
        (&actuator, get("/actuator/health"), false),
        (&actuator, curl, false),
        (&actuator, get("/actuator/health/liveness"), true),
        (&json!({}), get("/actuator/health"), true),
    ] {
        let once = admit(spec, &pod(&json!({"startupProbe": probe}), &json!({}))).unwrap();
        assert_eq!(plan(&once).containers[0].has_startup_probe, is_followed, "{spec} {probe}");
        assert_eq!(admit(spec, &once).unwrap(), once);
    }
}
