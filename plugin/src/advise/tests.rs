//! Advice from made-up observations. The cluster's tests compare it with real rollouts.

use super::{
    advice::{Advice, Diagnosis},
    forecast::{Cause, Forecast, Loss},
};
use crate::objects::Objects;
use serde_json::{Value, json};

struct Case {
    workload: Value,
    service: Value,
    seen: Value,
    others: Vec<Value>,
}

/// Two replicas behind a Service, with a client that makes 20 requests of 3 s a second.
fn case() -> Case {
    let app = json!({"name": "app", "ports": [{"name": "http", "containerPort": 8080}]});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [app]}});
    let metadata = json!({"name": "web", "namespace": "shop"});
    let client = json!({"class": "Client", "address": "10.0.0.9", "port": 8080, "awaited": true, "perSecond": 20.0, "keepsAlive": false});
    Case {
        workload: json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"replicas": 2, "template": template}}),
        service: json!({"kind": "Service", "metadata": metadata, "spec": {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": "http"}]}}),
        seen: json!({"callers": [client], "silenceNeededMs": 1000, "meanInFlight": 60.0, "longest": [{"port": 8080, "ms": 3000}]}),
        others: Vec::new(),
    }
}

impl Case {
    fn app(&mut self) -> &mut Value {
        &mut self.workload["spec"]["template"]["spec"]["containers"][0]
    }

    fn pooled(mut self) -> Self {
        self.seen["keptAlive"] = json!([8080]);
        self
    }

    /// Its clients keep their connections, and an observed stop has shown that the app cuts them.
    fn kept_alive(mut self) -> Self {
        self.others.push(record([json!({"observed": true, "heldMs": 0, "verdict": {"cut": 3}})]));
        self.pooled()
    }

    fn sleeping(mut self, seconds: u64) -> Self {
        self.app()["lifecycle"] = json!({"preStop": {"sleep": {"seconds": seconds}}});
        self
    }

    fn diagnosis(&self) -> Diagnosis {
        let objects = Objects::from_files(&[std::slice::from_ref(&self.service), &self.others].concat());
        let seen = serde_json::from_value(self.seen.clone()).unwrap();
        Diagnosis::new(
            &self.workload,
            &self.workload["spec"]["template"],
            seen,
            Default::default(),
            &objects,
            &Default::default(),
        )
        .unwrap()
    }
}

fn gist(forecast: &Forecast) -> (Loss, Option<Cause>, u64) {
    (forecast.loss, forecast.risks.first().map(|risk| risk.cause), forecast.exit.as_secs())
}

fn policy(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

fn record(stops: impl IntoIterator<Item = Value>) -> Value {
    let stop = |(uid, mut stop): (usize, Value)| {
        let time = k8s_openapi::jiff::Timestamp::now().to_string();
        json_patch::merge(
            &mut stop,
            &json!({"pod": "", "uid": uid.to_string(), "time": time, "outcome": "", "message": ""}),
        );
        stop
    };
    let mut record = policy("LagRecord", "deployment.web", &json!({"workload": "deployment/web", "lagsMs": []}));
    record["status"] = json!({"stops": Vec::from_iter(stops.into_iter().enumerate().map(stop))});
    record
}

fn advises_nothing(diagnosis: &Diagnosis) -> bool {
    !diagnosis.needs_policy && diagnosis.opt_in.is_none() && diagnosis.changes.is_empty()
}

#[test]
fn a_sleep_saves_only_the_requests_that_end_within_it() {
    for (sleep, expected) in [
        (0, (Loss::Likely, Some(Cause::InFlight), 0)),
        (2, (Loss::Likely, Some(Cause::InFlight), 2)),
        (4, (Loss::Possible, Some(Cause::LateArrivals), 4)),
        (5, (Loss::None, None, 5)),
    ] {
        let diagnosis = case().sleeping(sleep).diagnosis();
        assert_eq!(gist(&diagnosis.today.blunt), expected, "{sleep}");
        assert!(diagnosis.today.graceful.loss < Loss::Likely && diagnosis.with_lull.blunt.loss == Loss::None);
        assert!(!diagnosis.needs_policy);
        assert_eq!(diagnosis.opt_in.is_some_and(|command| command.ends_with("lull.dev/policy=default")), sleep < 5);
    }
}

#[test]
fn nothing_is_advised_where_nothing_would_help() {
    let mut idle = case();
    idle.seen = json!({"thinEvidence": true});
    let mut redis = case().kept_alive();
    json_patch::merge(&mut redis.workload, &json!({"kind": "StatefulSet", "spec": {"replicas": 1}}));
    redis.seen["longest"][0]["ms"] = json!(55_000);
    for (name, case) in
        [("idle", idle), ("a pool that may be closed well", case().pooled().sleeping(5)), ("a lone store", redis)]
    {
        assert!(advises_nothing(&case.diagnosis()), "{name}");
    }
}

#[test]
fn an_observed_workload_that_loses_gets_a_policy_of_its_own_that_protects() {
    let observing =
        || Case { others: vec![policy("ClusterGracefulPolicy", "all", &json!({"mode": "Observe"}))], ..case() };
    for (sleep, expected) in [(0, json!({"mode": "Protect"})), (5, json!({"mode": "Observe"}))] {
        let mut case = observing().sleeping(sleep);
        case.workload["metadata"]["annotations"] = json!({"lull.dev/policy": "all"});
        let diagnosis = case.diagnosis();
        assert_eq!((&diagnosis.policy["spec"], advises_nothing(&diagnosis)), (&expected, sleep == 5));
    }
}

#[test]
fn an_observed_loss_behind_a_sleep_is_believed_though_its_lag_ends_with_that_sleep() {
    let stop = json!({"observed": true, "heldMs": 5000, "lagMs": 4900, "verdict": {"refused": 9}});
    let mut case = Case { others: vec![record([stop])], ..case() }.sleeping(5);
    case.seen["longest"] = json!([]);
    let diagnosis = case.diagnosis();
    assert_eq!(gist(&diagnosis.today.graceful), (Loss::Likely, Some(Cause::LateArrivals), 5));
    assert!(diagnosis.opt_in.is_some());
}

#[test]
fn a_workload_that_has_opted_out_is_not_at_fault_and_ranks_last() {
    let mut workload = case().workload;
    let unwatched = |workload: &Value| Advice::new(workload, &Objects::default(), Err(String::new()));
    let other = unwatched(&workload);
    workload["metadata"]["annotations"] = json!({"lull.dev/policy": "none"});
    let advice = unwatched(&workload);
    assert!(advice.opted_out && advice.unfit.is_none() && advice.severity() < other.severity());
}

#[test]
fn the_forecast_waits_for_a_lone_health_check_as_the_agent_does_and_no_advice_ignores_its_address() {
    let mut case = case();
    let check = json!({"class": "Monitor", "address": "10.0.0.9", "port": 8080, "awaited": true, "perSecond": 0.1, "keepsAlive": false});
    case.seen = json!({"callers": [check], "silenceNeededMs": 25_000});
    let diagnosis = case.diagnosis();
    assert_eq!(diagnosis.with_lull.blunt.exit.as_secs(), 30);
    assert!(!serde_json::to_string(&diagnosis).unwrap().contains("ignoreCallers"));
}

#[test]
fn long_requests_and_a_long_lag_raise_only_their_own_limits() {
    let mut case = case();
    case.seen["longest"][0]["ms"] = json!(72_000);
    let diagnosis = case.diagnosis();
    assert_eq!(gist(&diagnosis.today.graceful), (Loss::Likely, Some(Cause::InFlight), 30));
    assert_eq!(diagnosis.policy["spec"].as_object().unwrap().len(), 1);
    assert_eq!(lull_crds::check_policy(&diagnosis.policy).unwrap().shutdown().timeout().as_secs(), 150);
    assert_eq!(gist(&diagnosis.with_lull.blunt), (Loss::None, None, 73));

    let mut case = self::case();
    case.others.push(policy("LagRecord", "deployment.web", &json!({"workload": "deployment/web", "lagsMs": [29_000]})));
    let diagnosis = case.diagnosis();
    assert_eq!(gist(&diagnosis.today.graceful).0, Loss::Likely);
    let shutdown = lull_crds::check_policy(&diagnosis.policy).unwrap().shutdown();
    assert_eq!((shutdown.max_wait().as_secs(), shutdown.timeout), (60, None));
}

#[test]
fn a_pool_whose_stops_have_lost_nothing_needs_no_proxy_and_no_full_wait() {
    let advice_after = |verdicts: [Value; 3]| {
        let pool = json!([{"port": 8080, "reason": "OldConnections"}]);
        let stops = verdicts.map(|verdict| json!({"heldMs": 31_000, "verdict": verdict, "waitedInVainFor": pool}));
        Case { others: vec![record(stops)], ..case().pooled() }.diagnosis()
    };
    let graceful = advice_after([json!({}), json!({}), json!({})]);
    assert!(!graceful.needs_policy);
    // The wait is the shortest that history allows, and then the last request of 3 s is drained.
    assert_eq!(gist(&graceful.with_lull.blunt), (Loss::None, None, 4 + 3));
    let blunt = advice_after([json!({}), json!({"cut": 1}), json!({})]);
    assert_eq!(blunt.policy["spec"], json!({"proxy": [{"port": "http"}]}));
}

#[test]
fn kept_connections_get_the_proxy_with_a_name_for_its_port_before_the_service_uses_that() {
    let diagnosis = case().kept_alive().diagnosis();
    assert_eq!(gist(&diagnosis.today.blunt).1, Some(Cause::KeptConnections));
    assert_eq!((&diagnosis.policy["spec"], diagnosis.changes.len()), (&json!({"proxy": [{"port": "http"}]}), 0));
    assert_eq!(diagnosis.with_lull.blunt.loss, Loss::None);

    for ports in [json!([{"containerPort": 8080}]), json!([{"containerPort": 9090}]), Value::Null] {
        let mut case = case().kept_alive();
        case.app()["ports"] = ports;
        lull_crds::manifest::drop_nulls(&mut case.workload);
        case.service["spec"]["ports"][0]["targetPort"] = json!(8080);
        let diagnosis = case.diagnosis();
        let commands: Vec<&str> = diagnosis.changes[0].command.as_deref().unwrap().split(" && ").collect();
        assert!(commands[0].contains("patch deployment/web") && commands[1].contains("rollout status"), "{commands:?}");
        assert!(commands[2].contains("patch service/web") && commands[2].contains("port-8080"), "{commands:?}");
        assert_eq!(diagnosis.with_lull.blunt.loss, Loss::None);
    }
}

#[test]
fn no_proxy_is_advised_where_it_would_not_help_and_the_forecast_keeps_the_loss() {
    let mut headless = case().kept_alive();
    headless.service["spec"]["clusterIP"] = json!("None");
    let named = |name: &str| {
        let mut case = case().kept_alive();
        case.app()["ports"][0]["name"] = json!(name);
        case
    };
    for (case, why) in [(headless, "own address"), (named("https"), "TLS"), (named("tcp-redis"), "look like HTTP")] {
        let diagnosis = case.diagnosis();
        assert!(!diagnosis.needs_policy && diagnosis.changes[0].why.contains(why), "{:?}", diagnosis.changes);
        assert_eq!(gist(&diagnosis.with_lull.blunt), (Loss::Likely, Some(Cause::KeptConnections), 33));
    }
}

#[test]
fn a_lone_pod_loses_under_any_policy() {
    let mut case = case();
    json_patch::merge(&mut case.workload, &json!({"spec": {"replicas": 1, "strategy": {"type": "Recreate"}}}));
    let diagnosis = case.diagnosis();
    assert_eq!(gist(&diagnosis.with_lull.graceful).1, Some(Cause::NoSuccessor));
    assert!(diagnosis.changes[0].why.contains("two replicas"));
}

#[test]
fn the_advised_policy_keeps_what_the_current_one_sets_and_replaces_no_other() {
    let shared = json!({"ignoreCallers": ["10.0.0.1/32"]});
    for (current, others, expected) in [
        ("web", vec![policy("GracefulPolicy", "web", &shared)], "web"),
        ("web", vec![policy("GracefulPolicy", "web", &shared), running_pod("other", &json!([]))], "web-2"),
        ("web", vec![policy("ClusterGracefulPolicy", "web", &shared)], "web-2"),
        ("all", vec![policy("GracefulPolicy", "all", &shared), policy("GracefulPolicy", "web", &json!({}))], "web-2"),
    ] {
        let mut case = Case { others, ..case() }.kept_alive();
        case.workload["metadata"]["annotations"] = json!({"lull.dev/policy": current});
        let diagnosis = case.diagnosis();
        assert_eq!(diagnosis.policy["metadata"]["name"], expected);
        assert!(diagnosis.policy["spec"]["ignoreCallers"].is_array() && diagnosis.policy["spec"]["proxy"].is_array());
        assert_eq!(diagnosis.opt_in.is_some(), expected != current);
    }
}

/// A pod of this Deployment that the Service selects, and that names the policy `web`.
fn running_pod(deployment: &str, ports: &Value) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "uid": "", "kind": "ReplicaSet", "name": format!("{deployment}-1"), "controller": true});
    let metadata = json!({
        "name": "p",
        "namespace": "shop",
        "labels": {"app": "web", "pod-template-hash": "1"},
        "annotations": {"lull.dev/policy": "web"},
        "ownerReferences": [owner],
    });
    json!({"kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "app", "ports": ports}]}})
}

#[test]
fn no_command_points_a_service_at_a_name_that_any_of_its_pods_would_lack() {
    let unnamed = json!([{"containerPort": 8080}]);
    let named = json!([{"name": "http", "containerPort": 8080}]);
    for (of_template, (deployment, of_pod), is_paused, is_safe) in [
        (&named, ("web", &named), false, true),
        (&unnamed, ("web", &unnamed), false, true),
        (&named, ("web", &unnamed), false, false),
        (&unnamed, ("web", &unnamed), true, false),
        (&unnamed, ("canary", &unnamed), false, false),
        (&named, ("canary", &unnamed), false, false),
    ] {
        let mut case = Case { others: vec![running_pod(deployment, of_pod)], ..case() }.kept_alive();
        case.app()["ports"] = of_template.clone();
        case.workload["spec"]["paused"] = json!(is_paused);
        case.service["spec"]["ports"][0]["targetPort"] = json!(8080);
        let change = case.diagnosis().changes.remove(0);
        assert!(change.command.is_some() == is_safe && change.why.contains("pod/p") != is_safe, "{change:?}");
    }
}

#[test]
fn a_policy_that_is_missing_or_does_not_fit_must_be_mended_first() {
    let mut workload = case().workload;
    workload["metadata"]["annotations"] = json!({"lull.dev/policy": "web"});
    let unfit = |policies: &[Value]| Advice::new(&workload, &Objects::from_files(policies), Err(String::new())).unfit;
    assert!(unfit(&[]).unwrap().contains("does not exist"));
    assert!(unfit(&[policy("GracefulPolicy", "web", &json!({"ports": ["grpc"]}))]).unwrap().contains("left out"));
    assert_eq!(unfit(&[policy("ClusterGracefulPolicy", "web", &json!({"proxy": [{"port": "grpc"}]}))]), None);
}

#[test]
fn a_network_policy_must_be_opened_before_the_advised_proxy_is_turned_on() {
    let mut closed =
        policy("NetworkPolicy", "n", &json!({"podSelector": {}, "ingress": [{"ports": [{"port": "http"}]}]}));
    closed["apiVersion"] = json!("networking.k8s.io/v1");
    let case = Case { others: vec![closed], ..case() };
    assert_eq!(case.diagnosis().changes, []);
    assert!(case.kept_alive().diagnosis().changes[0].why.ends_with("Add port 5856 to that rule."));
}
