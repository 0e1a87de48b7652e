//! A stop goes into its workload's record, and from there to the pods that still run.

use super::{
    briefs::{A_MOMENT, brief, pod, scale},
    leader::{MINUTE, lead, take_turn_to_count},
};
use crate::api::fake_server::ApiServer;
use http::StatusCode;
use lull_plan::{Plan, Shutdown};
use serde_json::{Value, json};
use tokio::time::sleep;

const RECORD: &str = "statefulset.store";

fn start_three(server: &ApiServer) {
    for name in scale(server, "StatefulSet", 3) {
        let mut pod = server.get("pods", &name);
        pod["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}]);
        server.apply("pods", pod);
    }
}

async fn stop(server: &ApiServer, name: &str, lag_ms: u32) {
    let report = json!({"version": 2, "finished": true, "waitingMs": lag_ms + 1000, "lagMs": lag_ms, "verdict": {}});
    let agent = json!({"name": "lull-agent", "state": {"terminated": {"exitCode": 0, "message": report.to_string()}}});
    let mut pod = server.get("pods", name);
    pod["status"] = json!({"phase": "Succeeded", "initContainerStatuses": [agent]});
    server.apply("pods", pod);
    sleep(2 * A_MOMENT).await;
}

fn briefed_lag(server: &ApiServer, pod: &str) -> Option<u64> {
    brief(server, pod).map(|brief| brief.history.lag.as_secs())
}

fn stops(server: &ApiServer) -> Vec<Value> {
    server.get("lagrecords", RECORD)["status"]["stops"].as_array().unwrap().clone()
}

#[tokio::test(start_paused = true)]
async fn a_stop_reaches_running_pods_though_its_event_fails_and_deleting_the_record_makes_them_forget() {
    let _turn = take_turn_to_count().await;
    let server = ApiServer::default();
    start_three(&server);
    let ignoring = Plan { shutdown: Shutdown { ignores_history: true, ..Shutdown::default() }, ..Plan::default() };
    server.apply("pods", pod("store-2", "StatefulSet", &ignoring));
    server.refuse_writes("/events", StatusCode::FORBIDDEN);
    lead(&server, async {
        sleep(A_MOMENT).await;
        stop(&server, "store-0", 9500).await;
        assert_eq!(["store-1", "store-2"].map(|pod| briefed_lag(&server, pod)), [Some(10), None]);

        server.accept_writes();
        sleep(MINUTE).await;
        let writes = server.writes();
        sleep(MINUTE).await;
        assert_eq!((server.writes(), stops(&server).len()), (writes, 1));

        server.delete("lagrecords", RECORD);
        sleep(A_MOMENT).await;
        assert_eq!(briefed_lag(&server, "store-1"), None);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_last_pods_wait_is_recorded_and_teaches_no_lag() {
    let _turn = take_turn_to_count().await;
    let server = ApiServer::default();
    scale(&server, "StatefulSet", 3);
    lead(&server, async {
        sleep(A_MOMENT).await;
        stop(&server, "store-0", 9500).await;
        assert_eq!((&stops(&server)[0]["lastPod"], briefed_lag(&server, "store-1")), (&json!(true), None));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_damaged_record_teaches_nothing_and_a_write_that_is_tried_again_adds_its_stop_once() {
    let _turn = take_turn_to_count().await;
    let server = ApiServer::default();
    start_three(&server);
    let spec = json!({"workload": "statefulset/store", "lagsMs": [30_000]});
    server.apply(
        "lagrecords",
        json!({"metadata": {"name": RECORD}, "spec": spec, "status": {"stops": [{"lagMs": "long"}]}}),
    );
    lead(&server, async {
        sleep(A_MOMENT).await;
        assert_eq!(briefed_lag(&server, "store-1"), None);

        server.refuse_writes("store/status", StatusCode::INTERNAL_SERVER_ERROR);
        stop(&server, "store-0", 4000).await;
        server.accept_writes();
        sleep(MINUTE).await;
        assert_eq!(server.get("lagrecords", RECORD)["spec"]["lagsMs"], json!([30_000, 4000]));
        assert_eq!((stops(&server).len(), briefed_lag(&server, "store-1")), (1, Some(4)));
    })
    .await;
}
