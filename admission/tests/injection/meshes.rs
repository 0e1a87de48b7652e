//! Pods that a mesh has injected.

use super::*;

const PROBERS: &str = "ISTIO_KUBE_APP_PROBERS";

fn probes() -> Value {
    json!({
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080, "scheme": "HTTPS"}, "periodSeconds": 4},
        "livenessProbe": {"tcpSocket": {"port": 9090}, "periodSeconds": 7},
        "lifecycle": {"preStop": {"httpGet": {"path": "/flush", "port": 8080}}},
    })
}

/// The pod with those probes, as Istio leaves it. `changes` are to its proxy, which is a regular container.
fn after_istio(changes: &Value) -> Value {
    let at = |path: &str| json!({"path": path, "port": 15020});
    let app = json!({
        "readinessProbe": {"httpGet": at("/app-health/app/readyz"), "periodSeconds": 4},
        "livenessProbe": {"httpGet": at("/app-health/app/livez"), "periodSeconds": 7},
        "lifecycle": {"preStop": {"httpGet": at("/app-lifecycle/app/prestopz")}},
    });
    let probers = json!({
        "/app-health/app/readyz": {"httpGet": probes()["readinessProbe"]["httpGet"], "timeoutSeconds": 1},
        "/app-health/app/livez": {"tcpSocket": {"port": 9090}, "timeoutSeconds": 1},
        "/app-lifecycle/app/prestopz": probes()["lifecycle"]["preStop"],
    });
    let proxy = json!({"name": "istio-proxy", "env": [{"name": PROBERS, "value": probers.to_string()}]});
    let mut pod =
        merged(pod(&app, &json!({})), &json!({"metadata": {"annotations": {"sidecar.istio.io/status": "{}"}}}));
    pod["spec"]["containers"].as_array_mut().unwrap().push(merged(proxy, changes));
    pod
}

fn variable(name: &str, value: &str) -> Value {
    json!({"env": [{"name": name, "value": value}]})
}

/// What the kubelet's probe leads to at Istio's prober.
fn behind_prober(pod: &Value, probe: &Value) -> Value {
    let variables = pod["spec"]["containers"][1]["env"].as_array().unwrap();
    let probers: Value = serde_json::from_str(variables.last().unwrap()["value"].as_str().unwrap()).unwrap();
    probers[probe["httpGet"]["path"].as_str().unwrap()].clone()
}

#[test]
fn after_istio_the_plan_has_the_apps_own_probes_and_the_kubelet_reaches_the_agent_through_the_prober() {
    let with_steps = json!({"startup": {"onReady": [{"http": {}}]}});
    let meshed = admit(&with_steps, &after_istio(&json!({}))).unwrap();
    let alone = admit(&with_steps, &pod(&probes(), &json!({}))).unwrap();
    assert_eq!(plan(&meshed).containers[0], plan(&alone).containers[0]);

    let app = &meshed["spec"]["containers"][0];
    for (probe, expected) in [
        (
            &app["readinessProbe"],
            json!({"httpGet": {"path": "/ready", "port": 8080, "scheme": "HTTPS"}, "timeoutSeconds": 1}),
        ),
        (&app["livenessProbe"], json!({"tcpSocket": {"port": 9090}, "timeoutSeconds": 1})),
        (&agent(&meshed)["readinessProbe"], json!({"grpc": {"port": 5855}, "timeoutSeconds": 30})),
        (&agent(&meshed)["livenessProbe"], json!({"httpGet": {"path": "/livez", "port": 5855}, "timeoutSeconds": 10})),
    ] {
        assert_eq!((&probe["httpGet"]["port"], behind_prober(&meshed, probe)), (&json!(15020), expected));
    }
    assert_eq!(agent(&meshed)["livenessProbe"]["failureThreshold"], 45);
    assert_eq!(admit(&with_steps, &meshed).unwrap(), meshed);
}

#[test]
fn the_prober_is_found_on_the_port_that_istio_gave_it() {
    let annotated = |port: &str| json!({"metadata": {"annotations": {"status.sidecar.istio.io/port": port}}});
    let configured = after_istio(&variable("PROXY_CONFIG", r#"{"statusPort": 15099}"#));
    for (pod, port) in [
        (configured.clone(), 15099),
        (merged(configured.clone(), &annotated("15098")), 15098),
        // With no prober, and with no injection, the kubelet asks the agent itself.
        (merged(configured.clone(), &annotated("0")), 5855),
        (merged(configured, &json!({"metadata": {"annotations": null}})), 5855),
    ] {
        assert_eq!(agent(&admit(&json!({}), &pod).unwrap())["readinessProbe"]["httpGet"]["port"], port);
    }
}

#[test]
fn a_pod_whose_probers_cannot_be_read_is_skipped_with_the_reason() {
    let elsewhere = json!({"env": [{"name": PROBERS, "valueFrom": {"configMapKeyRef": {"name": "a", "key": "b"}}}]});
    for proxy in [variable(PROBERS, "[1]"), variable(PROBERS, "{"), elsewhere] {
        let skipped = admit(&json!({}), &after_istio(&proxy)).unwrap();
        assert!(skipped["metadata"]["annotations"]["lull.dev/skipped"].as_str().unwrap().contains(PROBERS));
        assert_eq!(skipped["spec"], after_istio(&proxy)["spec"]);
    }
}

#[test]
fn istios_regular_proxy_is_told_to_drain_unless_someone_may_need_its_last_seconds() {
    let plain = after_istio(&json!({}));
    let mut with_helper = plain.clone();
    with_helper["spec"]["containers"].as_array_mut().unwrap().push(json!({"name": "shipper"}));
    for (spec, pod, is_told) in [
        (json!({}), plain.clone(), true),
        (json!({"shutdown": {"helpers": "WithApp"}}), plain, false),
        (json!({"mesh": "Ignore"}), after_istio(&json!({})), false),
        (json!({}), with_helper, false),
        (json!({}), after_istio(&exec(&["own"])), false),
        (json!({}), after_istio(&variable("PROXY_CONFIG", r#"{"terminationDrainDuration": "9s"}"#)), false),
        (json!({}), after_istio(&variable("EXIT_ON_ZERO_ACTIVE_CONNECTIONS", "true")), false),
    ] {
        let request = plan(&admit(&spec, &pod).unwrap()).containers[1].drain_request.clone();
        let target = request.map(|request| (request.address.port, request.path));
        assert_eq!(target, is_told.then(|| (15020, "/drain".into())), "{spec} {pod}");
    }
}

#[test]
fn beside_linkerd_the_agent_has_no_grpc_probe_and_a_start_step_needs_no_startup_probe() {
    let with_step = json!({"startup": {"onReady": [{"exec": {"command": ["x"]}}]}});
    let mut pod = admit(&with_step, &pod(&json!({}), &json!({}))).unwrap();
    assert!(agent(&pod)["readinessProbe"]["grpc"].is_object() && agent(&pod)["startupProbe"].is_null());
    assert!(agent(&pod)["lifecycle"]["postStart"]["exec"].is_object());
    pod["spec"]["containers"].as_array_mut().unwrap().insert(0, json!({"name": "linkerd-proxy"}));
    let probe = agent(&admit(&with_step, &pod).unwrap())["readinessProbe"].clone();
    assert_eq!((&probe["httpGet"]["path"], &probe["grpc"]), (&json!("/kubelet"), &Value::Null));
}
