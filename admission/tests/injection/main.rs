//! All of admission: a pod goes in, and the patched pod comes out.
#![cfg(test)]

mod fitting;
mod helpable;
mod meshes;
mod observing;
mod own_probes;
mod platforms;
mod redirect;

use lull_admission::admit::{self, Admission};
use lull_crds::GracefulPolicySpec;
use lull_plan::{LogLevel, OwnHook, Plan};
use lull_resolve::{Facts, Policy, pod::Pod};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{collections::BTreeSet, time::Duration};

fn decide(spec: &Value, pod: &Value, facts: &Facts) -> Admission {
    let policy = Policy { name: "p".into(), spec: GracefulPolicySpec::parse(spec).unwrap(), ..Policy::default() };
    admit::admit(Ok(policy), &Pod::deserialize(pod).unwrap(), facts)
}

/// The patched pod, or why the policy doesn't fit it.
fn admit_with(spec: &Value, pod: &Value, facts: &Facts) -> Result<Value, String> {
    let admission = decide(spec, pod, facts);
    if let Admission::Refuse(admit::RefusalReason::DoesNotFit { refusal, .. }) = admission {
        return Err(refusal.to_string());
    }
    let mut patched = pod.clone();
    json_patch::patch(&mut patched, &admission.patch(pod, facts)).unwrap();
    Ok(patched)
}

fn facts_with(change: impl FnOnce(&mut Facts)) -> Facts {
    let mut facts = Facts::outside_a_cluster();
    change(&mut facts);
    facts
}

fn admit(spec: &Value, pod: &Value) -> Result<Value, String> {
    admit_with(spec, pod, &Facts::outside_a_cluster())
}

fn agent(pod: &Value) -> &Value {
    pod["spec"]["initContainers"].as_array().unwrap().last().unwrap()
}

fn plan(pod: &Value) -> Plan {
    Plan::decode(agent(pod)["env"][0]["value"].as_str().unwrap()).unwrap()
}

fn merged(mut target: Value, changes: &Value) -> Value {
    json_patch::merge(&mut target, changes);
    target
}

/// A pod with one container, `app`, on the ports `http` and `metrics`.
fn pod(container: &Value, spec: &Value) -> Value {
    let ports = json!([{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}]);
    let containers = [merged(json!({"name": "app", "ports": ports}), container)];
    json!({"metadata": {}, "spec": merged(json!({"containers": containers}), spec)})
}

fn hook(handler: &Value) -> Value {
    json!({"lifecycle": {"preStop": handler}})
}

#[test]
fn an_app_that_is_known_to_ignore_sigterm_gets_a_grace_period_near_its_own_unless_limits_are_set() {
    let sleeps = hook(&json!({"sleep": {"seconds": 20}}));
    for (spec, container, useful_hold, grace) in [
        (json!({}), json!({}), 1, 38),
        (json!({}), json!({}), 15, 48),
        (json!({}), json!({}), 1000, 125),
        (json!({}), sleeps, 1, 53),
        (json!({"history": "Ignore"}), json!({}), 1, 125),
        (json!({"shutdown": {"timeout": "60s"}}), json!({}), 1, 125),
    ] {
        let facts = facts_with(|facts| facts.useful_hold = Some(Duration::from_secs(useful_hold)));
        let admitted = admit_with(&spec, &pod(&container, &json!({})), &facts).unwrap();
        assert_eq!(admitted["spec"]["terminationGracePeriodSeconds"], grace, "{spec} {container}");
        assert_eq!(plan(&admitted).shutdown.short_grace, (grace < 125).then(|| Duration::from_secs(grace)));
        assert_eq!(admit_with(&spec, &admitted, &facts).unwrap(), admitted);
    }
}

#[test]
fn the_grace_period_is_the_sum_of_every_limit_and_a_margin() {
    let flush = hook(&json!({"exec": {"command": ["flush"]}}));
    // The last three columns are maxWait, timeout and the grace period, in seconds.
    for (shutdown, container, own_grace, expected) in [
        (json!({}), json!({}), 30, [30, 60, 125]),
        (json!({}), json!({}), 600, [30, 60, 695]),
        (json!({"exitTimeout": "5s"}), json!({}), 0, [30, 60, 100]),
        (json!({}), flush.clone(), 30, [30, 60, 125]),
        (json!({"existingHook": "Before"}), flush, 30, [30, 60, 155]),
        (json!({}), hook(&json!({"sleep": {"seconds": 45}})), 60, [45, 60, 170]),
        (
            json!({"onStop": [{"exec": {"command": ["x"]}}], "beforeExit": [{"http": {}, "timeout": "3s"}]}),
            json!({}),
            30,
            [30, 60, 138],
        ),
        (json!({"deadline": "10m"}), json!({}), 30, [30, 60, 125]),
        (json!({"deadline": "81s"}), json!({}), 30, [16, 30, 81]),
        (json!({"deadline": "25s"}), json!({}), 30, [2, 0, 30]),
        (json!({"deadline": "25s", "exitTimeout": "7s"}), json!({}), 5, [5, 7, 25]),
    ] {
        let pod = pod(&container, &json!({"terminationGracePeriodSeconds": own_grace}));
        let pod = admit(&json!({"shutdown": shutdown}), &pod).unwrap();
        let limits = plan(&pod).shutdown.limits;
        let grace = pod["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap();
        assert_eq!([limits.max_wait.as_secs(), limits.timeout.as_secs(), grace], expected, "{shutdown} {container}");
    }
}

#[test]
fn a_deadline_that_leaves_no_time_and_a_leftover_sleep_are_warned_of() {
    let sleeps = pod(&hook(&json!({"exec": {"command": ["sh", "-c", "/bin/sleep 20; flush"]}})), &json!({}));
    let Admission::Inject(injection) =
        decide(&json!({"shutdown": {"deadline": "25s"}}), &sleeps, &Facts::outside_a_cluster())
    else {
        panic!()
    };
    assert!(
        matches!(&injection.warnings[..], [deadline, sleep] if deadline.contains("lower exitTimeout") && sleep.contains("sleeps"))
    );
}

#[test]
fn a_policy_that_does_not_fit_the_pod_is_refused_with_the_reason() {
    let long = "x".repeat(70_000);
    for (spec, container, pod_spec, reason) in [
        (
            json!({"container": "web"}),
            json!({}),
            json!({}),
            r#"spec.container is "web", but the pod's containers are: app"#,
        ),
        (json!({"ports": ["grpc"]}), json!({}), json!({}), r#"it names the port "grpc""#),
        (json!({"presets": ["spring-boot"]}), json!({"ports": null}), json!({}), "has no port"),
        (json!({"presets": ["nginx"]}), json!({}), json!({"shareProcessNamespace": true}), "name a process"),
        (json!({"presets": ["nginx"]}), json!({}), json!({"hostPID": true}), "hostPID"),
        (
            json!({"shutdown": {"until": [{"tcpSocket": {"host": "db"}}]}}),
            json!({}),
            json!({}),
            r#"the host "db" and no port"#,
        ),
        (
            json!({"startup": {"onReady": [{"exec": {"command": ["x"]}}]}}),
            json!({"lifecycle": {"postStart": {"httpGet": {"port": 80}}}}),
            json!({}),
            "move it to startup.onReady",
        ),
        (json!({"ports": ["http"], "ignorePorts": [8080]}), json!({}), json!({}), "port 8080 is in both"),
        (json!({"proxy": [{"port": 7000}]}), json!({}), json!({}), "port 7000, which no container of the pod declares"),
        (json!({"proxy": [{"port": "http"}, {"port": 8080}]}), json!({}), json!({}), "twice"),
        (json!({"proxy": [{"port": "http", "listenPort": 9090}]}), json!({}), json!({}), "a listenPort is 9090"),
        (json!({"proxy": [{"port": "http"}]}), json!({}), json!({"hostNetwork": true}), "set its listenPort"),
        (json!({"agent": {"port": 9090}}), json!({}), json!({}), "spec.agent.port is 9090"),
        (json!({}), json!({"name": "lull-agent"}), json!({}), r#"its own container named "lull-agent""#),
        (json!({}), json!({}), json!({"volumes": [{"name": "lull-shared"}]}), r#"its own volume named "lull-shared""#),
        (json!({}), hook(&json!({"exec": {"command": [long]}})), json!({}), "the limit is 65536"),
    ] {
        let refusal = admit(&spec, &pod(&container, &pod_spec)).unwrap_err();
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn the_proxy_takes_a_ports_name_and_leaves_the_app_its_number() {
    let by_name = json!({"livenessProbe": {"httpGet": {"port": "http"}}, "lifecycle": {"postStart": {"httpGet": {"port": "http"}}}});
    let consul = json!({"consul": {"address": "http://c", "service": "s"}});
    let (spec, before) =
        (json!({"proxy": [{"port": 8080}], "ports": ["http"], "registry": consul}), pod(&by_name, &json!({})));
    let after = admit(&spec, &before).unwrap();
    let app = &after["spec"]["containers"][0];
    assert_eq!(
        json!([
            app["ports"][0],
            app["livenessProbe"]["httpGet"]["port"],
            app["lifecycle"]["postStart"]["httpGet"]["port"]
        ]),
        json!([{"containerPort": 8080}, 8080, 8080])
    );
    assert_eq!(agent(&after)["ports"][1], json!({"name": "http", "containerPort": 5856}));
    assert!(matches!(plan(&after).registry, Some(lull_plan::Registry::Consul(entry)) if entry.port == 5856));
    assert_eq!(admit(&spec, &after).unwrap(), after);

    // A copy of the pod, under a policy that no longer has the proxy.
    let copy = admit(&json!({}), &after).unwrap();
    assert_eq!(copy["spec"]["containers"][0]["ports"], before["spec"]["containers"][0]["ports"]);
    assert!(agent(&copy)["ports"][1].is_null() && copy["metadata"]["labels"]["lull.dev/proxied"].is_null());

    let on = |minor| admit_with(&spec, &before, &facts_with(|facts| facts.minor_version = Some(minor)));
    assert!(on(32).unwrap_err().contains("needs Kubernetes 1.33") && on(33).is_ok());
}

#[test]
fn a_pod_that_cannot_be_protected_is_left_whole_with_the_reason() {
    for (spec, container, pod_spec, reason) in [
        (json!({"enabled": false}), json!({}), json!({}), "enabled: false"),
        (json!({}), json!({}), json!({"os": {"name": "windows"}}), "only on Linux"),
        (json!({}), json!({}), json!({"nodeSelector": {"kubernetes.io/os": "windows"}}), "only on Linux"),
        (json!({}), json!({"ports": null}), json!({"hostNetwork": true}), "hostNetwork"),
        (json!({}), hook(&json!({"carrierPigeon": {}})), json!({}), "hook that Lull can't run"),
    ] {
        let before = pod(&container, &pod_spec);
        let after = admit(&spec, &before).unwrap();
        assert_eq!(after["spec"], before["spec"]);
        assert!(after["metadata"]["annotations"]["lull.dev/skipped"].as_str().unwrap().contains(reason), "{after}");
    }
}

#[test]
fn the_app_is_the_policys_container_else_kubectls_else_the_first_that_is_no_proxy() {
    let three = json!({"spec": {"containers": [{"name": "linkerd-proxy"}, {"name": "a"}, {"name": "b"}]}});
    let default = |name: &str| {
        merged(three.clone(), &json!({"metadata": {"annotations": {"kubectl.kubernetes.io/default-container": name}}}))
    };
    for (spec, pod, app) in [
        (json!({}), three.clone(), "a"),
        (json!({}), default("b"), "b"),
        (json!({}), default("gone"), "a"),
        (json!({"container": "a"}), default("b"), "a"),
    ] {
        assert_eq!(plan(&admit(&spec, &pod).unwrap()).app, app);
    }
}

#[test]
fn a_udp_port_can_be_listed_or_ignored_by_name_or_number_and_is_never_waited_for_at_the_start() {
    let declared = json!([
        {"name": "http", "containerPort": 8080},
        {"name": "syslog", "containerPort": 5514, "protocol": "UDP"},
        {"name": "quic", "containerPort": 8080, "protocol": "UDP"},
    ]);
    let ports = |spec: Value| plan(&admit(&spec, &pod(&json!({"ports": declared}), &json!({}))).unwrap()).ports;
    for udp in [json!("syslog"), json!(5514)] {
        let listed = ports(json!({"ports": ["http", udp]}));
        assert_eq!((listed.only, listed.required), (Some([5514, 8080].into()), [8080].into()));
        assert!(listed.counts_datagrams && !ports(json!({"ignorePorts": [udp]})).counts_datagrams);
    }
    let without_quic = ports(json!({"ignorePorts": ["quic"]}));
    assert!(without_quic.carries_traffic(8080) && !without_quic.counts_datagrams);
}

#[test]
fn traffic_is_every_port_but_the_ignored_unless_the_policy_or_the_host_network_narrows_it() {
    let meshed = json!({"initContainers": [{"name": "istio-proxy", "restartPolicy": "Always"}]});
    for (spec, pod_spec, expected) in [
        (json!({}), json!({}), vec![8080, 9090, 7000, 15020]),
        (json!({"ignorePorts": ["metrics", "absent", 7000]}), meshed, vec![8080]),
        (json!({"ports": ["http", "7000"]}), json!({}), vec![8080, 7000]),
        (json!({"ignorePorts": ["metrics"]}), json!({"hostNetwork": true}), vec![8080]),
    ] {
        let plan = plan(&admit(&spec, &pod(&json!({}), &pod_spec)).unwrap());
        let carried: Vec<u16> = [8080, 9090, 7000, 15020, plan.agent_port]
            .into_iter()
            .filter(|&port| plan.ports.carries_traffic(port))
            .collect();
        assert_eq!(carried, expected, "{spec} {pod_spec}");
    }
}

#[test]
fn the_agent_copies_a_network_probe_with_its_thresholds_and_leaves_one_that_it_cannot_repeat() {
    let probe = json!({"httpGet": {"port": "http", "path": "/up"}, "initialDelaySeconds": 7, "periodSeconds": 4, "successThreshold": 2});
    let taken = admit(&json!({}), &pod(&json!({"readinessProbe": probe}), &json!({}))).unwrap();
    let planned = plan(&taken).containers[0].readiness.clone().unwrap();
    assert_eq!(
        (planned.port().unwrap(), planned.period.as_secs(), planned.success_threshold, planned.failure_threshold),
        (8080, 4, 2, 3)
    );

    for probe in [
        json!({"httpGet": {"port": 80, "host": "elsewhere"}}),
        json!({"httpGet": {"port": "undeclared"}}),
        json!({"fromTheFuture": {"port": 80}}),
    ] {
        let left = admit(&json!({}), &pod(&json!({"readinessProbe": probe}), &json!({}))).unwrap();
        assert_eq!(
            (&left["spec"]["containers"][0]["readinessProbe"], &plan(&left).containers[0].readiness),
            (&probe, &None)
        );
    }
}

#[test]
fn a_restart_gets_a_short_grace_period_unless_its_probe_has_one() {
    let probes = json!({"livenessProbe": {"tcpSocket": {"port": 1}}, "startupProbe": {"tcpSocket": {"port": 1}, "terminationGracePeriodSeconds": 3}});
    let app = &admit(&json!({}), &pod(&probes, &json!({}))).unwrap()["spec"]["containers"][0];
    assert_eq!(
        ["livenessProbe", "startupProbe"].map(|probe| app[probe]["terminationGracePeriodSeconds"].as_u64()),
        [Some(10 + 5 + 30 + 5), Some(3)]
    );
}

#[test]
fn the_plan_tells_the_agent_how_long_the_kubelet_allows_for_a_restart() {
    let exec = json!({"exec": {"command": ["check"]}});
    let with_grace = |seconds: u32| merged(exec.clone(), &json!({"terminationGracePeriodSeconds": seconds}));
    for (probes, expected) in [
        (json!({"readinessProbe": exec}), None),
        (json!({"livenessProbe": exec}), Some(50)),
        (json!({"startupProbe": exec}), Some(50)),
        (json!({"startupProbe": with_grace(3)}), Some(3)),
        (json!({"livenessProbe": with_grace(90), "startupProbe": with_grace(3)}), Some(90)),
    ] {
        let pod = admit(&json!({}), &pod(&probes, &json!({}))).unwrap();
        assert_eq!(plan(&pod).containers[0].probe_grace_seconds, expected, "{probes}");
    }
}

#[test]
fn the_agents_resources_follow_the_pod_and_its_limit_ranges() {
    let limited = json!({"requests": {"cpu": "0.1"}, "limits": {"cpu": "1", "memory": "1e9"}});
    let amounts = |requests: [&str; 2], limits: [&str; 2]| json!({"requests": {"cpu": requests[0], "memory": requests[1]}, "limits": {"cpu": limits[0], "memory": limits[1]}});
    for (resources, range, expected) in [
        (json!({"requests": {"cpu": "0"}}), json!({}), json!({})),
        (limited.clone(), json!({}), amounts(["10m", "16Mi"], ["100m", "64Mi"])),
        (
            json!({"requests": {"cpu": "1000m", "memory": "1Gi"}, "limits": {"cpu": "1", "memory": "1024Mi"}}),
            json!({}),
            amounts(["50m", "64Mi"], ["50m", "64Mi"]),
        ),
        (
            limited.clone(),
            json!({"min": {"cpu": "250m", "memory": "100M"}}),
            amounts(["250m", "100000000"], ["250m", "100000000"]),
        ),
        (limited.clone(), json!({"max": {"cpu": "50m", "memory": "32Mi"}}), amounts(["10m", "16Mi"], ["50m", "32Mi"])),
        (
            limited,
            json!({"maxLimitRequestRatio": {"cpu": "3", "memory": "1"}}),
            amounts(["34m", "64Mi"], ["100m", "64Mi"]),
        ),
    ] {
        let facts = facts_with(|facts| {
            facts.limit_ranges = vec![serde_json::from_value(merged(range, &json!({"type": "Container"}))).unwrap()];
        });
        let pod = admit_with(&json!({}), &pod(&json!({"resources": resources}), &json!({})), &facts).unwrap();
        assert_eq!(agent(&pod)["resources"], expected);
    }
    let own = json!({"limits": {"memory": "20Mi"}});
    assert_eq!(
        agent(&admit(&json!({"agent": {"resources": own}}), &pod(&json!({}), &json!({}))).unwrap())["resources"],
        own
    );
}

#[test]
fn presets_and_registries_raise_only_the_waits_that_are_unset() {
    let consul = json!({"consul": {"address": "http://consul:8500", "service": "web"}});
    for (spec, expected) in [
        (json!({"registry": consul}), [35, 65, 30]),
        (json!({"registry": {"actuator": {}}, "presets": ["spring-boot"]}), [95, 125, 40]),
        (json!({"registry": {"dubbo": {}, "callerLag": "8s"}}), [8, 38, 30]),
        (json!({"registry": consul, "shutdown": {"minWait": "1s"}}), [1, 65, 30]),
        (json!({"registry": consul, "shutdown": {"maxWait": "20s"}}), [20, 20, 30]),
        (json!({"presets": ["aws-alb", "grpc"]}), [30, 60, 60]),
        (json!({"presets": ["aws-alb"], "shutdown": {"maxWait": "10s"}}), [10, 10, 30]),
        (json!({"presets": ["aws-alb"], "shutdown": {"minWait": "2m"}}), [120, 120, 30]),
        (json!({"presets": ["celery"]}), [0, 30, 600]),
    ] {
        let shutdown = plan(&admit(&spec, &pod(&json!({}), &json!({}))).unwrap()).shutdown;
        assert_eq!(
            [shutdown.limits.min_wait, shutdown.limits.max_wait, shutdown.exit_timeout].map(|limit| limit.as_secs()),
            expected,
            "{spec}"
        );
    }
}

/// A plain pod, admitted under a policy and the chart's `policyDefaults`.
fn admit_with_defaults(spec: &Value, defaults: &Value) -> Value {
    let facts = facts_with(|facts| facts.chart.settings.policy_defaults = GracefulPolicySpec::parse(defaults).unwrap());
    admit_with(spec, &pod(&json!({}), &json!({})), &facts).unwrap()
}

#[test]
fn a_registry_comes_whole_from_the_policy_or_else_from_the_fleets_defaults() {
    let fleets = json!({"address": "http://fleet", "service": "s", "token": {"name": "fleet", "key": "token"}});
    let defaults = json!({"registry": {"consul": fleets, "callerLag": "9s"}});
    let own = json!({"address": "http://own", "service": "s"});
    let without_defaults = |spec: &Value| plan(&admit_with_defaults(spec, &json!({})));
    for registry in [json!({"eureka": own}), json!({"dubbo": {}}), json!({"consul": own})] {
        let spec = json!({"registry": registry});
        assert_eq!(plan(&admit_with_defaults(&spec, &defaults)), without_defaults(&spec), "{spec}");
    }
    assert_eq!(plan(&admit_with_defaults(&json!({}), &defaults)), without_defaults(&defaults));
}

#[test]
fn a_policys_resources_are_not_mixed_with_those_of_the_fleets_defaults() {
    let own = json!({"requests": {"memory": "128Mi"}});
    let defaults = json!({"agent": {"port": 6000, "resources": {"limits": {"memory": "32Mi"}}}});
    let pod = admit_with_defaults(&json!({"agent": {"resources": own}}), &defaults);
    assert_eq!(agent(&pod)["resources"], own);
    assert_eq!(plan(&pod).agent_port, 6000);
}

#[test]
fn a_policys_list_of_presets_replaces_that_of_the_fleets_defaults() {
    let defaults = json!({"presets": ["nginx"]});
    let without_defaults = |spec: &Value| plan(&admit_with_defaults(spec, &json!({})));
    for spec in [json!({"presets": []}), json!({"presets": ["grpc"]})] {
        assert_eq!(plan(&admit_with_defaults(&spec, &defaults)), without_defaults(&spec), "{spec}");
    }
    assert_eq!(plan(&admit_with_defaults(&json!({}), &defaults)), without_defaults(&defaults));
}

#[test]
fn the_agents_log_level_is_the_policys_else_the_fleets() {
    let level = |level: &str| json!({"agent": {"logLevel": level}});
    for (spec, defaults, expected) in [
        (level("error"), json!({}), LogLevel::Error),
        (level("warn"), json!({}), LogLevel::Warn),
        (level("info"), level("debug"), LogLevel::Info),
        (json!({"agent": {"port": 6000}}), level("debug"), LogLevel::Debug),
    ] {
        assert_eq!(plan(&admit_with_defaults(&spec, &defaults)).log_level, Some(expected), "{spec} {defaults}");
    }
}

#[test]
fn an_unset_log_level_leaves_no_trace_in_the_plan() {
    let encoded = |spec: Value| -> Value {
        let pod = admit_with_defaults(&spec, &json!({}));
        serde_json::from_str(agent(&pod)["env"][0]["value"].as_str().unwrap()).unwrap()
    };
    let mut set = encoded(json!({"agent": {"logLevel": "debug"}}));
    assert_eq!(set.as_object_mut().unwrap().remove("logLevel"), Some(json!("debug")));
    assert_eq!(encoded(json!({})), set);
}

#[test]
fn a_second_pass_keeps_the_probes_that_a_mesh_has_rewritten_and_adopts_the_meshs_container() {
    let probes =
        json!({"readinessProbe": {"httpGet": {"port": "http"}}, "livenessProbe": {"tcpSocket": {"port": 9090}}});
    let first = admit(&json!({}), &pod(&probes, &json!({}))).unwrap();
    let rewritten = json!({"httpGet": {"port": 15020, "path": "/app-health"}, "terminationGracePeriodSeconds": 50});
    let mut meshed = first.clone();
    meshed["spec"]["containers"][0]["readinessProbe"] = rewritten.clone();
    meshed["spec"]["containers"][0]["livenessProbe"] = rewritten;
    meshed["spec"]["containers"].as_array_mut().unwrap().push(json!({"name": "istio-proxy"}));

    let second = admit(&json!({}), &meshed).unwrap();
    assert_eq!(second["spec"]["containers"][0], meshed["spec"]["containers"][0]);
    assert_eq!(plan(&second).containers[0], plan(&first).containers[0]);
    assert_eq!(second["spec"]["containers"][1]["lifecycle"]["preStop"]["exec"]["command"][1], "hold");
}

#[test]
fn the_apps_own_start_hook_outlasts_a_copy_under_a_policy_without_start_steps() {
    let with_step = json!({"startup": {"onReady": [{"exec": {"command": ["x"]}}]}});
    let own_hook = json!({"lifecycle": {"postStart": {"exec": {"command": ["init"]}}}});
    let first = admit(&with_step, &pod(&own_hook, &json!({}))).unwrap();
    let copy = admit(&json!({}), &first).unwrap();
    let last = admit(&with_step, &copy).unwrap();
    let command = &last["spec"]["containers"][0]["lifecycle"]["postStart"]["exec"]["command"];
    assert_eq!(*command, json!(["/.lull/lull-hook", "start", "init"]));
}

#[test]
fn the_floor_for_thin_evidence_applies_only_if_nobody_set_min_wait() {
    let shutdown = |fields: Value| json!({"shutdown": fields});
    for (spec, defaults, expected) in [
        (json!({}), json!({}), 5),
        (shutdown(json!({"maxWait": "3s"})), json!({}), 3),
        (shutdown(json!({"minWait": "2s"})), json!({}), 0),
        (json!({"presets": ["celery"]}), json!({}), 0),
        (json!({}), shutdown(json!({"minWait": "1s"})), 0),
        (json!({}), json!({"presets": ["celery"]}), 0),
    ] {
        assert_eq!(
            plan(&admit_with_defaults(&spec, &defaults)).shutdown.thin_wait.as_secs(),
            expected,
            "{spec} {defaults}"
        );
    }
}

#[test]
fn each_inference_is_turned_off_by_a_policy_or_by_the_fleets_defaults() {
    let off = json!({"monitors": "Traffic", "inPodCalls": "Traffic", "shutdown": {"subscriptions": "Wait", "pauses": "Ignore"}});
    let on = json!({"monitors": "Recognise", "inPodCalls": "Recognise", "shutdown": {"subscriptions": "HandOver", "pauses": "Learn"}});
    let unset = json!({});
    for (spec, defaults, is_off) in
        [(&unset, &unset, false), (&off, &unset, true), (&unset, &off, true), (&on, &off, false)]
    {
        let Plan { callers, shutdown, .. } = plan(&admit_with_defaults(spec, defaults));
        assert_eq!([callers.monitors_are_traffic, callers.in_pod_calls_are_traffic], [is_off; 2]);
        assert_eq!([shutdown.waits_for_subscriptions, shutdown.ignores_pauses], [is_off; 2]);
    }
}

#[test]
fn the_plan_has_the_ignored_networks_the_helpers_ports_and_the_exec_probes_after_any_pass() {
    let ports = |numbers: &[u16]| numbers.iter().map(|number| json!({"containerPort": number})).collect::<Value>();
    let exec = |period: u32| json!({"exec": {"command": ["check"]}, "periodSeconds": period});
    let pod = json!({"spec": {
        "containers": [
            {"name": "app", "ports": ports(&[8080]), "readinessProbe": exec(3), "livenessProbe": exec(0), "startupProbe": exec(1)},
            {"name": "pooler", "ports": ports(&[6432, 8080]), "readinessProbe": {"tcpSocket": {"port": 6432}}},
        ],
        "initContainers": [
            {"name": "migrate", "ports": ports(&[7000])},
            {"name": "istio-proxy", "restartPolicy": "Always", "ports": ports(&[15090])},
        ],
    }});
    let spec =
        json!({"ignoreCallers": ["10.0.0.7", "10.1.2.3/8", "fd00::1/64", "::ffff:10.0.0.9", "::ffff:10.2.0.0/112"]});
    let expected = json!({
        "ignored": ["10.0.0.7/32", "10.0.0.0/8", "fd00::/64", "10.0.0.9/32", "10.2.0.0/16"],
        "helperPorts": [6432, 15090],
        "execProbes": [{"period": 3000}, {"period": 10000}],
        "meshed": true,
    });
    let once = admit(&spec, &pod).unwrap();
    assert_eq!(json!(plan(&once).callers), expected);
    assert_eq!(json!(plan(&admit(&spec, &once).unwrap()).callers), expected);
}

fn exec(command: &[&str]) -> Value {
    hook(&json!({"exec": {"command": command}}))
}

fn pair(app: &Value, helper: &Value) -> Value {
    json!({"spec": {"containers": [merged(json!({"name": "app"}), app), merged(json!({"name": "helper"}), helper)]}})
}

/// What follows `hold` and the container's name in its preStop command.
fn hold_arguments(container: &Value) -> String {
    let words: Vec<String> =
        serde_json::from_value(container["lifecycle"]["preStop"]["exec"]["command"].clone()).unwrap();
    words[3..].join(" ")
}

fn warnings(spec: &Value, pod: &Value, facts: &Facts) -> String {
    let Admission::Inject(injection) = decide(spec, pod, facts) else { panic!("{pod} is not injected") };
    injection.warnings.join("\n")
}

#[test]
fn a_helper_has_time_to_await_the_apps_exit_and_then_for_its_own_within_any_deadline() {
    for (shutdown, grace, helper) in [
        (json!({}), 155, "60000ms 123000ms"),
        (json!({"helpers": "WithApp"}), 125, "30000ms 93000ms"),
        (json!({"deadline": "135s"}), 135, "60000ms 103000ms"),
        (json!({"deadline": "125s"}), 125, "60000ms 93000ms"),
    ] {
        let spec = &admit(&json!({"shutdown": shutdown}), &pair(&json!({}), &json!({}))).unwrap()["spec"];
        assert_eq!(spec["terminationGracePeriodSeconds"], grace, "{shutdown}");
        assert_eq!([0, 1].map(|index| hold_arguments(&spec["containers"][index])), ["30000ms 93000ms", helper]);
    }
}

#[test]
fn an_exec_hook_that_only_sleeps_becomes_a_floor_unless_the_policy_says_when_it_runs() {
    let sleeps = |seconds: &str| pod(&exec(&["sleep", seconds]), &json!({"terminationGracePeriodSeconds": 50}));
    for (seconds, floor, arguments) in
        [("15", 15, "30000ms 93000ms"), ("45", 45, "45000ms 108000ms"), ("900", 50, "50000ms 113000ms")]
    {
        let after = admit(&json!({}), &sleeps(seconds)).unwrap();
        assert_eq!(plan(&after).containers[0].own_hook, Some(OwnHook::Sleep(Duration::from_secs(floor))));
        assert_eq!(plan(&after).shutdown.limits.min_wait.as_secs(), floor);
        assert_eq!(hold_arguments(&after["spec"]["containers"][0]), arguments);
        assert_eq!(warnings(&json!({}), &sleeps(seconds), &Facts::outside_a_cluster()), "");
    }
    let injected = admit(&json!({}), &sleeps("15")).unwrap();
    for before in [sleeps("15"), injected] {
        let after = admit(&json!({"shutdown": {"existingHook": "After"}}), &before).unwrap();
        assert_eq!(hold_arguments(&after["spec"]["containers"][0]), "30000ms 93000ms --after sleep 15");
        assert_eq!(plan(&after).shutdown.limits.min_wait.as_secs(), 2);
    }
}

#[test]
fn sleeps_still_run_if_the_order_that_they_give_would_be_lost() {
    for (shutdown, [app, helper], still_run, helpers_outlive_app) in [
        (json!({}), ["5", "15"], false, true),
        (json!({}), ["5", "5"], false, true),
        (json!({}), ["15", "5"], true, false),
        (json!({"helpers": "AfterApp"}), ["15", "5"], true, true),
        (json!({"helpers": "WithApp"}), ["5", "15"], true, false),
    ] {
        let plan = plan(
            &admit(&json!({"shutdown": shutdown}), &pair(&exec(&["sleep", app]), &exec(&["sleep", helper]))).unwrap(),
        );
        assert_eq!(
            [0, 1].map(|index| plan.containers[index].runs_own_hook()),
            [still_run; 2],
            "{shutdown} {app} {helper}"
        );
        assert_eq!(plan.shutdown.helpers_outlive_app, helpers_outlive_app, "{shutdown} {app} {helper}");
    }
}

#[test]
fn a_helper_with_no_hook_keeps_its_place_before_a_container_that_sleeps() {
    let named = |name: &str, more: Value| merged(json!({"name": name}), &more);
    let listens = json!({"ports": [{"containerPort": 8080}]});
    let pooler = named("pooler", exec(&["sleep", "8"]));
    let worker = named("worker", json!({}));
    for (shutdown, containers, still_runs, helpers_outlive_app) in [
        (json!({}), json!([named("web", listens.clone()), worker, pooler]), true, true),
        (json!({}), json!([pooler, worker]), true, false),
        (json!({"helpers": "AfterApp"}), json!([pooler, worker]), false, true),
        // These two serve others, so neither is a worker that needs the first container.
        (json!({}), json!([pooler, named("exporter", listens)]), false, true),
        (json!({}), json!([pooler, named("istio-proxy", json!({}))]), false, true),
    ] {
        let before = json!({"metadata": {}, "spec": {"containers": containers}});
        let plan = plan(&admit(&json!({"shutdown": shutdown}), &before).unwrap());
        let outcome = (plan.container("pooler").unwrap().runs_own_hook(), plan.shutdown.helpers_outlive_app);
        assert_eq!(outcome, (still_runs, helpers_outlive_app), "{shutdown} {containers}");
    }
}

#[test]
fn holding_a_regular_container_as_a_sidecar_is_warned_of() {
    let holds = json!({"shutdown": {"holdSidecars": ["app"]}});
    assert!(
        warnings(&holds, &pod(&json!({}), &json!({})), &Facts::outside_a_cluster())
            .contains("app is no native sidecar")
    );
}

#[test]
fn a_native_sidecars_own_hook_is_warned_of_and_left_alone_unless_the_policy_holds_it() {
    let with_sidecar = |name: &str, command: &[&str]| {
        pod(
            &json!({}),
            &json!({"initContainers": [merged(json!({"name": name, "restartPolicy": "Always"}), &exec(command))]}),
        )
    };
    let warned = |spec: &Value, pod: &Value| warnings(spec, pod, &Facts::outside_a_cluster());
    let before = with_sidecar("db", &["quit"]);
    assert!(warned(&json!({}), &before).contains("add db to shutdown.holdSidecars"));
    assert_eq!(admit(&json!({}), &before).unwrap()["spec"]["initContainers"][0], before["spec"]["initContainers"][0]);
    assert_eq!(warned(&json!({}), &with_sidecar("istio-proxy", &["drain"])), "");
    assert_eq!(warned(&json!({}), &with_sidecar("db", &["sleep", "5"])), "");

    let holds = json!({"shutdown": {"holdSidecars": ["db", "absent"], "existingHook": "Before"}});
    assert_eq!(warned(&holds, &before), "");
    let held = admit(&holds, &before).unwrap();
    // A copy of the pod has lost the sidecar's own hook, so it stays held under any policy.
    for pod in [admit(&json!({}), &held).unwrap(), held] {
        let sidecar = &pod["spec"]["initContainers"][0];
        assert_eq!(hold_arguments(sidecar), "60000ms 123000ms --after quit");
        assert!(sidecar["volumeMounts"][0]["mountPath"] == "/.lull" && plan(&pod).containers[1].held);
    }
}

/// An object that takes one of each list of alternatives, where null leaves the field out.
fn any_object(fields: Vec<(&'static str, Value)>) -> impl Strategy<Value = Value> {
    let choices: Vec<_> =
        fields.into_iter().map(|(name, options)| (Just(name), select(options.as_array().unwrap().clone()))).collect();
    choices.prop_map(|chosen| chosen.into_iter().filter(|(_, value)| !value.is_null()).collect())
}

fn any_containers(prefix: &'static str, count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Value>> {
    let probes = json!([
        null,
        {"httpGet": {"port": 8080, "path": "/$(X)/~0", "httpHeaders": [{"name": "A", "value": "\"$$"}]}, "initialDelaySeconds": 3},
        {"tcpSocket": {"port": "http"}, "terminationGracePeriodSeconds": 9},
        {"grpc": {"port": 5856}},
        {"exec": {"command": ["x"]}, "future": 1},
    ]);
    let container = any_object(vec![
        (
            "ports",
            json!([null, [{"name": "http", "containerPort": 8080, "future": 1}], [{"containerPort": 5855}, {"containerPort": 53, "protocol": "UDP"}]]),
        ),
        ("readinessProbe", probes.clone()),
        ("livenessProbe", probes.clone()),
        ("startupProbe", probes),
        (
            "lifecycle",
            json!([
                null,
                {"postStart": {"exec": {"command": ["init"]}}, "stopSignal": "SIGQUIT"},
                {"preStop": {"exec": {"command": ["--before", "a b", ""]}}},
                {"preStop": {"exec": {"command": ["sh", "-c", "sleep 40"]}}},
                {"preStop": {"exec": {"command": ["sleep", "0.0015"]}}},
                {"preStop": {"httpGet": {"port": 80}}},
                {"preStop": {"sleep": {"seconds": 40}}},
            ]),
        ),
        ("resources", json!([null, {"limits": {"cpu": "1", "memory": "1Gi"}, "claims": [{"name": "gpu"}]}])),
        ("volumeMounts", json!([null, [{"name": "data", "mountPath": "/data", "future": 1}]])),
        ("restartPolicy", json!([null, "Always"])),
        ("future/field~", json!([null, {"a": [1, null]}])),
    ]);
    proptest::collection::vec(container, count).prop_map(move |containers| {
        containers
            .into_iter()
            .enumerate()
            .map(|(index, container)| merged(container, &json!({"name": format!("{prefix}{index}")})))
            .collect()
    })
}

fn any_pod() -> impl Strategy<Value = Value> {
    let metadata = any_object(vec![
        ("labels", json!([null, {"a/b": "c"}])),
        ("annotations", json!([null, {"lull.dev/policy": "p"}])),
    ]);
    let spec = any_object(vec![
        ("terminationGracePeriodSeconds", json!([null, 0, 30, 600, i64::MAX])),
        ("hostNetwork", json!([null, null, true])),
        ("securityContext", json!([null, {"runAsUser": 0}])),
        ("readinessGates", json!([null, [{"conditionType": "lull.dev/ready"}], [{"conditionType": "other"}]])),
        ("volumes", json!([null, [{"name": "data", "futureVolume": {}}]])),
        ("future", json!([null, [{"x": 1.5}]])),
    ]);
    (metadata, spec, any_containers("c", 1..4), any_containers("i", 0..3)).prop_map(
        |(metadata, mut spec, containers, init)| {
            spec["containers"] = json!(containers);
            if !init.is_empty() {
                spec["initContainers"] = json!(init);
            }
            json!({"metadata": metadata, "spec": spec})
        },
    )
}

fn any_policy() -> impl Strategy<Value = Value> {
    let shutdown = any_object(vec![
        ("minWait", json!([null, "0s", "1500ms"])),
        ("maxWait", json!([null, "2s", "24h"])),
        ("timeout", json!([null, "0s", "24h"])),
        ("exitTimeout", json!([null, "0s", "2m"])),
        ("deadline", json!([null, null, "7s", "110s"])),
        ("existingHook", json!([null, "Before"])),
        ("helpers", json!([null, null, "WithApp"])),
        ("holdSidecars", json!([null, ["i0"]])),
    ]);
    let rest = any_object(vec![
        ("ports", json!([null, [7000]])),
        ("startup", json!([null, {"onReady": [{"exec": {"command": ["x"]}}]}])),
        (
            "registry",
            json!([null, {"actuator": {"port": 81, "token": {"name": "s", "key": "k"}}}, {"consul": {"address": "http://c", "service": "s", "port": 82}}]),
        ),
        ("ignorePorts", json!([null, ["http"]])),
        ("readinessGates", json!([null, [], ["a", "a"]])),
    ]);
    (shutdown, rest).prop_map(|(shutdown, rest)| merged(rest, &json!({"shutdown": shutdown})))
}

/// The paths at which `before` holds something that `after` doesn't, with `*` for an index.
fn lost(before: &Value, after: &Value, path: &str, found: &mut BTreeSet<String>) {
    match before {
        Value::Object(members) => {
            members.iter().for_each(|(name, member)| lost(member, &after[name], &format!("{path}/{name}"), found))
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| lost(item, &after[index], &format!("{path}/*"), found))
        }
        _ if before == after => {}
        _ => found.extend([path.to_owned()]),
    }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn injecting_again_gives_an_empty_patch(policy in any_policy(), pod in any_pod()) {
        let once = admit(&policy, &pod).unwrap();
        let again = decide(&policy, &once, &Facts::outside_a_cluster()).patch(&once, &Facts::outside_a_cluster());
        prop_assert!(again.is_empty(), "{again}");
    }

    #[test]
    fn injection_keeps_every_field_that_it_does_not_own(policy in any_policy(), pod in any_pod()) {
        const OWNED: [&str; 6] = [
            "/spec/initContainers/*/lifecycle/preStop/",
            "/spec/containers/*/lifecycle/postStart/",
            "/spec/terminationGracePeriodSeconds",
            "/spec/containers/*/lifecycle/preStop/",
            "/spec/containers/*/readinessProbe/",
            "/spec/initContainers/*/readinessProbe/",
        ];
        let mut changed = BTreeSet::new();
        lost(&pod, &admit(&policy, &pod).unwrap(), "", &mut changed);
        changed.retain(|path| path.contains("future") || !OWNED.iter().any(|owned| path.starts_with(owned)));
        prop_assert!(changed.is_empty(), "{changed:?}");
    }

    #[test]
    fn the_grace_period_is_never_lowered_and_outlasts_the_hold(policy in any_policy(), pod in any_pod()) {
        let injected = admit(&policy, &pod).unwrap();
        prop_assume!(injected["metadata"]["annotations"]["lull.dev/skipped"].is_null());
        let grace = |pod: &Value| Duration::from_secs(pod["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap_or(30));
        let shutdown = plan(&injected).shutdown;
        prop_assert!(grace(&injected) >= grace(&pod).max(shutdown.longest() + lull_crds::MARGIN));
        prop_assert!(shutdown.limits.min_wait <= shutdown.limits.max_wait);
        match GracefulPolicySpec::parse(&policy).unwrap().shutdown().deadline {
            Some(deadline) => prop_assert!(grace(&injected) <= deadline.get().max(grace(&pod))),
            None => prop_assert!(shutdown.exit_timeout >= grace(&pod).min(Duration::from_secs(600))),
        }
    }
}

/// From a file's bytes to a patch: manifests, durations, ports, probes and revisions.
#[test]
fn fuzz_whatever_reads_as_a_policy_and_a_pod_gives_a_patch_that_applies() {
    let sample = "{apiVersion: v1, kind: Pod, policy: {ports: [http, 81], proxy: [{port: 80}], shutdown: {minWait: 1.5s, deadline: 1m30s}},
        spec: {terminationGracePeriodSeconds: 30, containers: [{name: a, ports: [{name: http, containerPort: 80}],
        readinessProbe: {httpGet: {port: http}, periodSeconds: 1}, lifecycle: {preStop: {sleep: {seconds: 5}}}}]}}";
    let mut injected = 0;
    lull_fuzz::fuzz(&[sample.as_bytes()], |bytes, _| {
        drop(lull_resolve::Revision::parse(&String::from_utf8_lossy(bytes)));
        for pod in lull_crds::manifest::read(bytes).unwrap_or_default() {
            if GracefulPolicySpec::parse(&pod["policy"]).is_ok() && Pod::deserialize(&pod).is_ok() {
                injected += u32::from(admit(&pod["policy"], &pod).is_ok());
            }
        }
    });
    assert!(injected > 0);
}
