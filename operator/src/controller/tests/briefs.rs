//! Briefs follow scaling, failovers and the kubelet, and are written only when they change.

use super::leader::{MINUTE, gate_is_open, injected_pod, lead, owned_by};
use crate::api::fake_server::{ApiServer, Fault};
use http::StatusCode;
use lull_admission::names::{BRIEF, INJECTED};
use lull_plan::{Brief, Container, Irreplaceable, Plan};
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::sleep;

pub const A_MOMENT: Duration = Duration::from_secs(2);

fn set_workload(server: &ApiServer, resource: &str, replicas: usize) {
    let spec = json!({"replicas": replicas, "template": {"metadata": {"labels": {"app": "store"}}}});
    server
        .apply(resource, json!({"metadata": {"name": "store"}, "spec": spec, "status": {"updatedReplicas": replicas}}));
}

pub fn pod(name: &str, kind: &str, plan: &Plan) -> Value {
    let env = json!([{"name": "LULL_PLAN", "value": plan.encode().unwrap()}, {"name": "LULL_POD_UID"}]);
    let pod = json!({
        "metadata": {"name": name, "labels": {INJECTED: "true"}},
        "spec": {"initContainers": [{"name": "lull-agent", "env": env}]},
        "status": {"phase": "Running"},
    });
    owned_by(pod, "apps/v1", kind, "store")
}

fn set_service(server: &ApiServer, name: &str, selector: Value, ready_pods: &[String]) {
    server.apply("services", json!({"metadata": {"name": name}, "spec": {"selector": selector}}));
    let endpoints = Vec::from_iter(ready_pods.iter().map(|pod| json!({"targetRef": {"name": pod}})));
    let metadata = json!({"name": name, "labels": {"kubernetes.io/service-name": name}});
    server.apply("endpointslices", json!({"metadata": metadata, "endpoints": endpoints}));
}

/// Sets the workload, its pods and the Service of all of them.
pub fn scale(server: &ApiServer, kind: &str, replicas: usize) -> Vec<String> {
    set_workload(server, &format!("{}s", kind.to_lowercase()), replicas);
    let names = Vec::from_iter((0..replicas).map(|index| format!("store-{index}")));
    for name in names.iter().filter(|name| server.find("pods", name).is_none()) {
        server.apply("pods", pod(name, kind, &Plan::default()));
    }
    set_service(server, "all", json!({"app": "store"}), &names);
    names
}

pub fn brief(server: &ApiServer, pod: &str) -> Option<Brief> {
    let pod = server.get("pods", pod);
    Some(Brief::decode(pod["metadata"]["annotations"][BRIEF].as_str()?, pod["metadata"]["uid"].as_str()?).unwrap())
}

fn irreplaceable(server: &ApiServer) -> [Option<Irreplaceable>; 2] {
    ["store-0", "store-1"].map(|name| server.find("pods", name).and_then(|_| brief(server, name)?.irreplaceable))
}

#[tokio::test(start_paused = true)]
async fn being_irreplaceable_follows_scaling_and_a_failover_and_at_rest_nothing_is_written() {
    let server = ApiServer::default();
    lead(&server, async {
        scale(&server, "StatefulSet", 1);
        sleep(A_MOMENT).await;
        assert_eq!(irreplaceable(&server), [Some(Irreplaceable::ForAllServices), None]);

        let pods = scale(&server, "StatefulSet", 2);
        sleep(A_MOMENT).await;
        assert_eq!(brief(&server, "store-0"), None);

        for primary in 0..2 {
            set_service(&server, "primary", json!({"role": "primary"}), &pods[primary..=primary]);
            sleep(A_MOMENT).await;
            let expected = [0, 1].map(|index| (index == primary).then_some(Irreplaceable::ForSomeServices));
            assert_eq!(irreplaceable(&server), expected);
        }
    })
    .await;
    let writes = server.writes();
    lead(&server, sleep(60 * MINUTE)).await;
    assert_eq!((writes, server.writes()), (5, 5));
}

#[tokio::test(start_paused = true)]
async fn scaling_a_deployment_to_500_pods_causes_no_brief() {
    let server = ApiServer::default();
    lead(&server, async {
        for replicas in [1, 2, 250, 500] {
            scale(&server, "Deployment", replicas);
            sleep(A_MOMENT).await;
        }
    })
    .await;
    assert_eq!(server.writes(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_stale_or_foreign_brief_is_taken_away() {
    let server = ApiServer::default();
    scale(&server, "StatefulSet", 2);
    for (name, uid) in [("store-0", "pods-store-0"), ("store-1", "another")] {
        let stale = Brief { pod: uid.into(), irreplaceable: Some(Irreplaceable::ForAllServices), ..Brief::default() };
        let mut pod = server.get("pods", name);
        pod["metadata"]["annotations"] = json!({BRIEF: stale.encode()});
        server.apply("pods", pod);
    }
    lead(&server, sleep(A_MOMENT)).await;
    assert_eq!(["store-0", "store-1"].map(|name| brief(&server, name)), [None, None]);
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_keeps_the_brief_of_a_rollouts_pod_though_it_lists_the_replica_set_late() {
    let server = ApiServer::default();
    server.apply("rollouts", json!({"metadata": {"name": "store"}, "spec": {}}));
    let replica_set = json!({"metadata": {"name": "store"}});
    server.apply("replicasets", owned_by(replica_set, "argoproj.io/v1alpha1", "Rollout", "store"));
    let mut only_pod = pod("store-0", "ReplicaSet", &Plan::default());
    only_pod["spec"]["containers"] = json!([{"ports": [{"hostPort": 6379}]}]);
    let right = Some(Irreplaceable::ForAllServices);
    let written = Brief { pod: "pods-store-0".into(), irreplaceable: right, ..Brief::default() };
    only_pod["metadata"]["annotations"] = json!({BRIEF: written.encode()});
    server.apply("pods", only_pod);
    set_service(&server, "all", json!({"app": "store"}), &["store-0".into()]);

    server.refuse_listings(Some("replicasets"));
    lead(&server, async {
        sleep(MINUTE).await;
        server.refuse_listings(None);
        sleep(MINUTE).await;
    })
    .await;
    assert_eq!((irreplaceable(&server), server.writes()), ([right, None], 0));
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_cannot_copy_a_probe_hears_the_kubelets_verdicts() {
    let server = ApiServer::default();
    let app = Container { name: "app".into(), awaits_brief: true, ..Container::default() };
    server.apply("pods", pod("store-0", "Deployment", &Plan { containers: vec![app], ..Plan::default() }));
    lead(&server, async {
        for (is_ready, expected) in [(false, None), (true, Some(1)), (false, Some(0))] {
            let mut pod = server.get("pods", "store-0");
            pod["status"]["containerStatuses"] = json!([{"name": "app", "ready": is_ready}]);
            server.apply("pods", pod);
            sleep(A_MOMENT).await;
            assert_eq!(brief(&server, "store-0").and_then(|brief| brief.ready).map(|ready| ready.len()), expected);
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_brief_that_cannot_be_written_delays_no_gate_and_is_never_given_up() {
    for fault in [Fault::Answer(StatusCode::FORBIDDEN), Fault::Hang] {
        let server = ApiServer::default();
        server.fail_writes("store-0", fault);
        lead(&server, async {
            scale(&server, "StatefulSet", 1);
            sleep(A_MOMENT).await;
            server.apply("pods", injected_pod("web", true));
            sleep(A_MOMENT).await;
            assert!(gate_is_open(&server, "web"));

            sleep(20 * MINUTE).await;
            server.accept_writes();
            sleep(MINUTE).await;
            assert!(brief(&server, "store-0").is_some());
        })
        .await;
    }
}
