//! What autoscalers, OpenShift and other webhooks need of the agent's container.

use super::*;

#[test]
fn in_a_guaranteed_pod_the_agent_takes_a_twentieth_of_the_cpu_unless_it_needs_more() {
    let sized = |name: &str, cpu: &str| json!({"name": name, "resources": {"limits": {"cpu": cpu, "memory": "1Gi"}}});
    let native = merged(sized("native", "400m"), &json!({"restartPolicy": "Always"}));
    for (spec, cpu, init_containers, expected) in [
        (json!({}), "500m", json!([]), "25m"),
        (json!({}), "999m", json!([]), "49m"),
        (json!({}), "100m", json!([]), "25m"),
        (json!({}), "16", json!([]), "100m"),
        // An autoscaler counts a native sidecar, and no init container that has ended.
        (json!({}), "600m", json!([sized("migrate", "4"), native]), "50m"),
        (json!({"startup": {"warmup": {"requests": [{}]}}}), "500m", json!([]), "100m"),
        (json!({"proxy": [{"port": "http"}]}), "500m", json!([]), "50m"),
        (json!({"proxy": [{"port": "http"}]}), "16", json!([]), "500m"),
    ] {
        let pod = admit(&spec, &pod(&sized("app", cpu), &json!({"initContainers": init_containers}))).unwrap();
        let resources = &agent(&pod)["resources"];
        assert_eq!([&resources["requests"]["cpu"], &resources["limits"]["cpu"]], [expected; 2], "{spec} {cpu}");
    }
}

#[test]
fn the_agent_has_a_seccomp_profile_only_where_the_pods_containers_have_theirs() {
    let profile = json!({"securityContext": {"seccompProfile": {"type": "Localhost", "localhostProfile": "p"}}});
    for (container, spec, expected) in [
        (json!({}), json!({}), Value::Null),
        (json!({}), profile.clone(), Value::Null),
        (profile, json!({}), json!({"type": "RuntimeDefault"})),
    ] {
        let pod = admit(&json!({}), &pod(&container, &spec)).unwrap();
        assert_eq!(agent(&pod)["securityContext"]["seccompProfile"], expected, "{container} {spec}");
    }
}

#[test]
fn a_second_pass_restores_a_restart_policy_that_an_old_webhook_has_dropped() {
    let first = admit(&json!({}), &pod(&json!({}), &json!({}))).unwrap();
    let mut dropped = first.clone();
    dropped["spec"]["initContainers"][0].as_object_mut().unwrap().remove("restartPolicy");
    assert_eq!(admit(&json!({}), &dropped).unwrap(), first);
}
