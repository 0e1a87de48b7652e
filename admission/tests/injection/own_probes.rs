//! Every probe stays with the kubelet as it is written, and the agent follows it by a copy or by a brief.

use crate::{admit, hook, plan, pod};
use lull_admission::inject::remove_unattended_gate;
use serde_json::{Value, json};

fn exec() -> Value {
    json!({"exec": {"command": ["check", "$(PORT)"]}, "timeoutSeconds": 4, "failureThreshold": 5})
}

#[test]
fn no_readiness_probe_is_changed_and_the_agent_copies_those_that_it_can() {
    for (probe, is_copied) in [
        (json!({"httpGet": {"port": "http", "path": "//a/b"}, "successThreshold": 2}), true),
        (json!({"tcpSocket": {"port": 8080}}), true),
        (json!({"grpc": {"port": 8080}}), true),
        (json!({"httpGet": {"port": 8080, "host": "example.com"}}), false),
        (exec(), false),
    ] {
        let once = admit(&json!({}), &pod(&json!({"readinessProbe": probe}), &json!({}))).unwrap();
        assert_eq!(once["spec"]["containers"][0]["readinessProbe"], probe);
        let planned = &plan(&once).containers[0];
        assert_eq!((planned.readiness.is_some(), planned.awaits_brief), (is_copied, !is_copied), "{probe}");
        assert_eq!(admit(&json!({}), &once).unwrap(), once);
    }
}

#[test]
fn for_a_registry_an_exec_probe_is_copied_too_unless_the_app_has_a_start_hook_that_lull_cannot_keep() {
    let spec = json!({"registry": {"consul": {"address": "http://consul:8500", "service": "web"}}});
    for (post_start, is_copied) in [(Value::Null, true), (json!({"sleep": {"seconds": 1}}), false)] {
        let container = json!({"readinessProbe": exec(), "lifecycle": {"postStart": post_start}});
        let once = admit(&spec, &pod(&container, &json!({}))).unwrap();
        assert_eq!(once["spec"]["containers"][0]["readinessProbe"], exec());
        assert_eq!((plan(&once).has_step_runner(), plan(&once).containers[0].awaits_brief), (is_copied, !is_copied));
        assert_eq!(admit(&spec, &once).unwrap(), once);
    }
}

#[test]
fn a_field_that_a_later_kubernetes_defaults_changes_nothing() {
    let [known, later] = [json!({"port": 8080}), json!({"port": 8080, "protocol": "HTTP1"})].map(|get| {
        let mut container = hook(&json!({"httpGet": get}));
        for probe in ["readinessProbe", "livenessProbe", "startupProbe"] {
            container[probe] = json!({"httpGet": get});
        }
        plan(&admit(&json!({}), &pod(&container, &json!({}))).unwrap())
    });
    assert!(known.containers[0].readiness.is_some() && known.containers[0].own_hook.is_some());
    assert_eq!(later, known);
}

#[test]
fn no_brief_is_awaited_if_the_policy_says_so_nor_for_a_meshs_proxy() {
    let off = json!({"startup": {"followProbes": false}});
    for probe in ["readinessProbe", "startupProbe"] {
        assert!(!plan(&admit(&off, &pod(&json!({probe: exec()}), &json!({}))).unwrap()).containers[0].awaits_brief);
    }
    let meshed = json!({"containers": [{"name": "app"}, {"name": "istio-proxy", "readinessProbe": exec()}]});
    let after = admit(&json!({}), &pod(&json!({}), &meshed)).unwrap();
    assert!(plan(&after).containers.iter().all(|container| !container.awaits_brief));
}

#[test]
fn the_app_is_the_default_container_unless_the_pod_names_one() {
    const DEFAULT: &str = "kubectl.kubernetes.io/default-container";
    let mut pod = pod(&json!({}), &json!({"containers": [{"name": "istio-proxy"}, {"name": "app"}]}));
    assert_eq!(admit(&json!({}), &pod).unwrap()["metadata"]["annotations"][DEFAULT], "app");
    pod["metadata"]["annotations"] = json!({DEFAULT: "istio-proxy"});
    assert_eq!(admit(&json!({}), &pod).unwrap()["metadata"]["annotations"][DEFAULT], "istio-proxy");
}

#[test]
fn only_a_pod_that_the_operator_will_not_find_loses_its_gate() {
    let mut pod =
        admit(&json!({}), &pod(&json!({}), &json!({"readinessGates": [{"conditionType": "other"}]}))).unwrap();
    remove_unattended_gate(&mut pod);
    assert_eq!(pod["spec"]["readinessGates"].as_array().unwrap().len(), 2);
    pod["metadata"] = json!({});
    remove_unattended_gate(&mut pod);
    assert_eq!(pod["spec"]["readinessGates"], json!([{"conditionType": "other"}]));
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
        let planned = &plan(&once).containers[0];
        assert_eq!(planned.startup.is_some() || planned.awaits_brief, is_followed, "{spec} {probe}");
        assert_eq!(admit(spec, &once).unwrap(), once);
    }
}
